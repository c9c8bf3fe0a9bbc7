// Runs one series once.
import { MPI_INSTALLS, type MpiInstall } from "../support/mpi_installs.ts";
import { denoRunArgs, repoPath, run, succeeded } from "../support/subprocess.ts";
import { type Contestant, partsOf, type Series, type Workload } from "./sections.ts";
import { median } from "./statistics.ts";

const BATCH_MS = 6;
/** Long enough to span several of the scheduler's time slices, or one of V8's compilations. */
const LONG_BATCH_MS = 15;
const CROWDED_RANKS = 8;
const CROWDED_CORES = 2;
const DEADLINE_MS = 600_000;
const STARTS_PER_ROUND = 3;
const SMALLEST_PYTHON_JOB = "from mpi4py import MPI; assert MPI.COMM_WORLD.allreduce(1) == 2";

const programPath = (name: string) => repoPath(`tests/bench/programs/${name}`);
const compiled = new Map<MpiInstall, Promise<string>>();

/** The library that a contestant runs on, if any. */
export function mpiOf(contestant: Contestant): MpiInstall | undefined {
  return MPI_INSTALLS.find(({ id }) => contestant.endsWith(id));
}

/** A prefix that confines a command to the first cores of those that this process may use. */
function onFewCores(): string[] {
  if (navigator.hardwareConcurrency <= CROWDED_CORES) return [];
  const allowed = /^Cpus_allowed_list:\s*(.*)/m.exec(
    Deno.readTextFileSync("/proc/self/status"),
  )![1]!;
  const cores = allowed.split(",").flatMap((range) => {
    const [first = 0, last = first] = range.split("-").map(Number);
    return Array.from({ length: last - first + 1 }, (_, i) => first + i);
  });
  return ["taskset", "--cpu-list", cores.slice(0, CROWDED_CORES).join()];
}

async function commandLine(
  contestant: Contestant,
  workload: Workload,
  cells: readonly string[],
): Promise<string[]> {
  const crowded = workload === "crowded";
  const ranks = crowded ? CROWDED_RANKS : 2;
  const batchMs = String(crowded || workload === "types" ? LONG_BATCH_MS : BATCH_MS);
  const gridArgs = [workload === "rewritten" ? workload : "warm", batchMs, ...cells];

  const mpi = mpiOf(contestant);
  if (mpi) {
    const mpiexec = mpi.mpiexec(ranks, { bind: true, cores: crowded ? CROWDED_CORES : undefined });
    if (workload === "startup") return [...mpiexec, mpi.bin("python"), "-c", SMALLEST_PYTHON_JOB];
    if (contestant.startsWith("mpi4py")) {
      return [...mpiexec, mpi.bin("python"), programPath("grid.py"), ...gridArgs];
    }
    if (!compiled.has(mpi)) compiled.set(mpi, mpi.compile(programPath("grid.c")));
    return [...mpiexec, await compiled.get(mpi)!, ...gridArgs];
  }

  const flags = contestant === "mpi4deno-no-ffi" ? ["--allow-read", "--allow-sys"] : ["-A"];
  const deno = (program: string, ...args: string[]) => [
    Deno.execPath(),
    ...denoRunArgs(programPath(program), args, flags),
  ];
  if (contestant === "postMessage") return deno("post_message.ts", batchMs, ...cells);
  if (contestant === "empty-workers") return deno("empty_workers.ts");
  switch (workload) {
    case "warm":
    case "rewritten":
    case "crowded":
    case "types":
      return deno("grid.ts", String(ranks), ...gridArgs);
    case "startup":
      return deno("smallest_job.ts");
    case "pool":
      return deno("pool.ts", batchMs);
    default:
      return deno("resources.ts", workload);
  }
}

/** Returns a figure for each cell. Throws if the program fails, as it does on a wrong result. */
export async function runSeries(
  series: Series,
  cells: readonly string[],
): Promise<Record<string, number>> {
  const [contestant, workload] = partsOf(series);
  const [program, ...args] = [
    ...workload === "crowded" ? onFewCores() : [],
    ...await commandLine(contestant, workload, cells),
  ];
  // Threads that numpy starts, and never needs, would compete with the ranks.
  const runOnce = async () =>
    succeeded(
      await run(program!, args, { env: { OPENBLAS_NUM_THREADS: "1" }, deadlineMs: DEADLINE_MS }),
    );

  if (workload === "startup") {
    const times: number[] = [];
    while (times.length < STARTS_PER_ROUND) times.push((await runOnce()).elapsedMs * 1e3);
    return { job: median(times) };
  }
  const { stdout } = await runOnce();
  const printed = new Map(stdout.split("\n").map((line) => line.split(" ") as [string, string]));
  return Object.fromEntries(cells.map((cell) => {
    const figure = Number(printed.get(cell));
    if (!Number.isFinite(figure)) throw new Error(`${series} gave no ${cell}:\n${stdout}`);
    return [cell, figure];
  }));
}
