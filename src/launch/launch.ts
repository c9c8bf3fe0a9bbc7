import type { Communicator } from "../comm/communicator.ts";
import { checkOptionKeys } from "../core/options.ts";
import { LAUNCH_OPTIONS, type LaunchOptions, packArgs } from "./options.ts";
import { Supervisor } from "./supervisor.ts";

/** What every rank runs. It may be async. */
// deno-lint-ignore no-explicit-any -- only `any` lets every parameter list satisfy this type
export type RankFunction = (comm: Communicator, ...args: any[]) => unknown;
/** The parameters of a rank function after `comm`. */
export type RankArgs<F> = F extends (comm: Communicator, ...args: infer A) => unknown ? A : never;
/** What a rank function returns or resolves to. */
export type RankResult<F> = F extends (...args: never[]) => infer R ? Awaited<R> : never;

/**
 * Runs a module's default export, of type `F`, once on every rank. Arguments and results are
 * copies, except for a SharedArrayBuffer of your own.
 *
 * @param module A URL, usually `import.meta.url`, or a path from the working directory.
 * @returns The results of the ranks in this process, in rank order: all of them on threads, and
 * one under mpiexec.
 * @throws {MpiError} If a rank fails, with that `rank` and its error as `cause`.
 *
 * @example Four ranks add up their shares
 * ```ts
 * import { type Communicator, launch } from "../../mod.ts";
 *
 * export default function main(comm: Communicator, scale: number) {
 *   return comm.allreduce(scale * comm.rank, "sum");
 * }
 *
 * if (import.meta.main) {
 *   console.log(await launch<typeof main>(import.meta.url, { ranks: 4, args: [10] }));
 * }
 * ```
 */
export async function launch<F extends RankFunction = RankFunction>(
  module: string | URL,
  options: LaunchOptions & { args?: RankArgs<F> } = {},
): Promise<RankResult<F>[]> {
  checkOptionKeys("launch", options, LAUNCH_OPTIONS);
  const args = packArgs("launch", options.args).detach();
  const job = await Supervisor.start(module, options);
  let results: unknown[];
  try {
    // Ranks fetch modules over each other's connections, which one that blocks does not serve.
    await job.loaded();
    job.checkExport("launch", "default");
    job.begin("default", args, true);
    results = await job.results();
  } finally {
    await job.close();
  }
  // A write that a rank left under way can fail after its result has come.
  if (job.failure) throw job.failure;
  return results as RankResult<F>[];
}
