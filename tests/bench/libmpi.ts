// `deno task bench:mpi [--rounds N] [--filter REGEX] [--library openmpi|mpich]`: the mpi back end
// beside C and mpi4py, on the same library. It exits with 1 if a target is missed.
import { parseArgs } from "node:util";
import { MPI_INSTALLS, type MpiInstall } from "../support/mpi_installs.ts";
import { denoRunArgs, repoPath, run, succeeded } from "../support/subprocess.ts";
import { cellLabel, formatFigure } from "./comparisons.ts";
import { GRID } from "./sections.ts";
import { median } from "./statistics.ts";
import { markdownTable } from "./tables.ts";

const RANKS = 2;
const BATCH_MS = "6";
/** From this size on the target is a ratio. Below it, it is a difference. */
const LARGE_BYTES = 65536;
const MOST_RATIO = 1.05;
const MOST_EXTRA_MICROSECONDS = 0.3;

const program = (name: string) => repoPath(`tests/bench/programs/${name}`);

/** Microseconds per call for each cell. A ping-pong counts one way, as MPI benchmarks do. */
async function timeCells(mpi: MpiInstall, command: string[], cells: string[]): Promise<number[]> {
  const [mpiexec, ...flags] = mpi.mpiexec(RANKS, { bind: true });
  const args = [...flags, ...command, "warm", BATCH_MS, ...cells];
  const { stdout } = succeeded(await run(mpiexec, args, { env: { OPENBLAS_NUM_THREADS: "1" } }));
  const times = new Map(stdout.split("\n").map((line) => line.split(" ") as [string, string]));
  return cells.map((cell) => Number(times.get(cell)) / (cell.startsWith("pingpong") ? 2 : 1));
}

/** Prints one library's table, and returns how many cells miss their target. */
async function compare(mpi: MpiInstall, cells: string[], rounds: number): Promise<number> {
  const commands = [
    [await mpi.compile(program("grid.c"))],
    [Deno.execPath(), ...denoRunArgs(program("grid.ts"), [String(RANKS)])],
    [mpi.bin("python"), program("grid.py")],
  ];
  const samples = commands.map((): number[][] => []);
  for (let round = 0; round < rounds; round++) {
    for (let turn = 0; turn < commands.length; turn++) {
      const which = (round + turn) % commands.length;
      samples[which]!.push(await timeCells(mpi, commands[which]!, cells));
    }
  }
  const rows = cells.map((cell, i) => {
    const [c = 0, ours = 0, python = 0] = samples.map((runs) => median(runs.map((r) => r[i]!)));
    const isLarge = Number(cell.split(":")[1]) >= LARGE_BYTES;
    const met = isLarge
      ? ours / c <= MOST_RATIO
      : ours - c <= MOST_EXTRA_MICROSECONDS && ours < python;
    const extra = `${ours < c ? "" : "+"}${(ours - c).toFixed(2)} µs`;
    const against = isLarge ? `${(ours / c).toFixed(2)} ×` : extra;
    return [
      cellLabel(cell),
      ...[c, ours, python].map(formatFigure),
      against,
      met ? "met" : "missed",
    ];
  });
  const heading = ["Call", "C", "mpi4deno", "mpi4py", "Against C", "Target"];
  console.log(`\n${mpi.name} ${await mpi.version()}, µs, median of ${rounds} rounds\n`);
  console.log(markdownTable(heading, rows));
  return rows.filter((row) => row.includes("missed")).length;
}

const { values } = parseArgs({
  args: Deno.args,
  options: {
    rounds: { type: "string", default: "7" },
    filter: { type: "string", default: "" },
    library: { type: "string" },
  },
});
const cells = GRID.filter((cell) => RegExp(values.filter).test(cell));
const chosen = MPI_INSTALLS.filter(({ id }) => id === (values.library ?? id));
for (const { missing } of chosen) if (missing) console.log(`Left out: ${missing}`);
const installed = chosen.filter(({ missing }) => !missing), rounds = Number(values.rounds);
if (cells.length * installed.length === 0 || !Number.isInteger(rounds) || rounds < 1) {
  console.error("Cannot run the benchmark: it needs a library, a cell and at least one round");
  Deno.exit(2);
}
let missed = 0;
for (const mpi of installed) missed += await compare(mpi, cells, rounds);
console.log(`\n${missed} of ${cells.length * installed.length} cells miss their target`);
Deno.exit(missed > 0 ? 1 : 0);
