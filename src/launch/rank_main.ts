// The entry module of every rank's thread. `import.meta.main` is true in a worker's entry, so the
// user's module cannot be it. There is no top-level await: the user's module imports this one back.

import { argv } from "node:process";
import { type MessagePort, receiveMessageOnPort } from "node:worker_threads";
import type { Checker } from "../check/checker.ts";
import { MemoryPolicy } from "../cuda/policy.ts";
import { type Communicator, createCommunicator } from "../comm/communicator.ts";
import { Context } from "../comm/context.ts";
import { isMpiError } from "../core/failure_report.ts";
import { packError, unwrapSuppressed } from "../core/packed_error.ts";
import { nextTurn, noteRealTimers } from "../core/timers.ts";
import { configureAllocator } from "../memory/config.ts";
import { endCallHooks } from "../runtime/call_end.ts";
import { heap } from "../runtime/heap.ts";
import { failJob, isDismissed, jobStopped, stopError, stopUnreported } from "../runtime/job.ts";
import { withdraw } from "../runtime/job.ts";
import { CONCLUDED } from "../runtime/layout.ts";
import { newlyPendingRequests, rejectPendingRequests } from "../runtime/pending.ts";
import { rankState, resetRank, setup } from "../runtime/rank_state.ts";
import { throwUnseenFailure } from "../runtime/seen_failures.ts";
import { guardTransfers } from "../runtime/transfer_guard.ts";
import { warnOf } from "../runtime/warnings.ts";
import type { PoolRank } from "../tasks/pool_rank.ts";
import { loadModule } from "./load_module.ts";
import { trackFileHandles } from "./own_writes.ts";
import { Parcel, sharedBuffersIn, unseal } from "../comm/parcel.ts";
import type { Order, RankSetup, Relay, Report, RunOrder } from "./protocol.ts";
import { listen } from "./protocol.ts";
import { watchForListeners } from "./sigusr1.ts";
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

/** A task names its function by its place in this list. */
function functionsIn(exports: Record<string, unknown>): string[] {
  return Object.keys(exports).filter((name) => typeof exports[name] === "function");
}

class Rank {
  readonly #setup: RankSetup;
  readonly #port: MessagePort;
  readonly #end: ThreadEnd;
  #backend!: RankBackend;
  #context!: Context;
  #world!: Communicator;
  #exports: Record<string, unknown> | undefined;
  /** What only a pool's ranks need. */
  #pooled: PoolRank | undefined;
  #checker: Checker | undefined;
  #isInCall = false;
  #hasReported = false;
  /** The job was stopped for a rank lost in a task, so a failure here would otherwise go untold. */
  #isStoppedQuietly = false;
  /** Orders are carried out one at a time, after the module has loaded. */
  #queue: Promise<void>;

  constructor(rankSetup: RankSetup) {
    this.#setup = rankSetup;
    this.#port = rankSetup.port;
    noteRealTimers();
    watchForListeners();
    if (setup.ffi) guardTransfers();
    // Under the command, the process's own are the command's.
    Object.defineProperty(Deno, "args", { value: rankSetup.programArgs, writable: true });
    // `parseArgs` reads this array, which a worker's `argv` option leaves as the process's.
    argv.length = 2;
    for (const word of rankSetup.programArgs) argv.push(word);
    // The library's own frames can fill the usual ten, which would leave out the user's call.
    (Error as { stackTraceLimit?: number }).stackTraceLimit! += LIBRARY_FRAMES;
    rankState.report = (error, shared) => {
      const packed = packError(unwrapSuppressed(error));
      this.#report({ type: "failed", rank: rankState.rank, error: packed, shared });
    };
    rankState.tellCaller = (value) => {
      const { sealed, transfer } = new Parcel(value, "report", "value").deliver();
      this.#hasReported = true;
      this.#report({ type: "reported", rank: rankState.rank, value: sealed }, transfer);
    };
    rankState.relay = (to, id, buffer) => this.#report({ type: "relay", to, id, buffer });
    rankState.readMail = (take) => {
      for (let mail; (mail = receiveMessageOnPort(rankSetup.mail!));) {
        const { id, buffer }: Relay = mail.message;
        take(id, buffer);
      }
    };
    this.#end = new ThreadEnd(rankSetup, {
      absorb: (error) => this.#absorb(error),
      cutShort: (error) => this.#cutShort(error),
    });
    listen(this.#port, (order: Order) => this.#obey(order));
    this.#queue = this.#asUserCode(() => this.#load());
  }

  #report(report: Report, transfer?: ArrayBuffer[]): void {
    this.#port.postMessage(report, transfer);
  }

  #obey(order: Order): void {
    if (order.type === "dismiss") return this.#close(true);
    this.#queue = this.#queue.then(() => {
      if (order.type === "close") return this.#close(order.failed);
      if (isDismissed()) return;
      if (order.type === "run") return this.#asUserCode(() => this.#run(order));
      if (order.type === "halt") return this.#halt(order.callFailed);
      if (this.#exports) this.#pooled!.serve(order.link, this.#taskFunctions(this.#exports));
    });
  }

  #taskFunctions(exports: Record<string, unknown>): ((...args: unknown[]) => unknown)[] {
    return functionsIn(exports).map((name) => {
      const call = (...args: unknown[]) =>
        Reflect.apply(exports[name] as () => unknown, undefined, args);
      if (!this.#setup.trace) return call;
      return (...args) => this.#world.span(`task ${name}`, () => call(...args));
    });
  }

  #absorb(error: unknown): boolean {
    if (this.#pooled?.absorb(error)) return true;
    if (!this.#isStoppedQuietly || (isMpiError(error) && error.code === "ABORTED")) return false;
    rankState.report(error, false);
    return true;
  }

  #cutShort(error: Error): void {
    if (this.#isInCall || !this.#pooled?.hasServed) return void failJob(error);
    const { rank } = rankState;
    stopUnreported({ code: "RANK_FAILED", message: `Rank ${rank} was lost`, rank });
    withdraw();
    this.#report({ type: "lost", error: packError(error) });
  }

  /** Meanwhile the port does not hold the event loop, so that code waiting for nothing is caught. */
  async #asUserCode(work: () => Promise<void>): Promise<void> {
    this.#port.unref();
    try {
      await work();
    } catch (error) {
      // A replacement loads in a job that has stopped, where a failure would go untold.
      if (!this.#exports && jobStopped()) rankState.report(error, false);
      failJob(unwrapSuppressed(error));
    }
    if (!isDismissed()) this.#port.ref();
  }

  async #load(): Promise<void> {
    const { module, provided, allocConf } = this.#setup;
    this.#backend = await joinBackend(this.#setup.backend, this.#setup.handover);
    const { tagOutput, trace, backend } = this.#setup, { rank } = rankState;
    if (tagOutput) (await import("./tag_output.ts")).tagOutput(rank);
    if (trace) (await import("../trace/calls.ts")).traceCalls(trace, rank, backend);
    if (setup.check) {
      this.#checker = new (await import("../check/checker.ts")).Checker(this.#backend);
    }
    if (this.#setup.isPool) {
      this.#pooled = new (await import("../tasks/pool_rank.ts")).PoolRank();
      await trackFileHandles([RANK_ENTRY, module]);
    }
    configureAllocator(allocConf);
    const policy = new MemoryPolicy(provided);
    this.#context = new Context(this.#backend.joinWorld(policy), policy, true);
    this.#world = createCommunicator(this.#context);
    const exports = this.#exports = await loadModule(module);
    this.#report({ type: "loaded", functions: functionsIn(exports) });
  }

  async #run({ name, args, reset, last }: RunOrder): Promise<void> {
    const main = this.#exports?.[name];
    // The launcher has been told of a missing function, or of a failure to load.
    if (typeof main !== "function") return;
    this.#isInCall = true;
    this.#hasReported = this.#isStoppedQuietly = false;
    if (reset) {
      resetRank();
      this.#context.connect(this.#backend.joinWorld(this.#context.policy));
    }
    this.#backend.beginCall?.(sharedBuffersIn(args));
    this.#checker?.beginCall(this.#context);
    const call = () => main(this.#world, ...unseal(args) as unknown[]);
    const value = await (this.#pooled ? this.#pooled.beginCall(call) : call());
    // A rejection that nobody handled is reported only on the next turn.
    await nextTurn();
    // A launch waits for the end of its own threads, but not for those of other processes.
    const isWaitedFor = last && setup.threads === this.#context.size;
    const writing = isWaitedFor ? undefined : this.#end.finishWrites();
    if (writing) await writing;
    if (isDismissed()) return;
    endCallHooks();
    throwUnseenFailure();
    this.#checker?.endCall(last);
    const pending = newlyPendingRequests();
    this.#backend.endCall(last);
    warnOf("returned with requests pending", pending);
    throwUnseenFailure();
    const { sealed, transfer } = new Parcel(value, `return from ${name}`, "result").deliver();
    // Only a message of its own is sure to arrive after this rank's reports.
    const others = conclude(value !== undefined || this.#hasReported);
    this.#isInCall = false;
    this.#pooled?.endCall(false);
    if (others !== undefined) this.#report({ type: "returned", value: sealed, others }, transfer);
  }

  async #halt(callFailed: boolean): Promise<void> {
    rejectPendingRequests(stopError());
    // Let whatever awaited them run, so that it is not blamed on the next call.
    await nextTurn();
    this.#isInCall = false;
    this.#isStoppedQuietly = !callFailed;
    this.#pooled?.endCall(callFailed);
    this.#report({ type: "halted" });
  }

  #close(failed: boolean): void {
    this.#port.unref();
    this.#isStoppedQuietly = false;
    this.#pooled?.stop();
    withdraw();
    this.#end.inOrder(failed, () => {
      if (!failed) this.#backend.leave?.();
    });
  }
}

if ((setup as RankSetup).entry === RANK_ENTRY) new Rank(setup as RankSetup);
