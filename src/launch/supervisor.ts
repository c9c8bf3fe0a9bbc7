// The launcher's side of a job: it starts the threads, gives them calls, and learns how each ends.

import type { LauncherBackend } from "../backends/backend.ts";
import { openBackend } from "../backends/choose.ts";
import { listRanks } from "../core/counts.ts";
import { describe, MpiError, summarize } from "../core/errors.ts";
import { describeFailure, exitCodeFor } from "../core/failure_report.ts";
import { unpackError } from "../core/packed_error.ts";
import { after, afterRunning } from "../core/timers.ts";
import { Control } from "../runtime/control.ts";
import { createJobHeap } from "../runtime/job_heap.ts";
import { suggestCheck } from "../runtime/warnings.ts";
import type { Crew, CrewListener } from "../tasks/crew.ts";
import type { TaskLink } from "../tasks/shared.ts";
import type { TraceFile } from "../trace/file.ts";
import { abortedBy, launchError } from "./launch_errors.ts";
import {
  type JobSetup,
  kindsFor,
  type LaunchOptions,
  planJob,
  type PoolOptions,
} from "./options.ts";
import { type Parcel, unseal } from "../comm/parcel.ts";
import type { Relay, Report } from "./protocol.ts";
import { RankThreads } from "./rank_threads.ts";
import { keepInspectorShut } from "./sigusr1.ts";
import { Stragglers } from "./stragglers.ts";

/** After a failure, ranks get this many ms to unwind before the caller is told without them. */
const FAILURE_GRACE = 400;
/** The same for idle ranks, which only a busy timer of their own can hold up. */
const CLOSE_GRACE = 5000;

export class Supervisor implements Crew {
  readonly setup: JobSetup;
  /** The number of ranks in the world. */
  readonly size: number;
  /** The first failure since the last recovery. */
  failure: MpiError | undefined;
  /** The failure that the caller has been told of. */
  reported: unknown;
  /** Why no further call can run, once a thread is gone or the job has been closed. */
  ended: MpiError | undefined;
  readonly trace: TraceFile | undefined;
  /** A pool's scheduler. */
  listener: CrewListener | undefined;
  /** Hears the reports of the present call. */
  onReport: LaunchOptions["onReport"];
  readonly #restart: boolean;
  /** Once the job has stopped, and until it has recovered: the ranks that have yet to leave it. */
  #stragglers: Stragglers | undefined;
  /** The threads that replace lost ones and have yet to load. */
  readonly #reloading = new Set<number>();
  readonly #gone = new Set<number>();
  #isInCall = false;
  #recoveries = 0;
  readonly #backend: LauncherBackend;
  readonly #control: Control;
  readonly #threads: RankThreads;
  readonly #unlisten: () => void;
  #functions: readonly string[] = [];
  #results: unknown[] = [];
  #wiped = false;
  readonly #counts = { loaded: 0, returned: 0, exited: 0 };
  /** Those who wait for a change in the state above. Each says whether it is satisfied. */
  readonly #watchers = new Set<() => boolean>();

  /** Checks the options and starts the threads, without waiting for them to load. */
  static async start(module: unknown, options: PoolOptions, isPool = false): Promise<Supervisor> {
    const setup = planJob(module, options, isPool), path = options.trace;
    const tracing = path === undefined ? undefined : await import("../trace/file.ts");
    const trace = (rank?: number) => tracing && new tracing.TraceFile(path!, setup.threads, rank);
    if (options.signal?.aborted) throw abortedBy(options.signal);
    const backend = await openBackend(setup.backend, options.peers);
    const provided = kindsFor(options.memoryAllocKinds ?? backend.requestedKinds);
    return await backend.admit(isPool, (handover) => {
      if (options.signal?.aborted) throw abortedBy(options.signal);
      const job = { ...setup, provided, handover };
      return new Supervisor(job, options, trace(backend.place?.rank), backend);
    });
  }

  private constructor(
    setup: JobSetup,
    { signal, grace = 0, restart = false, onReport }: PoolOptions,
    trace: TraceFile | undefined,
    backend: LauncherBackend,
  ) {
    const memory = createJobHeap(setup.threads, setup.ffi);
    this.setup = setup;
    this.size = backend.place?.size ?? setup.threads;
    this.trace = trace;
    this.onReport = onReport;
    this.#restart = restart;
    this.#backend = backend;
    this.#control = new Control(memory, setup.threads);
    const releaseSignal = keepInspectorShut();
    this.#threads = new RankThreads({ ...setup, memory }, this.#control, trace?.buffers, {
      onReport: (thread, report) => this.#hear(thread, report),
      onExit: (thread, crash) => this.#onExit(thread, crash),
    });
    let cancelGrace: (() => void) | undefined;
    const onAbort = () => {
      if (!setup.stopRequest) return this.#abort(abortedBy(signal!));
      Atomics.store(setup.stopRequest, 0, 1);
      cancelGrace = after(grace, () => this.#abort(abortedBy(signal!, grace)));
    };
    const onUnload = () => this.#closeAtExit();
    signal?.addEventListener("abort", onAbort);
    addEventListener("unload", onUnload);
    this.#unlisten = () => {
      cancelGrace?.();
      releaseSignal();
      signal?.removeEventListener("abort", onAbort);
      removeEventListener("unload", onUnload);
    };
  }

  /** Ends the job for good, at the caller's wish. */
  #abort(error: MpiError): void {
    if (this.#closing) this.#fail(error);
    else this.stop(this.ended ??= error);
    // Whoever closes a pool need not be told what they did themselves.
    if (!this.#closing && this.failure === error) this.reported = error;
    this.#changed();
    void this.close();
  }

  #hear(thread: number, report: Exclude<Report, Relay>): void {
    switch (report.type) {
      case "reported":
        return this.#passOn(unseal(report.value), report.rank);
      case "lost":
        return this.lose(thread, launchError(thread, unpackError(report.error), false), true);
      case "failed": {
        const error = launchError(report.rank, unpackError(report.error), report.shared);
        if (this.#reloading.has(thread)) this.#endWithout(thread, error);
        else this.#fail(error);
        break;
      }
      case "halted":
        this.#stragglers?.threads.delete(thread);
        break;
      case "loaded":
        if (this.#reloading.delete(thread)) this.#checkSameExports(thread, report.functions);
        else [this.#functions, this.#counts.loaded] = [report.functions, this.#counts.loaded + 1];
        break;
      case "returned":
        this.#results[thread] = unseal(report.value);
        this.#counts.returned += 1 + report.others;
    }
    this.#changed();
  }

  #passOn(value: unknown, rank: number): void {
    try {
      this.onReport?.(value, rank);
    } catch (cause) {
      const message = `The job was aborted, since onReport threw ${summarize(cause)}`;
      this.stop(new MpiError("ABORTED", message, { cause }));
    }
  }

  #onExit(thread: number, crash: unknown): void {
    // A rank reports its own end, unless its thread never got as far as running the library.
    const error = launchError(thread, crash ?? new Error("The rank's thread ended"), false);
    if (!this.ended && !this.#reloading.has(thread)) {
      const recoveries = this.#recoveries;
      this.stop(error);
      // Should it have died between stopping the job and saying why, nobody else will.
      after(FAILURE_GRACE, () => {
        if (!this.#closing && this.#recoveries === recoveries) this.#fail(error);
        this.#changed();
      });
      const hasStarted = this.#counts.loaded === this.setup.threads;
      if (this.#restart && hasStarted) return this.#replace(thread, this.failure ?? error, true);
    } else if (crash && this.ended) this.#fail(error);
    this.#counts.exited++;
    this.#gone.add(thread);
    this.#stragglers?.threads.delete(thread);
    this.#endWithout(thread, this.#reloading.has(thread) ? error : this.failure);
    this.#changed();
  }

  /** Ends the pool for want of a thread. */
  #endWithout(rank: number, cause: MpiError | undefined, why?: string): void {
    why ??= this.#reloading.has(rank)
      ? `rank ${rank} was lost, and its replacement did not load (${cause?.message})`
      : `the thread of rank ${rank} is gone`;
    const message = `Cannot run: ${why}; start a new pool`;
    this.ended ??= new MpiError("RANK_FAILED", message, { rank, cause });
  }

  /** The module's file may have been edited since the pool started. */
  #checkSameExports(thread: number, functions: readonly string[]): void {
    if (functions.join() === this.#functions.join()) return;
    const why = `rank ${thread} was lost, and its replacement exports other functions`;
    this.#endWithout(thread, undefined, why);
  }

  serve(thread: number, link: TaskLink): void {
    this.#threads.tell(thread, { type: "serve", link }, [link.cargo]);
  }

  lose(thread: number, error: MpiError, isEnding = false): void {
    if (this.ended) return;
    if (this.#isInCall) this.stop(error);
    else this.#halt(error);
    this.#replace(thread, error, isEnding);
  }

  #replace(thread: number, error: MpiError, isEnding: boolean): void {
    this.#stragglers?.threads.delete(thread);
    if (this.#threads.replace(thread, isEnding)) this.#reloading.add(thread);
    else {
      const why = `more than ${this.size} of the pool's threads were given up and still run, ` +
        "since a thread that computes or blocks cannot be stopped";
      this.#endWithout(thread, error, why);
      this.reported = this.failure ??= error;
    }
    this.listener?.onLost(thread, error);
    this.#changed();
  }

  #fail(error: MpiError): void {
    if (this.failure) return;
    this.failure = error;
    if (this.#backend.abort) this.trace?.close();
    this.#backend.abort?.(error);
    this.#halt(error);
  }

  /** Has every rank leave the heap, so that it can be wiped for another call. */
  #halt({ code, message, rank }: MpiError): void {
    if (this.#stragglers) return;
    this.#control.stop({ code, message, rank });
    const all = Array.from({ length: this.setup.threads }, (_, thread) => thread);
    const present = all.filter((thread) => !this.#gone.has(thread));
    this.#stragglers = new Stragglers(present, this.#restart, (late) => this.#onOverdue(late));
    this.#threads.tellAll({ type: "halt", callFailed: this.#isInCall });
    if (this.#isInCall && this.setup.isPool) this.#stragglers.startTiming();
    this.#isInCall = false;
  }

  #onOverdue(late: number[]): void {
    for (const rank of this.#restart ? late : []) {
      if (this.ended || this.#reloading.has(rank)) continue;
      const message = `Rank ${rank} was given up, since it did not come back from a failed call`;
      this.#replace(rank, new MpiError("RANK_FAILED", message, { rank }), false);
    }
    this.#changed();
  }

  get stalled(): MpiError | undefined {
    const stragglers = this.#stragglers;
    return stragglers?.threads.size === this.size ? stragglers.error(this.failure) : undefined;
  }

  /** Stops the present call from outside, unless a rank has stopped it and is about to say why. */
  stop(error: MpiError): void {
    const { code, message, rank } = error;
    if (this.#control.stop({ code, message, rank })) this.#fail(error);
    this.#changed();
  }

  #changed(): void {
    if (this.ended) this.listener?.onEnd(this.ended);
    for (const watcher of this.#watchers) if (watcher()) this.#watchers.delete(watcher);
    // Only a caller who waits keeps the process alive: never an idle pool, or a rank that runs on.
    if (this.#watchers.size === 0) this.#threads.holdProcess(false);
  }

  /** Waits until `ready`, or for at most `limit` ms. */
  #until(ready: () => boolean, limit = Infinity): Promise<void> | undefined {
    if (ready()) return;
    this.#threads.holdProcess(true);
    return new Promise((resolve) => {
      let late = false;
      const cancel = limit === Infinity ? undefined : after(limit, () => {
        late = true;
        this.#changed();
      });
      this.#watchers.add(() => {
        if (!late && !ready()) return false;
        cancel?.();
        resolve();
        return true;
      });
    });
  }

  #allHalted(): boolean {
    return this.#stragglers?.threads.size === 0;
  }

  /** Waits until every thread has made a report, or throws the failure that came instead. */
  async #untilAll(report: "loaded" | "returned"): Promise<void> {
    await this.#until(() =>
      this.failure !== undefined || this.#counts[report] === this.setup.threads
    );
    const { failure } = this;
    if (!failure) return;
    await this.#until(() => this.#allHalted(), FAILURE_GRACE);
    throw failure;
  }

  /** Whether somebody is waiting for the ranks to load or to return. */
  get busy(): boolean {
    return !this.ended && (this.#watchers.size > 0 || !!this.listener?.busy);
  }

  loaded(): Promise<void> {
    return this.#untilAll("loaded");
  }

  /** Throws unless the module, which has loaded, exports a function of that name. */
  checkExport(action: string, name: string): number {
    const index = this.#functions.indexOf(name);
    if (index >= 0) return index;
    const wanted = name === "default"
      ? "default export that is a function"
      : `exported function ${describe(name)}`;
    const others = this.#functions.length > 0 ? `; it exports ${this.#functions.join(", ")}` : "";
    throw new TypeError(`Cannot ${action}: ${this.setup.module} has no ${wanted}${others}`);
  }

  /** Has every rank call a function. `results` tells how it ends. */
  begin(name: string, args: Parcel, last: boolean): void {
    this.#results = new Array(this.setup.threads).fill(undefined);
    this.#counts.returned = 0;
    this.#threads.run({ name, reset: this.#wiped, last }, args);
    this.#wiped = false;
    this.#isInCall = true;
  }

  /** Stops the present call after `ms`, unless the returned function is called first. */
  limitCall(name: string, ms: number): () => void {
    return afterRunning(ms, () => {
      const late = this.#backend.place ? [] : this.#control.stillInCall();
      const who = late.length > 0 ? `: ${listRanks(late)} had not returned` : "";
      const message = `The call of ${name} took more than ${ms} ms${who}`;
      this.stop(new MpiError("TIMEOUT", message + suggestCheck(this.setup), { rank: late[0] }));
    });
  }

  async results(): Promise<unknown[]> {
    await this.#untilAll("returned");
    this.#isInCall = false;
    return this.#results.splice(0);
  }

  /** Throws a failure that the caller has not been told of, such as one between calls. */
  throwUnreported(): void {
    if (this.failure && this.failure !== this.reported) throw this.reported = this.failure;
  }

  /** Whether `recover` must come before the next call. */
  get isStopped(): boolean {
    return this.#stragglers !== undefined;
  }

  /** Waits until every rank has left the stopped job, and makes it usable again. */
  async recover(signal: AbortSignal | undefined): Promise<void> {
    const stragglers = this.#stragglers!, onAbort = () => this.#changed();
    const isReady = () => this.#allHalted() && this.#reloading.size === 0;
    const isSettled = () => isReady() || !!this.ended || !!signal?.aborted;
    const overdue = () => stragglers.error(this.failure);
    stragglers.startTiming();
    signal?.addEventListener("abort", onAbort);
    do {
      await this.#until(() => isSettled() || (this.#reloading.size === 0 && !!overdue()));
      // One that is overdue may have come back just now.
      await this.#until(isSettled, FAILURE_GRACE);
    } while (!isSettled() && !overdue());
    signal?.removeEventListener("abort", onAbort);
    if (this.ended) throw this.ended;
    if (signal?.aborted) throw abortedBy(signal);
    if (!isReady()) throw overdue();
    this.throwUnreported();
    stragglers.stopTiming();
    this.#control.wipe();
    this.#recoveries++;
    this.#wiped = true;
    this.failure = this.#stragglers = undefined;
  }

  #closing: Promise<void> | undefined;

  /** Ends the threads. It does not wait for one that is still in a failed call. */
  close(): Promise<void> {
    return this.#closing ??= this.#close();
  }

  /** How many ms the threads get to take up the order to close. */
  #patience(): number {
    return !this.failure ? CLOSE_GRACE : this.#allHalted() ? FAILURE_GRACE : 0;
  }

  async #close(): Promise<void> {
    this.ended ??= new MpiError("FREED", "Cannot run: the pool is closed; start a new one");
    this.listener?.onEnd(this.ended);
    this.#stragglers?.stopTiming();
    const failed = this.failure !== undefined, counts = this.#counts, threads = this.#threads;
    threads.announceEnd();
    this.#control.stop({ code: "ABORTED", message: "It has ended" });
    threads.tellAll({ type: "close", failed });
    const patience = this.#patience();
    const failedSince = () => !failed && this.failure !== undefined;
    await this.#until(() => counts.exited === this.setup.threads || failedSince(), patience);
    // A rank that is finishing its writes gets the time that they take.
    await this.#until(() => counts.exited >= threads.closing || this.failure !== undefined);
    if (failedSince()) await this.#until(() => counts.exited >= threads.closing, FAILURE_GRACE);
    this.#unlisten();
    threads.disconnect();
    this.#passOnExitCode();
    this.trace?.close();
  }

  /** An idle pool lets the process end, but its ranks' writes and exit listeners come first. */
  #closeAtExit(): void {
    // Under libmpi the back end has just closed it. Otherwise the process was told to exit.
    if (this.busy || (this.#closing && !this.#backend.abort)) return;
    void this.close();
    this.#threads.blockUntilEnded(this.#patience());
    this.#passOnExitCode();
    if (!this.failure || this.failure === this.reported) return;
    console.error("mpi4deno: %s", describeFailure(this.failure));
    Deno.exitCode ||= exitCodeFor(this.failure);
  }

  /** The exit code that a rank set before it ended in order, or 0. */
  get exitCode(): number {
    return this.#threads.exitCode;
  }

  #passOnExitCode(): void {
    if (this.exitCode !== 0) Deno.exitCode = this.exitCode;
  }
}
