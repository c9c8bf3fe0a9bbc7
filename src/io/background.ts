// Nonblocking transfers. Deno's asynchronous reads and writes report only to the event loop, which
// `wait()` blocks. So a rank's first such transfer starts a thread, which reports in shared memory.

import { Worker } from "node:worker_threads";
import { addressOf, hasLibc } from "../../ffi/libc.ts";
import { UINT8 } from "../core/element_types.ts";
import { allocScratch, type Memory } from "../memory/memory.ts";
import { watch } from "../runtime/progress.ts";
import { onThreadEnd } from "../runtime/rank_state.ts";
import { Task } from "../runtime/task.ts";
import { reserveDescriptors } from "./descriptors.ts";
import type { Handle } from "./handle.ts";
import { DONE, ioThreadEntry, LEFT_TO_RANK, type Order, QUEUED, RUNNING } from "./io_thread.ts";
import { type Access, isContiguous } from "../core/layout.ts";
import type { LostWrites } from "./lost_writes.ts";
import type { Payload } from "./payload.ts";
import { type Span, spanOf } from "./plan.ts";
import { asIoError } from "./team.ts";

/** Up to here, doing a contiguous transfer at once is quicker than handing it over. */
const SMALL_BYTES = 16 * 1024;
/** A blocked rank cannot hear that the thread failed to load, so after this it does the work itself. */
const START_MS = 3000;
/** Beyond this many, a new transfer first finishes the oldest. That bounds every search of them. */
const MAX_UNFINISHED = 1024;

let thread: { worker: Worker; ready: Int32Array; startedAt: number } | undefined;
let lacksDescriptors = false;
/** In the order posted, which is the order in which the thread works. */
const unfinished: BackgroundTransfer[] = [];
let stopWatching: (() => void) | undefined;

/** Starts the thread if need be. False if it cannot be had. */
function hasThread({ handle, writing }: Transfer): boolean {
  if (thread || lacksDescriptors) return !lacksDescriptors;
  const open = () => Deno.openSync(handle.path, { read: !writing, write: writing });
  // A file that has been renamed says nothing about descriptors.
  open().close();
  if ((lacksDescriptors = !reserveDescriptors(open))) return false;
  const ready = new Int32Array(new SharedArrayBuffer(4));
  const worker = new Worker(ioThreadEntry(), { workerData: ready });
  worker.on("error", () => {}).unref();
  thread = { worker, ready, startedAt: performance.now() };
  // The thread must not outlive the memory whose addresses it has.
  onThreadEnd(() => finishWhere(() => true));
  return true;
}

function pollOldest(): boolean {
  let moved = false;
  while (unfinished[0]?.poll()) moved = true;
  return moved;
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
  readonly lostWrites: LostWrites;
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
  readonly #span: Span;
  /** Shared with the thread, once it has been posted. */
  #state!: Int32Array;
  #result!: Float64Array;
  /** Stands in for a buffer that the thread cannot reach. */
  #copy: Memory | undefined;
  #release: (() => void) | undefined;

  /** First finishes the earlier transfers that it could race with. */
  constructor(transfer: Transfer) {
    super();
    const { handle, access, payload } = this.#transfer = transfer;
    this.#span = spanOf([access]);
    finishTransfers(handle, transfer);
    const length = access.end - access.begin;
    if ((length <= SMALL_BYTES && isContiguous(access)) || !this.#post(length)) {
      this.#settle(false);
      return;
    }
    this.#release = payload.retain();
    unfinished.push(this);
    stopWatching ??= watch(pollOldest);
    if (unfinished.length > MAX_UNFINISHED) unfinished[0]!.finish();
  }

  get writing(): boolean {
    return this.#transfer.writing;
  }

  override buffers(): ArrayBufferView[] {
    const { view } = this.#transfer.payload;
    return view ? [view] : [];
  }

  describe(): string {
    return this.#transfer.call;
  }

  /** Whether it could race with a transfer over a span of a file. */
  conflictsWith(handle: Handle, { from, to }: Span, writing: boolean): boolean {
    return from < this.#span.to && this.#span.from < to && handle === this.#transfer.handle &&
      (writing || this.writing);
  }

  /** Blocks until it is over, doing the work here if the thread has not begun it. */
  finish(): void {
    Atomics.compareExchange(this.#state, 0, QUEUED, LEFT_TO_RANK);
    Atomics.wait(this.#state, 0, RUNNING);
    this.poll();
  }

  /** Ends an unfinished transfer if the thread has done with it, and says whether it did. */
  poll(): boolean {
    if (threadFailed()) Atomics.compareExchange(this.#state, 0, QUEUED, LEFT_TO_RANK);
    const state = Atomics.load(this.#state, 0);
    if (state === QUEUED || state === RUNNING) return false;
    unfinished.splice(unfinished.indexOf(this), 1);
    if (unfinished.length === 0) stopWatching = void stopWatching!();
    this.#settle(state === DONE);
    return true;
  }

  /** Hands it to the thread. With no room for a copy or a thread, it must be done in place. */
  #post(length: number): boolean {
    const { handle, access, payload, writing } = this.#transfer;
    try {
      if (!hasThread(this.#transfer)) return false;
      const status = new SharedArrayBuffer(24);
      const order: Order = {
        path: handle.path,
        identity: handle.identity(),
        access,
        writing,
        data: reach(payload.host) ?? reach(this.#makeCopy(length))!,
        state: this.#state = new Int32Array(status, 0, 1),
        result: this.#result = new Float64Array(status, 8, 2),
      };
      thread!.worker.postMessage(order);
      return true;
    } catch {
      this.#dropCopy();
      return false;
    }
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

  #settle(doneByThread: boolean): void {
    try {
      this.resolve(this.#complete(doneByThread));
    } catch (error) {
      const { lostWrites, writing, action } = this.#transfer;
      const failure = asIoError(action, error);
      if (writing) lostWrites.add(failure);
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

function finishWhere(chosen: (transfer: BackgroundTransfer) => boolean): void {
  for (const transfer of unfinished.filter(chosen)) transfer.finish();
}

/** Finishes a handle's transfers, or only those that could race with another. */
export function finishTransfers(
  handle: Handle,
  other?: Pick<Transfer, "access" | "writing">,
): void {
  if (unfinished.length === 0) return;
  const span = other ? spanOf([other.access]) : { from: 0, to: Infinity };
  finishWhere((transfer) => transfer.conflictsWith(handle, span, other?.writing ?? true));
}

/** Finishes the writes to every file. */
export function finishAllWrites(): void {
  finishWhere((transfer) => transfer.writing);
}
