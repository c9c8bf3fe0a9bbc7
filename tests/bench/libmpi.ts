// `deno task bench:mpi [--rounds N] [--filter REGEX] [--library openmpi|mpich] [--write-docs]`:
// the mpi back end beside C and mpi4py, on the same library. It exits with 1 if a target is missed.
import { parseArgs } from "node:util";
import { MPI_INSTALLS, type MpiInstall } from "../support/mpi_installs.ts";
import { denoRunArgs, repoPath, run, succeeded } from "../support/subprocess.ts";
import { publish } from "./documents.ts";
import { type CellTimes, type LibmpiResults, libmpiTables, missedCells } from "./libmpi_tables.ts";
import { GRID } from "./sections.ts";
import { describeMachine, describeRounds } from "./setting.ts";
import { median } from "./statistics.ts";

const RANKS = 2;
const BATCH_MS = "6";

const program = (name: string) => repoPath(`tests/bench/programs/${name}`);

/** Microseconds per call for each cell. A ping-pong counts one way, as MPI benchmarks do. */
async function timeCells(mpi: MpiInstall, command: string[], cells: string[]): Promise<number[]> {
  const [mpiexec, ...flags] = mpi.mpiexec(RANKS, { bind: true });
  const args = [...flags, ...command, "warm", BATCH_MS, ...cells];
  const { stdout } = succeeded(await run(mpiexec, args, { env: { OPENBLAS_NUM_THREADS: "1" } }));
  const times = new Map(stdout.split("\n").map((line) => line.split(" ") as [string, string]));
  return cells.map((cell) => Number(times.get(cell)) / (cell.startsWith("pingpong") ? 2 : 1));
}

async function compare(mpi: MpiInstall, cells: string[], rounds: number): Promise<CellTimes> {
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
  return Object.fromEntries(cells.map((cell, i) => {
    const [c = 0, ours = 0, python = 0] = samples
      .map((runs) => Number(median(runs.map((times) => times[i]!)).toPrecision(4)));
    return [cell, { c, ours, python }];
  }));
}

const { values } = parseArgs({
  args: Deno.args,
  options: {
    rounds: { type: "string", default: "7" },
    filter: { type: "string", default: "" },
    library: { type: "string" },
    "write-docs": { type: "boolean" },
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
if (values["write-docs"] && (values.filter || values.library)) {
  console.error("Cannot publish a part of a run: --write-docs takes no --filter or --library");
  Deno.exit(2);
}
const results: LibmpiResults = {
  setting: `${describeRounds(rounds)} on ${await describeMachine()}.`,
  libraries: {},
};
for (const mpi of installed) results.libraries[mpi.name] = await compare(mpi, cells, rounds);
console.log(libmpiTables(results));
if (values["write-docs"]) await publish({ libmpi: results });
Deno.exit(missedCells(results) > 0 ? 1 : 0);
