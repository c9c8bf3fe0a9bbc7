// The launcher's side of a job: it starts the threads, gives them calls, and learns how each ends.

import { MessageChannel, type MessagePort, SHARE_ENV, Worker } from "node:worker_threads";
import { describe, MpiError } from "../core/errors.ts";
import { Control, createHeap } from "../runtime/control.ts";
import type { LauncherBackend } from "../backends/backend.ts";
import { openBackend } from "../backends/choose.ts";
import { type JobSetup, kindsFor, type LaunchOptions, planJob } from "./options.ts";
import { unpackError } from "./packed_error.ts";
import { type Order, type RankSetup, type Report, seal, unseal } from "./protocol.ts";
import type { TraceFile } from "../trace/file.ts";

/** After a failure, ranks get this many ms to unwind before the caller is told without them. */
const FAILURE_GRACE = 400;
/** The same for idle ranks, which only a busy timer of their own can hold up. */
const CLOSE_GRACE = 5000;

function startWorker(setup: RankSetup): Worker {
  // This kind of worker can be unreferenced, but takes a remote entry only through a data URL.
  const entry = setup.entry.startsWith("file:")
    ? setup.entry
    : `data:text/javascript,${encodeURIComponent(`import ${JSON.stringify(setup.entry)};`)}`;
  const transferList = setup.mail ? [setup.mail] : [];
  const workerData = { mpi4deno: setup };
  // Without SHARE_ENV, Deno copies the environment, and prompts for permission to read it.
  return new Worker(new URL(entry), { workerData, transferList, env: SHARE_ENV });
}

/** The error that a launch rejects with, for one that a rank reported. */
function launchError(rank: number, cause: unknown, shared: boolean): MpiError {
  if (cause instanceof MpiError) {
    if (shared) return cause;
    const { code, message, exitCode } = cause;
    return new MpiError(code, message, { rank: cause.rank ?? rank, cause, exitCode });
  }
  const what = cause instanceof Error ? `${cause.name}: ${cause.message}` : describe(cause);
  return new MpiError("RANK_FAILED", `Rank ${rank} failed with ${what}`, { rank, cause });
}

export function abortedBy(signal: AbortSignal): MpiError {
  return new MpiError("ABORTED", "The job was aborted by its signal", { cause: signal.reason });
}

export class Supervisor {
  readonly setup: JobSetup;
  /** The number of ranks in the world. */
  readonly size: number;
  /** The first failure since the last recovery. */
  failure: MpiError | undefined;
  /** Why no further call can run, once a thread is gone or the job has been closed. */
  ended: MpiError | undefined;
  readonly trace: TraceFile | undefined;
  readonly #backend: LauncherBackend;
  readonly #control: Control;
  readonly #workers: Worker[] = [];
  readonly #mailPorts: MessagePort[] = [];
  readonly #unlisten: () => void;
  #functions: string[] = [];
  #results: unknown[] = [];
  #wiped = false;
  readonly #counts = { loaded: 0, returned: 0, halted: 0, exited: 0 };
  /** Those who wait for a change in the state above. Each says whether it is satisfied. */
  readonly #watchers = new Set<() => boolean>();

  /** Checks the arguments and starts the threads, without waiting for them to load. */
  static async start(module: unknown, options: LaunchOptions, isPool = false): Promise<Supervisor> {
    const setup = planJob(module, options), path = options.trace;
    const tracing = path === undefined ? undefined : await import("../trace/file.ts");
    const trace = (rank?: number) => tracing && new tracing.TraceFile(path!, setup.threads, rank);
    if (options.signal?.aborted) throw abortedBy(options.signal);
    const backend = await openBackend(setup.backend);
    const provided = kindsFor(options.memoryAllocKinds ?? backend.requestedKinds);
    return await backend.admit(isPool, (handover) => {
      if (options.signal?.aborted) throw abortedBy(options.signal);
      const job = { ...setup, provided, handover };
      return new Supervisor(job, options.signal, trace(backend.place?.rank), backend);
    });
  }

  private constructor(
    setup: JobSetup,
    signal: AbortSignal | undefined,
    trace: TraceFile | undefined,
    backend: LauncherBackend,
  ) {
    const memory = createHeap();
    this.setup = setup;
    this.size = backend.place?.size ?? setup.threads;
    this.trace = trace;
    this.#backend = backend;
    this.#control = new Control(memory, setup.threads);
    for (let thread = 0; thread < setup.threads; thread++) {
      const mail = setup.ffi ? undefined : new MessageChannel();
      if (mail) this.#mailPorts.push(mail.port1);
      const worker = startWorker({
        ...setup,
        memory,
        thread,
        mail: mail?.port2,
        trace: trace?.buffers[thread],
      });
      let crash: unknown = new Error("The rank's thread ended");
      worker.on("message", (report: Report) => this.#hear(thread, report));
      worker.on("error", (error) => crash = error);
      worker.on("exit", () => this.#onExit(thread, crash));
      this.#workers.push(worker);
    }
    const onAbort = () => {
      this.stop(this.ended ??= abortedBy(signal!));
      void this.close();
    };
    signal?.addEventListener("abort", onAbort);
    this.#unlisten = () => signal?.removeEventListener("abort", onAbort);
  }

  #hear(thread: number, report: Report): void {
    if (report.type === "relay") return this.#mailPorts[report.to]!.postMessage(report);
    if (report.type === "failed") {
      this.#fail(launchError(report.rank, unpackError(report.error), report.shared));
    } else this.#counts[report.type]++;
    if (report.type === "loaded") this.#functions = report.functions;
    if (report.type === "returned") {
      this.#results[thread] = unseal(report.value)[0];
      this.#counts.returned += report.others;
    }
    this.#changed();
  }

  #onExit(thread: number, crash: unknown): void {
    this.#counts.exited++;
    if (!this.ended) {
      // A rank reports its own end, unless its thread never got as far as running the library.
      this.stop(launchError(thread, crash, false));
      const message = `Cannot run: the thread of rank ${thread} is gone; start a new pool`;
      this.ended = new MpiError("RANK_FAILED", message, { rank: thread, cause: this.failure });
    }
    this.#changed();
  }

  #fail(error: MpiError): void {
    if (this.failure) return;
    this.failure = error;
    if (this.#backend.abort) this.trace?.close();
    this.#backend.abort?.(error);
    this.#tellAll({ type: "halt" });
  }

  /** Stops the present call from outside, unless a rank has stopped it and is about to say why. */
  stop(error: MpiError): void {
    const { code, message, rank } = error;
    if (this.#control.stop({ code, message, rank })) this.#fail(error);
    this.#changed();
  }

  #tellAll(order: Order): void {
    for (const worker of this.#workers) worker.postMessage(order);
  }

  #changed(): void {
    for (const watcher of this.#watchers) if (watcher()) this.#watchers.delete(watcher);
    // Only a caller who waits keeps the process alive: never an idle pool, or a rank that runs on.
    if (this.#watchers.size === 0) { for (const worker of this.#workers) worker.unref(); }
  }

  /** Waits until `ready`, or for at most `limit` ms. */
  #until(ready: () => boolean, limit = Infinity): Promise<void> | undefined {
    if (ready()) return;
    for (const worker of this.#workers) worker.ref();
    return new Promise((resolve) => {
      let late = false;
      const timer = limit === Infinity ? undefined : setTimeout(() => {
        late = true;
        this.#changed();
      }, limit);
      this.#watchers.add(() => {
        if (!late && !ready()) return false;
        clearTimeout(timer);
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
  begin(action: string, name: string, args: readonly unknown[], last: boolean): void {
    this.#results = new Array(this.setup.threads).fill(undefined);
    this.#counts.returned = 0;
    try {
      this.#tellAll({ type: "run", name, args: seal(args), reset: this.#wiped, last });
    } catch (cause) {
      throw uncloneableArgs(action, cause);
    }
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

  async #close(): Promise<void> {
    this.#unlisten();
    for (const port of this.#mailPorts) port.close();
    this.ended ??= new MpiError("FREED", "Cannot run: the pool is closed; start a new one");
    const failed = this.failure !== undefined;
    this.#control.stop({ code: "ABORTED", message: "It has ended" });
    this.#tellAll({ type: "close", failed });
    const grace = !failed ? CLOSE_GRACE : this.#allHalted() ? FAILURE_GRACE : 0;
    await this.#until(() => this.#counts.exited === this.setup.threads, grace);
    this.trace?.close();
  }
}

export function uncloneableArgs(action: string, cause: unknown): TypeError {
  return new TypeError(
    `Cannot ${action}: args cannot be copied to the ranks (${
      (cause as Error).message
    }); pass values that structuredClone can copy`,
    { cause },
  );
}
