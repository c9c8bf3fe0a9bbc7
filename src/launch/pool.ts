import { MpiError } from "../core/errors.ts";
import type { RankArgs, RankFunction, RankResult } from "./launch.ts";
import { abortedBy } from "./launch_errors.ts";
import { checkOptionKeys, checkSignal, type LaunchOptions, packArgs } from "./options.ts";
import { POOL_OPTIONS } from "./options.ts";
import type { Parcel } from "../comm/parcel.ts";
import { Supervisor } from "./supervisor.ts";

const RUN_OPTIONS = ["signal"];

/**
 * Ranks that stay up, with their module state, between calls. `M` is the module's type. An idle
 * pool does not keep the process alive.
 *
 * @example Two calls on the same ranks
 * ```ts
 * import { type Communicator, Pool } from "../../mod.ts";
 *
 * let calls = 0;
 * export function count(comm: Communicator) {
 *   return comm.allreduce(++calls, "sum");
 * }
 *
 * if (import.meta.main) {
 *   await using pool = await Pool.start(import.meta.url, { ranks: 2 });
 *   console.log(await pool.run("count"), await pool.run("count"));
 * }
 * ```
 */
export class Pool<M = Record<string, RankFunction>> implements AsyncDisposable {
  /** The number of ranks. */
  readonly size: number;
  readonly #job: Supervisor;
  /** Settles when the latest call has; undefined while the pool is idle. */
  #latest: Promise<void> | undefined;
  #closed = false;

  private constructor(job: Supervisor) {
    this.size = job.size;
    this.#job = job;
  }

  /** Starts the ranks, and resolves once each has loaded the module. */
  static async start<M = Record<string, RankFunction>>(
    module: string | URL,
    options: LaunchOptions = {},
  ): Promise<Pool<M>> {
    checkOptionKeys("start a pool", options, POOL_OPTIONS);
    const job = await Supervisor.start(module, options, true);
    try {
      await job.loaded();
    } catch (error) {
      await job.close();
      throw error;
    }
    return new Pool(job);
  }

  /**
   * Calls one exported function on every rank. Calls run in the order made. After one fails, the
   * pool is usable again, with its module state, once every rank's call has ended.
   */
  async run<K extends keyof M & string>(
    name: K,
    args?: RankArgs<M[K]>,
    options: { signal?: AbortSignal } = {},
  ): Promise<RankResult<M[K]>[]> {
    checkOptionKeys("run", options, RUN_OPTIONS);
    checkSignal("run", options.signal);
    if (this.#closed) {
      throw new MpiError("FREED", "Cannot run: the pool is closed; start a new one");
    }
    this.#job.checkExport("run", name);
    const { signal } = options, earlier = this.#latest;
    const parcel = packArgs("run", args);
    // A call that has to wait sees its arguments as they are now.
    if (earlier || this.#job.failure) parcel.detach();

    const call = earlier
      ? earlier.then(() => this.#call(name, parcel, signal))
      : this.#call(name, parcel, signal);
    const settle = () => void (this.#latest === settled && (this.#latest = undefined));
    const settled: Promise<void> = this.#latest = call.then(settle, settle);
    if (earlier && signal) await firstOf(earlier, signal);
    return await call as RankResult<M[K]>[];
  }

  async #call(name: string, args: Parcel, signal?: AbortSignal): Promise<unknown[]> {
    const job = this.#job;
    if (signal?.aborted) throw abortedBy(signal);
    if (job.ended) throw job.ended;
    // A rank can also fail between calls, in a timer. The next call is the first chance to say so.
    if (job.failure && job.failure !== job.reported) throw job.reported = job.failure;
    if (job.failure) await job.recover(signal);
    const onAbort = () => job.stop(abortedBy(signal!));
    job.begin(name, args, false);
    signal?.addEventListener("abort", onAbort);
    try {
      return await job.results();
    } catch (error) {
      job.trace?.write();
      throw job.reported = error;
    } finally {
      signal?.removeEventListener("abort", onAbort);
    }
  }

  /**
   * Lets the calls already made finish, and the ranks' own writes, then ends the ranks.
   *
   * @throws {MpiError} If a rank has failed since the last call.
   */
  async close(): Promise<void> {
    this.#closed = true;
    await this.#latest;
    const job = this.#job;
    await job.close();
    if (job.failure && job.failure !== job.reported) throw job.reported = job.failure;
  }

  /** Calls `close`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/** Waits for `turn`, but rejects as soon as the signal fires. */
function firstOf(turn: Promise<void>, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const onAbort = () => reject(abortedBy(signal));
    if (signal.aborted) return onAbort();
    signal.addEventListener("abort", onAbort);
    turn.then(resolve).then(() => signal.removeEventListener("abort", onAbort));
  });
}
