// The entry module of every rank's thread. `import.meta.main` is true in a worker's entry, so the
// user's module cannot be it. There is no top-level await: the user's module imports this one back.

import { type MessagePort, receiveMessageOnPort } from "node:worker_threads";
import { MemoryPolicy } from "../cuda/policy.ts";
import { type Communicator, createCommunicator } from "../comm/communicator.ts";
import { Context } from "../comm/context.ts";
import { packError, unwrapSuppressed } from "../core/packed_error.ts";
import { nextTurn, noteRealTimers } from "../core/timers.ts";
import { configureAllocator } from "../memory/config.ts";
import { endCallHooks } from "../runtime/call_end.ts";
import { heap } from "../runtime/heap.ts";
import { failJob, stopError, withdraw } from "../runtime/job.ts";
import { CONCLUDED } from "../runtime/layout.ts";
import { newlyPendingRequests, rejectPendingRequests } from "../runtime/pending.ts";
import { rankState, resetRank, setup } from "../runtime/rank_state.ts";
import { throwUnseenFailure } from "../runtime/seen_failures.ts";
import { guardTransfers } from "../runtime/transfer_guard.ts";
import { warnOf } from "../runtime/warnings.ts";
import { loadModule } from "./load_module.ts";
import { Parcel, sharedBuffersIn, unseal } from "./parcel.ts";
import type { Order, RankSetup, Relay, Report, RunOrder } from "./protocol.ts";
import { listen } from "./protocol.ts";
import { ThreadEnd } from "./thread_end.ts";
import type { RankBackend } from "../backends/backend.ts";
import { joinBackend } from "../backends/choose.ts";

/** Where the launcher finds this module, wherever the library was loaded from. */
export const RANK_ENTRY: string = import.meta.url;

const LIBRARY_FRAMES = 20;

/**
 * Returns how many other ranks this one must report for, or undefined if it need not report. A
 * message costs 40 µs, so the last rank to conclude speaks for all that have no result.
 */
function conclude(hasResult: boolean): number | undefined {
  const before = heap.add(CONCLUDED, hasResult ? 1 : 1 + 2 ** 16);
  if ((before & 0xffff) + 1 < setup.threads) return hasResult ? 0 : undefined;
  heap.store(CONCLUDED, 0);
  return before >> 16;
}

class Rank {
  readonly #setup: RankSetup;
  readonly #port: MessagePort;
  readonly #end: ThreadEnd;
  #backend!: RankBackend;
  #context!: Context;
  #world!: Communicator;
  #exports: Record<string, unknown> | undefined;
  /** Orders are carried out one at a time, after the module has loaded. */
  #queue: Promise<void>;

  constructor(rankSetup: RankSetup) {
    this.#setup = rankSetup;
    this.#port = rankSetup.port;
    noteRealTimers();
    if (setup.ffi) guardTransfers();
    // Under the command, the process's own are the command's.
    Object.defineProperty(Deno, "args", { value: rankSetup.programArgs, writable: true });
    // The library's own frames can fill the usual ten, which would leave out the user's call.
    (Error as { stackTraceLimit?: number }).stackTraceLimit! += LIBRARY_FRAMES;
    rankState.report = (error, shared) => {
      const packed = packError(unwrapSuppressed(error));
      this.#report({ type: "failed", rank: rankState.rank, error: packed, shared });
    };
    rankState.relay = (to, id, buffer) => this.#report({ type: "relay", to, id, buffer });
    rankState.readMail = (take) => {
      for (let mail; (mail = receiveMessageOnPort(rankSetup.mail!));) {
        const { id, buffer }: Relay = mail.message;
        take(id, buffer);
      }
    };
    this.#end = new ThreadEnd(rankSetup.ending);
    listen(this.#port, (order: Order) => this.#obey(order));
    this.#queue = this.#asUserCode(() => this.#load());
  }

  #report(report: Report, transfer?: ArrayBuffer[]): void {
    this.#port.postMessage(report, transfer);
  }

  #obey(order: Order): void {
    this.#queue = this.#queue.then(() => {
      if (order.type === "run") return this.#asUserCode(() => this.#run(order));
      return order.type === "halt" ? this.#halt() : this.#close(order.failed);
    });
  }

  /** Meanwhile the port does not hold the event loop, so that code waiting for nothing is caught. */
  async #asUserCode(work: () => Promise<void>): Promise<void> {
    this.#port.unref();
    try {
      await work();
    } catch (error) {
      failJob(unwrapSuppressed(error));
    }
    this.#port.ref();
  }

  async #load(): Promise<void> {
    const { module, provided, allocConf } = this.#setup;
    this.#backend = await joinBackend(this.#setup.backend, this.#setup.handover);
    const { tagOutput, trace, backend } = this.#setup, { rank } = rankState;
    if (tagOutput) (await import("./tag_output.ts")).tagOutput(rank);
    if (trace) (await import("../trace/calls.ts")).traceCalls(trace, rank, backend);
    configureAllocator(allocConf);
    const policy = new MemoryPolicy(provided);
    this.#context = new Context(this.#backend.joinWorld(policy), policy, true);
    this.#world = createCommunicator(this.#context);
    const exports = this.#exports = await loadModule(module);
    const functions = Object.keys(exports).filter((name) => typeof exports[name] === "function");
    this.#report({ type: "loaded", functions });
  }

  async #run({ name, args, reset, last }: RunOrder): Promise<void> {
    const main = this.#exports?.[name];
    // The launcher has been told of a missing function, or of a failure to load.
    if (typeof main !== "function") return;
    if (reset) {
      resetRank();
      this.#context.connect(this.#backend.joinWorld(this.#context.policy));
    }
    this.#backend.beginCall?.(sharedBuffersIn(args));
    const value = await main(this.#world, ...unseal(args) as unknown[]);
    // A rejection that nobody handled is reported only on the next turn.
    await nextTurn();
    // A launch waits for the end of its own threads, but not for those of other processes.
    const isWaitedFor = last && setup.threads === this.#context.size;
    const writing = isWaitedFor ? undefined : this.#end.finishWrites();
    if (writing) await writing;
    endCallHooks();
    throwUnseenFailure();
    const pending = newlyPendingRequests();
    this.#backend.endCall(last);
    warnOf("returned with requests pending", pending);
    throwUnseenFailure();
    const { sealed, transfer } = new Parcel(value, `return from ${name}`, "result").deliver();
    const others = conclude(value !== undefined);
    if (others !== undefined) this.#report({ type: "returned", value: sealed, others }, transfer);
  }

  async #halt(): Promise<void> {
    rejectPendingRequests(stopError());
    // Let whatever awaited them run, so that it is not blamed on the next call.
    await nextTurn();
    this.#report({ type: "halted" });
  }

  #close(failed: boolean): void {
    this.#port.unref();
    withdraw();
    this.#end.inOrder(failed, () => {
      if (!failed) this.#backend.leave?.();
    });
  }
}

if ((setup as RankSetup).entry === RANK_ENTRY) new Rank(setup as RankSetup);
