// Nonblocking transfers. Deno's asynchronous reads and writes report only to the event loop, which
// `wait()` blocks. So a rank's first such transfer starts a thread, which reports in shared memory.

import { Worker } from "node:worker_threads";
import { addressOf, hasLibc } from "../../ffi/libc.ts";
import { UINT8 } from "../core/element_types.ts";
import { allocScratch, type Memory } from "../memory/memory.ts";
import { watch } from "../runtime/progress.ts";
import { onThreadEnd } from "../runtime/rank_state.ts";
import { Task } from "../runtime/task.ts";
import type { Handle } from "./handle.ts";
import { DONE, ioThreadEntry, LEFT_TO_RANK, type Order, QUEUED, RUNNING } from "./io_thread.ts";
import { type Access, isContiguous } from "./layout.ts";
import type { Payload } from "./payload.ts";
import { spanOf } from "./plan.ts";
import { asIoError } from "./team.ts";

/** Up to here, doing a contiguous transfer at once is quicker than handing it over. */
const SMALL_BYTES = 16 * 1024;
/** A blocked rank cannot hear that the thread failed to load, so after this it does the work itself. */
const START_MS = 3000;

let thread: { worker: Worker; ready: Int32Array; startedAt: number } | undefined;
const unfinished = new Set<BackgroundTransfer>();
/** The first failure of a nonblocking write on each file since its last `sync`. */
const lostWrites = new WeakMap<Handle, unknown>();

function post(order: Order): void {
  if (!thread) {
    const ready = new Int32Array(new SharedArrayBuffer(4));
    const worker = new Worker(ioThreadEntry(), { workerData: ready });
    worker.on("error", () => {}).unref();
    thread = { worker, ready, startedAt: performance.now() };
    // The thread must not outlive the memory whose addresses it has.
    onThreadEnd(() => unfinished.forEach((transfer) => transfer.finish()));
  }
  thread.worker.postMessage(order);
}

function threadFailed(): boolean {
  return !thread ||
    (Atomics.load(thread.ready, 0) === 0 && performance.now() - thread.startedAt > START_MS);
}

/** How the thread can reach some bytes without a copy, if it can. */
function reach(bytes: Uint8Array | undefined): Order["data"] | undefined {
  if (!bytes) return undefined;
  const { buffer, byteOffset } = bytes;
  if (buffer instanceof SharedArrayBuffer) return { buffer, byteOffset };
  return hasLibc() && !buffer.resizable ? addressOf(bytes) : undefined;
}

/** One nonblocking read or write. */
export interface Transfer {
  readonly handle: Handle;
  readonly access: Access;
  readonly payload: Payload;
  readonly writing: boolean;
  /** The user's call with its arguments, and the words that complete "Cannot ..." if it fails. */
  readonly call: string;
  readonly action: string;
}

/** A transfer under way. Its value is the number of bytes moved. */
export class BackgroundTransfer extends Task<number> {
  readonly #transfer: Transfer;
  readonly #state: Int32Array;
  readonly #result: Float64Array;
  /** Stands in for a buffer that the thread cannot reach. */
  #copy: Memory | undefined;
  #release: (() => void) | undefined;
  #stopWatching: (() => void) | undefined;

  /** First finishes the earlier transfers that it could race with. */
  constructor(transfer: Transfer) {
    super();
    const { handle, access, payload, writing } = this.#transfer = transfer;
    finishTransfers(handle, { access, writing });
    const status = new SharedArrayBuffer(24);
    const state = this.#state = new Int32Array(status, 0, 1);
    const result = this.#result = new Float64Array(status, 8, 2);
    const length = access.end - access.begin;
    if (length <= SMALL_BYTES && isContiguous(access)) {
      this.#settle(false);
      return;
    }
    try {
      const data = reach(payload.host) ?? reach(this.#makeCopy(length))!;
      post({
        path: handle.path,
        identity: handle.identity(),
        access,
        writing,
        data,
        state,
        result,
      });
    } catch {
      // With no room for a copy or a thread, the transfer can still be done, in place and at once.
      this.#dropCopy();
      this.#settle(false);
      return;
    }
    unfinished.add(this);
    this.#release = payload.retain();
    this.#stopWatching = watch(() => this.#poll());
  }

  describe(): string {
    return this.#transfer.call;
  }

  /** Whether it is on this handle, and could race with another transfer: with any, if none is given. */
  conflictsWith(handle: Handle, other?: Pick<Transfer, "access" | "writing">): boolean {
    if (handle !== this.#transfer.handle) return false;
    if (!other) return true;
    const [a, b] = [spanOf([this.#transfer.access]), spanOf([other.access])];
    return (other.writing || this.#transfer.writing) && a.from < b.to && b.from < a.to;
  }

  /** Blocks until it is over, doing the work here if the thread has not begun it. */
  finish(): void {
    if (!unfinished.has(this)) return;
    Atomics.compareExchange(this.#state, 0, QUEUED, LEFT_TO_RANK);
    Atomics.wait(this.#state, 0, RUNNING);
    this.#poll();
  }

  #makeCopy(length: number): Uint8Array {
    const bytes = (this.#copy = allocScratch(UINT8, length)).array as Uint8Array;
    if (this.#transfer.writing) this.#transfer.payload.copyOut(0, bytes);
    return bytes;
  }

  #dropCopy(): void {
    this.#copy?.free();
    this.#copy = undefined;
  }

  #poll(): boolean {
    if (threadFailed()) Atomics.compareExchange(this.#state, 0, QUEUED, LEFT_TO_RANK);
    const state = Atomics.load(this.#state, 0);
    if (state === QUEUED || state === RUNNING) return false;
    unfinished.delete(this);
    this.#stopWatching!();
    this.#settle(state === DONE);
    return true;
  }

  #settle(doneByThread: boolean): void {
    try {
      this.resolve(this.#complete(doneByThread));
    } catch (error) {
      const { handle, writing, action } = this.#transfer;
      const failure = asIoError(action, error);
      if (writing && !lostWrites.has(handle)) lostWrites.set(handle, failure);
      this.reject(failure);
    }
    this.#dropCopy();
    this.#release?.();
  }

  #complete(doneByThread: boolean): number {
    const { handle, access, payload, writing } = this.#transfer;
    const copy = this.#copy?.array as Uint8Array | undefined;
    if (!doneByThread && !copy) return payload.transfer(handle, access, writing);
    const moved = doneByThread ? this.#result[0]! : handle.transfer(access, copy!, writing);
    if (doneByThread) {
      handle.counters[writing ? "bytesWritten" : "bytesRead"] += moved;
      handle.counters.systemCalls += this.#result[1]!;
    }
    if (copy && !writing) payload.copyIn(0, copy.subarray(0, moved));
    return moved;
  }
}

/** Finishes a handle's transfers, or only those that could race with another. */
export function finishTransfers(
  handle: Handle,
  other?: Pick<Transfer, "access" | "writing">,
): void {
  for (const transfer of unfinished) {
    if (transfer.conflictsWith(handle, other)) transfer.finish();
  }
}

/** Throws, once, the failure of a nonblocking write, since nobody may have waited for it. */
export function throwLostWrite(handle: Handle): void {
  const failure = lostWrites.get(handle);
  if (lostWrites.delete(handle)) throw failure;
}
