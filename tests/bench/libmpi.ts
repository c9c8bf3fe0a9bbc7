// `deno task bench:mpi [--rounds N] [--filter REGEX] [--library openmpi|mpich] [--write-docs]`:
// the mpi back end beside C and mpi4py, on the same library. It exits with 1 if a target is missed.
// The filter chooses among calls such as "bcast:16", problems such as "stencil:small", and "flood".
import { parseArgs } from "node:util";
import { MPI_INSTALLS, type MpiInstall } from "../support/mpi_installs.ts";
import { denoRunArgs, repoPath, run, succeeded, tempDir } from "../support/subprocess.ts";
import { publish } from "./documents.ts";
import {
  FLOODS,
  isLarge,
  libmpiTables,
  libmpiVerdicts,
  REPRODUCIBLE_SUM,
} from "./libmpi_tables.ts";
import type { CallTimes, LibmpiResults, LibraryResults } from "./libmpi_tables.ts";
import { WINDOW } from "./programs/call_loops.ts";
import { COLD_CALLS, OPERATIONS } from "./sections.ts";
import { describeMachine, describeRounds } from "./setting.ts";
import { median } from "./statistics.ts";
import { checkAnswer, problemOf, PROBLEMS } from "./whole_programs.ts";

const RANKS = 2;
const BATCH_MS = "4";
/** A whole program counts its best round, and takes longer than all calls together. */
const PROGRAM_ROUNDS = 2;

const CELLS = [
  // C and mpi4py have no twin of these two.
  ...COLD_CALLS.filter((cell) => !/-(awaited|timeout)/.test(cell)),
  REPRODUCIBLE_SUM,
  ...[...OPERATIONS, "reduce", "gather", "scatter", "alltoallv"]
    .flatMap((kind) => [2 ** 16, 2 ** 20].map((bytes) => `${kind}:${bytes}`)),
];

const program = (name: string) => repoPath(`tests/bench/programs/${name}`);
const deno = (
  name: string,
  ...args: string[]
) => [Deno.execPath(), ...denoRunArgs(program(name), args)];

/** Runs a job, and returns the figure that it printed after each name. */
async function figuresOf(mpi: MpiInstall, ranks: number, command: string[]) {
  const [mpiexec, ...flags] = mpi.mpiexec(ranks, { bind: true });
  const env = { OPENBLAS_NUM_THREADS: "1" };
  const { stdout } = succeeded(await run(mpiexec, [...flags, ...command], { env }));
  const printed = new Map(stdout.split("\n").map((line) => line.split(" ") as [string, string]));
  return (name: string) => Number(printed.get(name));
}

/** A ping-pong counts one way, as MPI benchmarks do, and the others count each message sent. */
const MESSAGES: Record<string, number> = { pingpong: 2, halo: 2, window: WINDOW };
const callsIn = (cell: string) => MESSAGES[cell.split(/[-:]/)[0]!] ?? 1;

async function timeCalls(mpi: MpiInstall, cells: string[], rounds: number) {
  const shared = cells.filter((cell) => cell !== REPRODUCIBLE_SUM);
  const small = shared.filter((cell) => !isLarge(cell));
  const contestants: [keyof CallTimes, command: string[], cells: string[]][] = [
    ["c", [await mpi.compile(program("calls.c")), "warm"], shared],
    ["ours", deno("calls.ts", String(RANKS), "warm"), cells],
    // Beside other ranks a call must be given its counts.
    [
      "unchecked",
      deno("calls.ts", String(RANKS), "unchecked"),
      small.filter((cell) => !cell.includes("-uncounted")),
    ],
    ["python", [mpi.bin("python"), program("calls.py"), "warm"], small],
  ];
  const samples: [cell: string, keyof CallTimes, number][] = [];
  for (let round = 0; round < rounds; round++, contestants.push(contestants.shift()!)) {
    for (const [name, command, cells] of contestants.filter(([, , cells]) => cells.length > 0)) {
      const timeOf = await figuresOf(mpi, RANKS, [...command, BATCH_MS, ...cells]);
      for (const cell of cells) samples.push([cell, name, timeOf(cell) / callsIn(cell)]);
    }
  }
  return Object.fromEntries(cells.map((cell) => {
    const byName = Map.groupBy(samples.filter(([of]) => of === cell), ([, name]) => name);
    const medians = [...byName].map((
      [name, all],
    ) => [name, Number(median(all.map(([, , time]) => time)).toPrecision(4))]);
    return [cell, Object.fromEntries(medians) as CallTimes];
  }));
}

async function timeProgram(mpi: MpiInstall, problem: string, rounds: number) {
  const { program: name, size, steps } = problemOf(problem), args = [size, steps].map(String);
  const commands = {
    c: [await mpi.compile(program(`whole/${name}.c`), ["-O2"]), ...args],
    ours: deno(`whole/${name}.ts`, String(RANKS), ...args),
  };
  const best = { c: [Infinity, Infinity], ours: [Infinity, Infinity] };
  for (let round = 0; round < Math.min(rounds, PROGRAM_ROUNDS); round++) {
    for (const who of ["c", "ours"] as const) {
      for (const ranks of [1, RANKS]) {
        const figureOf = await figuresOf(mpi, ranks, commands[who]);
        checkAnswer(problem, figureOf("answer"));
        best[who][ranks - 1] = Math.min(best[who][ranks - 1]!, figureOf("microseconds"));
      }
    }
  }
  return best;
}

async function timeFloods(mpi: MpiInstall): Promise<number[]> {
  using directory = tempDir();
  const counts = FLOODS.map(String);
  return counts.map(await figuresOf(mpi, RANKS, deno("flood.ts", directory.path, ...counts)));
}

const { values } = parseArgs({
  args: Deno.args,
  options: {
    rounds: { type: "string", default: "3" },
    filter: { type: "string", default: "" },
    library: { type: "string" },
    "write-docs": { type: "boolean" },
  },
});
const isChosen = (name: string) => RegExp(values.filter).test(name);
const cells = CELLS.filter(isChosen), problems = PROBLEMS.filter(isChosen);
const chosen = MPI_INSTALLS.filter(({ id }) => id === (values.library ?? id));
for (const { missing } of chosen) if (missing) console.log(`Left out: ${missing}`);
const installed = chosen.filter(({ missing }) => !missing), rounds = Number(values.rounds);
const hasWork = cells.length + problems.length > 0 || isChosen("flood");
if (!hasWork || installed.length === 0 || !Number.isInteger(rounds) || rounds < 1) {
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
for (const mpi of installed) {
  const programs: LibraryResults["programs"] = {};
  const calls = await timeCalls(mpi, cells, rounds);
  for (const problem of problems) programs[problem] = await timeProgram(mpi, problem, rounds);
  const flood = isChosen("flood") ? await timeFloods(mpi) : undefined;
  results.libraries[mpi.name] = { calls, programs, flood };
}
console.log(libmpiTables(results));
if (values["write-docs"]) await publish({ libmpi: results });
const verdicts = Object.values(results.libraries).flatMap(libmpiVerdicts);
Deno.exit(verdicts.every(({ met }) => met) ? 0 : 1);
