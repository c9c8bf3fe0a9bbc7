// Runs one series once.
import { MPI_INSTALLS, type MpiInstall } from "../support/mpi_installs.ts";
import { denoRunArgs, repoPath, run, succeeded } from "../support/subprocess.ts";
import { PISCINA, piscinaMissing } from "./piscina.ts";
import { onRelease, releaseMissing } from "./release.ts";
import { type Contestant, partsOf, type Series, type Workload } from "./sections.ts";
import { median } from "./statistics.ts";
import { checkAnswer, problemOf } from "./whole_programs.ts";

const BATCH_MS = 6;
/** Long enough to span several of the scheduler's time slices, or one of V8's compilations. */
const LONG_BATCH_MS = 15;
/** Ranks and batches, where they are not two and BATCH_MS. */
const SHAPES: Partial<Record<Workload, { ranks: number; batchMs: number }>> = {
  "types": { ranks: 2, batchMs: LONG_BATCH_MS },
  "crowded": { ranks: 8, batchMs: LONG_BATCH_MS },
  "many-ranks": { ranks: 32, batchMs: 2 * LONG_BATCH_MS },
  "busy": { ranks: 2, batchMs: 130 },
};
const CROWDED_CORES = 2;
const DEADLINE_MS = 600_000;
const STARTS_PER_ROUND = 7;
const SMALLEST_PYTHON_JOB = "from mpi4py import MPI; assert MPI.COMM_WORLD.allreduce(1) == 2";

const programPath = (name: string) => repoPath(`tests/bench/programs/${name}`);
const compiled = new Map<string, Promise<string>>();

const shapeOf = (workload: Workload) => SHAPES[workload] ?? { ranks: 2, batchMs: BATCH_MS };
const isCrowded = (workload: Workload) => shapeOf(workload).ranks > CROWDED_CORES;

/** The library that a contestant runs on, if any. */
function mpiOf(contestant: Contestant): MpiInstall | undefined {
  return MPI_INSTALLS.find(({ id }) => contestant.endsWith(id));
}

/** Why a contestant cannot run, or undefined if it can. */
export async function absenceOf(contestant: Contestant): Promise<string | undefined> {
  if (contestant === "piscina") return piscinaMissing();
  return contestant === "release" ? await releaseMissing() : mpiOf(contestant)?.missing;
}

function compileOnce(mpi: MpiInstall, name: string, optimization?: string[]): Promise<string> {
  const key = `${mpi.id} ${name}`;
  if (!compiled.has(key)) compiled.set(key, mpi.compile(programPath(name), optimization));
  return compiled.get(key)!;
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

async function wholeProgramLine(contestant: Contestant, cell: string): Promise<string[]> {
  const { program, size, steps, ranks } = problemOf(cell);
  const args = [size, steps].map(String);
  const mpi = mpiOf(contestant);
  if (mpi) {
    const executable = await compileOnce(mpi, `whole/${program}.c`, ["-O2"]);
    return [...mpi.mpiexec(ranks, { bind: true }), executable, ...args];
  }
  const file = `${program}.ts`;
  const script = contestant === "release" ? await onRelease(file) : programPath(`whole/${file}`);
  return [Deno.execPath(), ...denoRunArgs(script, [String(ranks), ...args])];
}

function recordsLine(contestant: Contestant, cell: string): string[] {
  const mpi = mpiOf(contestant);
  if (!mpi) return [Deno.execPath(), ...denoRunArgs(programPath("records.ts"), [cell])];
  return [...mpi.mpiexec(2, { bind: true }), mpi.bin("python"), programPath("records.py"), cell];
}

async function commandLine(
  contestant: Contestant,
  workload: Workload,
  cells: readonly string[],
  batchMs: string,
): Promise<string[]> {
  if (workload === "programs") return wholeProgramLine(contestant, cells[0]!);
  if (contestant === "piscina") {
    return ["node", programPath("tasks/piscina.mjs"), PISCINA, batchMs, ...cells];
  }
  if (workload === "records") return recordsLine(contestant, cells[0]!);
  if (workload === "shared-table") {
    const script = denoRunArgs(programPath("shared_table.ts"), []);
    return [...mpiOf(contestant)?.mpiexec(8) ?? [], Deno.execPath(), ...script];
  }
  const { ranks } = shapeOf(workload);
  const isCalls = ["calls", "cold", "many-ranks"].includes(workload);
  const timer = isCalls ? "calls" : ["regions", "windows"].includes(workload) ? workload : "grid";
  const mode = workload === "rewritten" || workload === "cold" ? workload : "warm";
  const timerArgs = [contestant === "by-hand" ? contestant : mode, batchMs, ...cells];

  const mpi = mpiOf(contestant);
  if (mpi) {
    const cores = isCrowded(workload) ? CROWDED_CORES : undefined;
    const mpiexec = mpi.mpiexec(ranks, { bind: true, cores });
    if (workload === "startup") return [...mpiexec, mpi.bin("python"), "-c", SMALLEST_PYTHON_JOB];
    if (contestant.startsWith("mpi4py")) {
      return [...mpiexec, mpi.bin("python"), programPath("grid.py"), ...timerArgs];
    }
    return [...mpiexec, await compileOnce(mpi, `${timer}.c`), ...timerArgs];
  }

  const flags = contestant === "mpi4deno-no-ffi" ? ["--allow-read", "--allow-sys"] : ["-A"];
  if (workload === "growth") flags.push("--v8-flags=--expose-gc");
  if (workload === "busy" && contestant === "mpi4deno-no-ffi") flags.push("--allow-run=sh");
  const deno = (program: string, ...args: string[]) => [
    Deno.execPath(),
    ...denoRunArgs(programPath(program), args, flags),
  ];
  if (contestant === "postMessage") return deno("post_message.ts", batchMs, ...cells);
  switch (workload) {
    case "startup": {
      const program = contestant === "empty-workers" ? "empty_workers.ts" : "smallest_job.ts";
      return deno(program, cells[0]!.split(":")[1]!);
    }
    case "pool":
      return deno("pool.ts", batchMs);
    case "tasks":
      return deno("tasks/ours.ts", batchMs, ...cells);
    case "task-checks":
      return deno("tasks/checks.ts", ...cells);
    case "growth":
      return deno("growth.ts", String(Number(batchMs) / BATCH_MS), ...cells);
    case "busy":
      return deno("busy.ts", batchMs, ...cells);
    case "matching":
    case "idle":
    case "flat":
    case "gibibyte":
    case "gibibyte-region":
      return deno("resources.ts", workload);
    default:
      return deno(`${timer}.ts`, String(ranks), ...timerArgs);
  }
}

/** Runs one process, and returns a figure for each cell. Throws on a failure or a wrong result. */
export async function runSeries(
  series: Series,
  cells: readonly string[],
  batchMs = shapeOf(partsOf(series)[1]).batchMs,
): Promise<Record<string, number>> {
  const [contestant, workload] = partsOf(series);
  const [program, ...args] = [
    ...isCrowded(workload) ? onFewCores() : [],
    ...await commandLine(contestant, workload, cells, String(batchMs)),
  ];
  const env = {
    // Threads that numpy starts, and never needs, would compete with the ranks.
    OPENBLAS_NUM_THREADS: "1",
    MPI4DENO_CHECK: contestant === "mpi4deno-checked" ? "1" : "0",
  };
  const runOnce = async () =>
    succeeded(await run(program!, args, { env, deadlineMs: DEADLINE_MS }));

  if (workload === "startup") {
    const times: number[] = [];
    while (times.length < STARTS_PER_ROUND) times.push((await runOnce()).elapsedMs * 1e3);
    return { [cells[0]!]: median(times) };
  }
  const { stdout } = await runOnce();
  const printed = new Map(stdout.split("\n").map((line) => line.split(" ") as [string, string]));
  const figureOf = (name: string) => {
    const figure = Number(printed.get(name));
    if (!Number.isFinite(figure)) throw new Error(`${series} gave no ${name}:\n${stdout}`);
    return figure;
  };
  if (workload !== "programs") return Object.fromEntries(cells.map((c) => [c, figureOf(c)]));
  checkAnswer(cells[0]!, figureOf("answer"));
  return { [cells[0]!]: figureOf("microseconds") };
}
