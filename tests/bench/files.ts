// Parallel files against plain positional I/O, and against real MPIs. Every write goes over an
// existing file in the page cache, so that the disk does not hide the library's own cost.
//
//   deno task bench:files [DIRECTORY] [--write-docs]
import { closeSync, openSync, readSync, writeSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { type Communicator, type Data, launch, Memory } from "../../mod.ts";
import { MPI_INSTALLS } from "../support/mpi_installs.ts";
import { repoPath, run, succeeded } from "../support/subprocess.ts";
import { formatFigure } from "./comparisons.ts";
import { publishBlocks } from "./pages.ts";
import { describeMachine } from "./setting.ts";
import { median } from "./statistics.ts";
import { markdownTable, paragraphs } from "./tables.ts";

const MIB = 2 ** 20;
const RANKS = 2;
const CONTIGUOUS_BYTES = 256 * MIB;
const [ROWS, COLUMNS_PER_RANK] = [2 ** 19, 8];
const CREATE = { read: true, write: true, create: true, truncate: true };
/** Open MPI's default component, ompio, is many times slower at narrow columns. */
const BEST_FLAGS = { openmpi: ["--mca", "io", "romio341"], mpich: [] };

/** The slowest rank's median milliseconds for each step. They take turns, after one to warm up. */
function race<K extends string>(
  comm: Communicator,
  repeats: number,
  steps: Record<K, () => unknown>,
) {
  const entries = Object.entries<() => unknown>(steps).map(([name, step]) => ({
    name,
    step,
    times: [] as number[],
  }));
  for (let repeat = 0; repeat <= repeats; repeat++) {
    for (const { step, times } of entries) {
      comm.barrier();
      const start = performance.now();
      step();
      times.push(comm.allreduce(performance.now() - start, "max"));
    }
  }
  const medians = entries.map(({ name, times }) => [name, median(times.slice(1))]);
  return Object.fromEntries(medians) as Record<K, number>;
}

function expectCount(moved: number, length: number): void {
  if (moved !== length) throw new Error(`Only ${moved} of ${length} bytes were moved`);
}

function contiguous(comm: Communicator, path: string) {
  const bytes = new Uint8Array(CONTIGUOUS_BYTES / comm.size).fill(1);
  const [at, { length }] = [comm.rank * bytes.length, bytes];
  using file = comm.openFile(path, CREATE);
  const plain = openSync(path, "r+");
  const writes = race(comm, 31, {
    plainWrite: () => expectCount(writeSync(plain, bytes, 0, length, at), length),
    writeAtAll: () => expectCount(file.writeAtAll(at, bytes), length),
  });
  const reads = race(comm, 31, {
    plainRead: () => expectCount(readSync(plain, bytes, 0, length, at), length),
    readAtAll: () => expectCount(file.readAtAll(at, bytes), length),
  });
  closeSync(plain);
  return { ...writes, ...reads };
}

/** Each element of the matrix is its own index. */
function checkMatrix(path: string): void {
  const matrix = new Float64Array(Deno.readFileSync(path).buffer);
  if (matrix.length === ROWS * COLUMNS_PER_RANK * RANKS && matrix.every((x, i) => x === i)) return;
  throw new Error(`The matrix in ${path} is wrong`);
}

function columns(comm: Communicator, path: string) {
  const [width, left] = [COLUMNS_PER_RANK * comm.size, COLUMNS_PER_RANK * comm.rank];
  const block = new Float64Array(ROWS * COLUMNS_PER_RANK)
    .map((_, i) => Math.floor(i / COLUMNS_PER_RANK) * width + left + i % COLUMNS_PER_RANK);
  using file = comm.openFile(path, CREATE);
  const subarray = { shape: [ROWS, width], start: [0, left], count: [ROWS, COLUMNS_PER_RANK] };
  file.setView({ type: Float64Array, subarray });
  const { collective } = race(comm, 9, { collective: () => file.writeAtAll(0, block) });
  const extraMib = Memory.stats().peakReservedBytes / MIB;
  const { collectiveRead } = race(comm, 9, { collectiveRead: () => file.readAtAll(0, block) });
  if (comm.rank === 0) checkMatrix(path);

  // The cheapest way piece by piece: one positional write each, with no library in between.
  const plain = openSync(path, "r+");
  const [bytes, pieceBytes] = [new Uint8Array(block.buffer), 8 * COLUMNS_PER_RANK];
  const { pieces } = race(comm, 1, {
    pieces() {
      for (let row = 0; row < ROWS; row++) {
        writeSync(plain, bytes, row * pieceBytes, pieceBytes, 8 * (row * width + left));
      }
    },
  });
  closeSync(plain);
  return { collective, collectiveRead, pieces, extraMib };
}

/** One rank, so that the other core is free for the transfer. */
function overlap(comm: Communicator, path: string) {
  using memory = Memory.alloc(Uint8Array, CONTIGUOUS_BYTES);
  const bytes = memory.array.fill(1).slice();
  using file = comm.openFile(path, CREATE);
  let state = 1;
  const compute = () => {
    let x = state;
    for (let i = 0; i < 5e7; i++) x = Math.imul(x, 1664525) + 1013904223 | 0;
    state = x;
  };
  const together = (data: Data) => () => {
    const request = file.iwriteAt(0, data);
    compute();
    request.wait();
  };
  return race(comm, 5, {
    compute,
    write: () => file.writeAt(0, bytes),
    fromArray: together(bytes),
    fromMemory: together(memory),
  });
}

const PROGRAMS = { contiguous, columns, overlap };

export default function main(comm: Communicator, name: keyof typeof PROGRAMS, path: string) {
  return PROGRAMS[name](comm, path);
}

async function timeOurs<K extends keyof typeof PROGRAMS>(name: K, path: string, ranks = RANKS) {
  const [figures] = await launch(import.meta.url, { ranks, args: [name, path] });
  return figures as ReturnType<typeof PROGRAMS[K]>;
}

async function timePeers(path: string): Promise<[name: string, milliseconds: number][]> {
  const results: [string, number][] = [];
  for (const mpi of MPI_INSTALLS) {
    if (mpi.missing) {
      console.log(`Skipped: ${mpi.missing}`);
      continue;
    }
    const executable = await mpi.compile(repoPath("tests/bench/programs/write_columns.c"));
    const [mpiexec, ...flags] = mpi.mpiexec(RANKS, { bind: true });
    await Deno.remove(path);
    const args = [executable, path, ROWS, COLUMNS_PER_RANK, 3].map(String);
    const { stdout } = succeeded(await run(mpiexec, [...flags, ...BEST_FLAGS[mpi.id], ...args]));
    checkMatrix(path);
    const setting = BEST_FLAGS[mpi.id].join(" ");
    results.push([setting ? `${mpi.name} with \`${setting}\`` : mpi.name, Number(stdout)]);
  }
  return results;
}

if (import.meta.main) {
  const { values, positionals } = parseArgs({
    args: Deno.args,
    allowPositionals: true,
    options: { "write-docs": { type: "boolean" } },
  });
  const directory = await Deno.makeTempDir({ dir: positionals[0], prefix: "mpi4deno-" });
  const path = join(directory, "data");
  const printed: string[] = [];
  const say = (text: string) => {
    printed.push(text);
    console.log(`${text}\n`);
  };
  const print = (heading: string[], rows: [string, ...number[]][]) => {
    const cells = rows.map(([label, ...figures]) => [label, ...figures.map(formatFigure)]);
    say(markdownTable(heading, cells));
  };
  try {
    const whole = await timeOurs("contiguous", path);
    const row = (
      label: string,
      plain: number,
      ours: number,
    ): [string, ...number[]] => [label, plain, ours, 100 * plain / ours];
    print(["256 MiB, contiguous", "Plain, ms", "Collective, ms", "% of plain speed"], [
      row("`writeAtAll`", whole.plainWrite, whole.writeAtAll),
      row("`readAtAll`", whole.plainRead, whole.readAtAll),
    ]);

    const matrix = await timeOurs("columns", path);
    const peers = await timePeers(path);
    const times: [string, number][] = [
      ["`writeAtAll`", matrix.collective],
      ["piece by piece", matrix.pieces],
      ...peers.map(([name, ms]): [string, number] => [`\`MPI_File_write_all\`, ${name}`, ms]),
      ["`readAtAll`", matrix.collectiveRead],
    ];
    print(
      ["64 MiB, in blocks 8 columns wide", "ms", "Over `writeAtAll`"],
      times.map(([label, ms]) => [label, ms, ms / matrix.collective]),
    );
    say(`A rank's extra memory peaked at ${matrix.extraMib} MiB.`);

    const { compute, write, fromArray, fromMemory } = await timeOurs("overlap", path, 1);
    print(["256 MiB, on one rank", "ms"], [
      ["`writeAt`", write],
      ["a computation", compute],
      ["`iwriteAt` of an array, the computation, `wait`", fromArray],
      ["the same for a `Memory`", fromMemory],
    ]);
    say(`Measured on ${await describeMachine()}.`);
    if (values["write-docs"]) {
      await publishBlocks("docs/files.md", { speed: paragraphs(...printed) });
    }
  } finally {
    await Deno.remove(directory, { recursive: true });
  }
}
