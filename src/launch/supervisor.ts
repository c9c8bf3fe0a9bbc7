// The launcher's side of a job: it starts the threads, gives them calls, and learns how each ends.

import type { LauncherBackend } from "../backends/backend.ts";
import { openBackend } from "../backends/choose.ts";
import { describe, MpiError } from "../core/errors.ts";
import { describeFailure, exitCodeFor } from "../core/failure_report.ts";
import { unpackError } from "../core/packed_error.ts";
import { after } from "../core/timers.ts";
import { Control, createHeap } from "../runtime/control.ts";
import type { TraceFile } from "../trace/file.ts";
import { abortedBy, launchError } from "./launch_errors.ts";
import { type JobSetup, kindsFor, type LaunchOptions, planJob } from "./options.ts";
import { type Parcel, unseal } from "./parcel.ts";
import type { Relay, Report } from "./protocol.ts";
import { RankThreads } from "./rank_threads.ts";

/** After a failure, ranks get this many ms to unwind before the caller is told without them. */
const FAILURE_GRACE = 400;
/** The same for idle ranks, which only a busy timer of their own can hold up. */
const CLOSE_GRACE = 5000;
const LIBRARY_ROOT = new URL("../../", import.meta.url).href;

export class Supervisor {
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
  readonly #backend: LauncherBackend;
  readonly #control: Control;
  readonly #threads: RankThreads;
  readonly #unlisten: () => void;
  #functions: string[] = [];
  #results: unknown[] = [];
  #wiped = false;
  readonly #counts = { loaded: 0, returned: 0, halted: 0, exited: 0 };
  /** Those who wait for a change in the state above. Each says whether it is satisfied. */
  readonly #watchers = new Set<() => boolean>();

  /** Checks the options and starts the threads, without waiting for them to load. */
  static async start(module: unknown, options: LaunchOptions, isPool = false): Promise<Supervisor> {
    const setup = planJob(module, options), path = options.trace;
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
    { signal, grace = 0 }: LaunchOptions,
    trace: TraceFile | undefined,
    backend: LauncherBackend,
  ) {
    const memory = createHeap();
    this.setup = setup;
    this.size = backend.place?.size ?? setup.threads;
    this.trace = trace;
    this.#backend = backend;
    this.#control = new Control(memory, setup.threads);
    this.#threads = new RankThreads({ ...setup, memory }, trace?.buffers, {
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
    if (report.type === "failed") {
      this.#fail(launchError(report.rank, unpackError(report.error), report.shared));
    } else this.#counts[report.type]++;
    if (report.type === "loaded") this.#functions = report.functions;
    if (report.type === "returned") {
      this.#results[thread] = unseal(report.value);
      this.#counts.returned += report.others;
    }
    this.#changed();
  }

  #onExit(thread: number, crash: unknown): void {
    this.#counts.exited++;
    if (!this.ended) {
      // A rank reports its own end, unless its thread never got as far as running the library.
      const error = launchError(thread, crash ?? new Error("The rank's thread ended"), false);
      this.stop(error);
      // Should it have died between stopping the job and saying why, nobody else will.
      after(FAILURE_GRACE, () => {
        if (!this.#closing) this.#fail(error);
        this.#changed();
      });
      const message = `Cannot run: the thread of rank ${thread} is gone; start a new pool`;
      this.ended = new MpiError("RANK_FAILED", message, { rank: thread, cause: this.failure });
    } else if (crash) this.#fail(launchError(thread, crash, false));
    this.#changed();
  }

  #fail(error: MpiError): void {
    if (this.failure) return;
    this.failure = error;
    if (this.#backend.abort) this.trace?.close();
    this.#backend.abort?.(error);
    this.#threads.tellAll({ type: "halt" });
  }

  /** Stops the present call from outside, unless a rank has stopped it and is about to say why. */
  stop(error: MpiError): void {
    const { code, message, rank } = error;
    if (this.#control.stop({ code, message, rank })) this.#fail(error);
    this.#changed();
  }

  #changed(): void {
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
    return this.#counts.halted + this.#counts.exited >= this.setup.threads;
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
    return !this.ended && this.#watchers.size > 0;
  }

  loaded(): Promise<void> {
    return this.#untilAll("loaded");
  }

  /** Throws unless the module, which has loaded, exports a function of that name. */
  checkExport(action: string, name: string): void {
    if (this.#functions.includes(name)) return;
    const wanted = name === "default"
      ? "default export that is a function"
      : `exported function ${describe(name)}`;
    const others = this.#functions.length > 0 ? `; it exports ${this.#functions.join(", ")}` : "";
    throw new TypeError(`Cannot ${action}: ${this.setup.module} has no ${wanted}${others}`);
  }

  /** Has every rank call a function, as soon as it has loaded. `results` tells how it ends. */
  begin(name: string, args: Parcel, last: boolean): void {
    this.#results = new Array(this.setup.threads).fill(undefined);
    this.#counts.returned = 0;
    this.#threads.run({ name, reset: this.#wiped, last }, args);
    this.#wiped = false;
  }

  async results(): Promise<unknown[]> {
    await this.#untilAll("returned");
    return this.#results.splice(0);
  }

  /** After a failure: waits until every rank's call has ended, and makes the job usable again. */
  async recover(signal: AbortSignal | undefined): Promise<void> {
    const onAbort = () => this.#changed();
    signal?.addEventListener("abort", onAbort);
    await this.#until(() => this.#allHalted() || !!this.ended || !!signal?.aborted);
    signal?.removeEventListener("abort", onAbort);
    if (this.ended) throw this.ended;
    if (signal?.aborted) throw abortedBy(signal);
    this.#control.wipe();
    this.#counts.halted = 0;
    this.#wiped = true;
    this.failure = undefined;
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
    console.error("mpi4deno: %s", describeFailure(this.failure, LIBRARY_ROOT));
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
