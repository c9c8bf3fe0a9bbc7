// Starting threads. Making a worker blocks its maker for all of its boot, about 35 ms, so a large
// job first makes a few threads that only make others, and tell how those end.

import { SHARE_ENV, Worker, type WorkerOptions } from "node:worker_threads";
import { inlineModule } from "../core/inline_module.ts";
import type { RankSetup } from "./protocol.ts";

/** A thread to start. `onExit` is given an error that it did not catch, if there was one. */
export interface Newcomer {
  readonly setup: RankSetup;
  onExit(crash: unknown): void;
}

/** What keeps the process alive for a thread: its own worker, or the one that made it. */
export type Keeper = Pick<Worker, "ref" | "unref">;

interface Recipe {
  readonly entry: string;
  readonly options: WorkerOptions;
}

/**
 * This kind of worker can be unreferenced, but takes a remote entry only through a data URL. The
 * import is hidden from `deno test`, which would spend seconds type-checking it for each rank.
 */
function recipeFor({ setup }: Newcomer): Recipe {
  return {
    entry: inlineModule(`import(String(${JSON.stringify(setup.entry)}));`),
    options: {
      workerData: { mpi4deno: setup },
      transferList: setup.mail ? [setup.port, setup.mail] : [setup.port],
      argv: [...setup.programArgs],
    },
  };
}

function start({ entry, options }: Recipe, onExit: Newcomer["onExit"]): Worker {
  let crash: unknown;
  // Without SHARE_ENV, Deno copies the environment, and prompts for permission to read it.
  return new Worker(new URL(entry), { ...options, env: SHARE_ENV })
    .on("error", (error) => crash = error).on("exit", () => onExit(crash));
}

const SPAWNER = `import { parentPort, SHARE_ENV, Worker, workerData } from "node:worker_threads";
  workerData.forEach(({ entry, options }, index) => {
    let crash;
    new Worker(new URL(entry), { ...options, env: SHARE_ENV })
      .on("error", (error) => crash = error).on("exit", () => parentPort.postMessage([index, crash]));
  });`;

function startThroughSpawner(newcomers: readonly Newcomer[]): Keeper {
  const recipes = newcomers.map(recipeFor), running = new Map(newcomers.entries());
  const options = {
    workerData: recipes,
    transferList: recipes.flatMap((r) => r.options.transferList!),
  };
  const end = (index: number, crash: unknown) => {
    const newcomer = running.get(index);
    running.delete(index);
    newcomer?.onExit(crash);
  };
  return start({ entry: inlineModule(SPAWNER), options }, (crash) => {
    for (const index of running.keys()) end(index, crash);
  }).on("message", ([index, crash]) => end(index, crash));
}

/** A worker's own workers first wait 0.5 s for a debugger. The launcher makes this many meanwhile. */
const HEAD_START = 16;

/** How many threads a job needs beside its ranks', to start them soonest. */
export function spawnersFor(threads: number, cores: number): number {
  const rest = threads - HEAD_START;
  return rest < 8 ? 0 : Math.min(cores - 1, Math.floor(Math.sqrt(rest)));
}

/** Returns each thread's keeper. */
export function startThreads(newcomers: readonly Newcomer[], spawners: number): Keeper[] {
  const makerOf = (index: number) => index < HEAD_START ? spawners : index % (spawners + 1);
  const keepers = Array.from(
    { length: spawners },
    (_, maker) => startThroughSpawner(newcomers.filter((_, index) => makerOf(index) === maker)),
  );
  return newcomers.map((newcomer, index) =>
    keepers[makerOf(index)] ?? start(recipeFor(newcomer), newcomer.onExit)
  );
}
