import type { Parcel } from "../comm/parcel.ts";
import { checkInteger, describe } from "../core/errors.ts";
import { checkCallback, checkOptionKeys, checkSignal, checkTimeout } from "../core/options.ts";
import type { Dispatcher } from "../tasks/dispatcher.ts";
import type { Items, MapOptions, PoolStats, TaskArgs, TaskOptions } from "../tasks/options.ts";
import type { RankArgs, RankFunction, RankResult } from "./launch.ts";
import { abortedBy } from "./launch_errors.ts";
import { type LaunchOptions, packArgs, POOL_OPTIONS, type PoolOptions } from "./options.ts";
import { Supervisor } from "./supervisor.ts";

const RUN_OPTIONS = ["signal", "timeout", "onReport"];

/**
 * Ranks that stay up, with their module state, between calls. They serve tasks, each on one free
 * rank, and runs, on all ranks at once. `M` is the module's type. An idle pool does not keep the
 * process alive.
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
  readonly #calls: Dispatcher;
  readonly #onReport: LaunchOptions["onReport"];

  private constructor(job: Supervisor, calls: Dispatcher) {
    this.size = job.size;
    this.#job = job;
    this.#calls = calls;
    this.#onReport = job.onReport;
  }

  /** Starts the ranks, and resolves once each has loaded the module. */
  static async start<M = Record<string, RankFunction>>(
    module: string | URL,
    options: PoolOptions = {},
  ): Promise<Pool<M>> {
    const action = "start a pool";
    checkOptionKeys(action, options, POOL_OPTIONS);
    const { maxQueue = Infinity, restart = false } = options;
    if (maxQueue !== Infinity) checkInteger(action, "maxQueue", maxQueue, 0);
    if (typeof restart !== "boolean") {
      throw new TypeError(`Cannot ${action}: restart is ${describe(restart)}; pass true or false`);
    }
    const job = await Supervisor.start(module, options, true);
    try {
      const [tasks] = await Promise.all([import("../tasks/dispatcher.ts"), job.loaded()]);
      const servingRanks = job.setup.backend === "threads" ? job.size : 0;
      return new Pool(job, new tasks.Dispatcher(job, servingRanks, maxQueue));
    } catch (error) {
      await job.close();
      throw error;
    }
  }

  /**
   * Calls an exported function, with no communicator, on whichever rank is free. Arguments and the
   * result are copies, except for a SharedArrayBuffer and what `transfer` hands over.
   *
   * @throws {MpiError} TASK_FAILED if it throws, with the original as `cause`; RANK_FAILED if its
   * rank is lost; or TIMEOUT, ABORTED or QUEUE_FULL. The pool goes on.
   *
   * @example
   * ```ts
   * import { Pool } from "../../mod.ts";
   *
   * export const add = (a: number, b: number) => a + b;
   *
   * if (import.meta.main) {
   *   await using pool = await Pool.start<{ add: typeof add }>(import.meta.url, { ranks: 2 });
   *   console.log(await pool.submit("add", [1, 2], { timeout: 5000 }));
   * }
   * ```
   */
  submit<K extends keyof M & string>(
    name: K,
    args: TaskArgs<M[K]>,
    options?: TaskOptions & { transfer?: readonly Transferable[] },
  ): Promise<RankResult<M[K]>> {
    return this.#calls.submit(name, args, options) as Promise<RankResult<M[K]>>;
  }

  /**
   * One task per item, with the results in the items' order. Each item is copied when it is read,
   * shortly before its task starts. The first failure rejects it, with the item's `index`, and no
   * more items start.
   *
   * @example
   * ```ts
   * import { Pool } from "../../mod.ts";
   *
   * export const square = (n: number) => n * n;
   *
   * if (import.meta.main) {
   *   await using pool = await Pool.start<{ square: typeof square }>(import.meta.url, { ranks: 2 });
   *   console.log(await pool.map("square", [1, 2, 3]));
   * }
   * ```
   */
  map<K extends keyof M & string>(
    name: K,
    items: Items<TaskArgs<M[K]>[0]>,
    options?: MapOptions,
  ): Promise<RankResult<M[K]>[]> {
    return this.#calls.map(name, items, options) as Promise<RankResult<M[K]>[]>;
  }

  /**
   * `map` as a stream. It reads only a bounded way ahead, so the input may be endless, and leaving
   * the loop stops it. With `ordered: false`, results come as they are ready.
   *
   * @example The first square above a million
   * ```ts
   * import { Pool } from "../../mod.ts";
   *
   * export const square = (n: number) => n * n;
   *
   * function* naturals() {
   *   for (let n = 1;; n++) yield n;
   * }
   *
   * if (import.meta.main) {
   *   await using pool = await Pool.start<{ square: typeof square }>(import.meta.url, { ranks: 2 });
   *   for await (const result of pool.stream("square", naturals())) {
   *     if (result <= 1e6) continue;
   *     console.log(result);
   *     break;
   *   }
   * }
   * ```
   */
  stream<K extends keyof M & string>(
    name: K,
    items: Items<TaskArgs<M[K]>[0]>,
    options?: MapOptions & { ordered?: boolean },
  ): AsyncIterable<RankResult<M[K]>> {
    return this.#calls.stream(name, items, options) as AsyncIterable<RankResult<M[K]>>;
  }

  /**
   * How many tasks are waiting, running and done.
   *
   * @example
   * ```ts
   * import { Pool } from "../../mod.ts";
   *
   * export const square = (n: number) => n * n;
   *
   * if (import.meta.main) {
   *   await using pool = await Pool.start<{ square: typeof square }>(import.meta.url, { ranks: 2 });
   *   await pool.map("square", [1, 2, 3]);
   *   console.log(pool.stats().completed);
   * }
   * ```
   */
  stats(): PoolStats {
    return this.#calls.stats();
  }

  /**
   * Calls one exported function on every rank, once the calls and tasks before it have ended. Here
   * `timeout` limits the whole call. After one fails, the pool is usable again, with its module
   * state, once every rank's call has ended.
   */
  async run<K extends keyof M & string>(
    name: K,
    args?: RankArgs<M[K]>,
    options: Pick<LaunchOptions, "signal" | "timeout" | "onReport"> = {},
  ): Promise<RankResult<M[K]>[]> {
    checkOptionKeys("run", options, RUN_OPTIONS);
    const { signal, timeout = Infinity, onReport = this.#onReport } = options, calls = this.#calls;
    checkSignal("run", signal);
    checkTimeout("run", timeout);
    checkCallback("run", "onReport", onReport);
    calls.checkOpen("run");
    this.#job.checkExport("run", name);
    const parcel = packArgs("run", args);
    if (signal?.aborted) throw abortedBy(signal);
    calls.checkRoom("run", true);
    // A call that has to wait sees its arguments as they are now.
    if (!calls.isIdle || this.#job.isStopped) parcel.detach();
    const call = () => this.#call(name, parcel, signal, timeout, onReport);
    return await calls.alone(call, signal) as RankResult<M[K]>[];
  }

  async #call(
    name: string,
    args: Parcel,
    signal: AbortSignal | undefined,
    timeout: number,
    onReport: LaunchOptions["onReport"],
  ): Promise<unknown[]> {
    const job = this.#job;
    if (signal?.aborted) throw abortedBy(signal);
    if (job.ended) throw job.ended;
    // A rank can also fail between calls, in a timer. The next call is the first chance to say so.
    job.throwUnreported();
    if (job.isStopped) await job.recover(signal);
    const onAbort = () => job.stop(abortedBy(signal!));
    job.begin(name, args, false);
    job.onReport = onReport;
    signal?.addEventListener("abort", onAbort);
    const cancelLimit = timeout < Infinity ? job.limitCall(name, timeout) : undefined;
    try {
      return await job.results();
    } catch (error) {
      job.trace?.write();
      throw job.reported = error;
    } finally {
      cancelLimit?.();
      signal?.removeEventListener("abort", onAbort);
      job.onReport = this.#onReport;
    }
  }

  /**
   * Lets the calls and tasks already made finish, and the ranks' own writes, then ends the ranks.
   * It never waits for a rank that is lost.
   *
   * @throws {MpiError} If a rank has failed since the last call.
   */
  async close(): Promise<void> {
    await this.#calls.drain();
    await this.#job.close();
    this.#job.throwUnreported();
  }

  /** Calls `close`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
