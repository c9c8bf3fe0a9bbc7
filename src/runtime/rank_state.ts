import { workerData } from "node:worker_threads";
import { DEFAULT_TUNING, type Tuning } from "./tuning.ts";

/** What a worker knows before its first module runs, so that hot code can treat it as constant. */
export interface ThreadSetup {
  /** The job's shared heap. Absent outside a rank. */
  readonly memory?: WebAssembly.Memory;
  /** This thread's index among the job's threads, and their number. Under libmpi, 0 of 1. */
  readonly thread: number;
  readonly threads: number;
  /** Tells this thread from those that held its rank before. */
  readonly seat: number;
  readonly cores: number;
  /** Whether libc can be called. The launcher decides, so that all ranks agree. */
  readonly ffi: boolean;
  /** Milliseconds that one operation may wait. */
  readonly timeout: number;
  /** Milliseconds after which a wait is warned of. */
  readonly stall: number;
  /** Whether the checker watches this job. */
  readonly check: boolean;
  readonly tuning: Tuning;
  /** Shared. The launcher sets it to 1 when its signal fires and the ranks have time to stop. */
  readonly stopRequest?: Int32Array;
}

export const setup: ThreadSetup = workerData?.mpi4deno ??
  {
    thread: 0,
    threads: 1,
    seat: 0,
    cores: 1,
    ffi: false,
    timeout: Infinity,
    stall: Infinity,
    check: false,
    tuning: DEFAULT_TUNING,
  };

/** Who this thread is, and its line to the launcher. The rank's entry module fills it in. */
export const rankState = {
  /** The rank in the world, and its index among the ranks on its host. */
  rank: setup.thread,
  localRank: setup.thread,
  /** Tells the launcher the error that stopped the job, and whether all ranks share the fault. */
  report(_error: unknown, _shared: boolean): void {},
  /** Gives the launcher what `comm.report` was given. */
  tellCaller(_value: unknown): void {},
  /** Throws if the code that is running was left behind by a pool's call that failed. */
  refuseLeftover(_action: string): void {},
  /** Hands a buffer to another thread, through the launcher. */
  relay(_thread: number, _id: number, _buffer: SharedArrayBuffer): void {},
  /** Takes in the buffers that the launcher has relayed, without a turn of the event loop. */
  readMail(_take: (id: number, buffer: SharedArrayBuffer) => void): void {},
};

/** Whether this process's ranks have been asked to save their work and return. */
export function stopRequested(): boolean {
  return setup.stopRequest !== undefined && Atomics.load(setup.stopRequest, 0) !== 0;
}

const resets: (() => void)[] = [];

/** Registers how a module forgets a failed call, when its pool starts on a wiped heap. */
export function onReset(reset: () => void): void {
  resets.push(reset);
}

export function resetRank(): void {
  for (const reset of resets) reset();
}

const cleanUps: (() => void)[] = [];

/** Registers clean-up for the end of this rank's thread, when no peer uses its memory any more. */
export function onThreadEnd(cleanUp: () => void): void {
  cleanUps.push(cleanUp);
}

export function endThread(): void {
  for (const cleanUp of cleanUps.splice(0).reverse()) cleanUp();
}
