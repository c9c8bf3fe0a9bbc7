// The grid on mpi4deno: `grid.ts RANKS MODE BATCH_MS CELL...`. grid.c and grid.py take the same
// arguments, except that mpiexec gives the ranks. Each prints "CELL MICROSECONDS" for each cell.
//
// A cell is `barrier`, or `OPERATION:BYTES`, where BYTES is the size of one rank's result. A
// `pingpong` is a whole round trip, between ranks 0 and 1, 2 and 3, and so on. This program and
// grid.py also know `objects`, and only this one knows `allreduce:BYTES:TYPE:OP`.
//
// MODE is `warm` or `rewritten`. In the second, a rank overwrites all of its input before each
// call and reads a byte from each cache line of its output afterwards, and that is timed too.
//
// A first pass over all cells is the warm-up, and this program repeats it for short calls, so
// that they are timed as compiled code. A batch makes enough calls to last BATCH_MS, and counts the
// slowest rank's time; the median batch is reported. One more call is then checked.
import { type Communicator, launch } from "../../../mod.ts";
import { makeCell, showEveryType } from "./cells.ts";
import { measure, pause } from "./timing.ts";

const SHORT_CALL_MICROSECONDS = 200;
const COMPILER_PAUSE_MS = 150;

export default function main(comm: Communicator, mode: string, batchMs: number, names: string[]) {
  showEveryType(comm);
  const cells = names.map((name) => ({ name, ...makeCell(comm, name, mode === "rewritten") }));
  const short = cells.filter(({ step }) => measure(comm, step, batchMs) < SHORT_CALL_MICROSECONDS);
  // V8 optimizes on threads of its own, which get no core while the ranks spin, and later cells
  // undo some of its work for earlier ones.
  pause(COMPILER_PAUSE_MS);
  for (const { step } of short) measure(comm, step, batchMs);
  pause(COMPILER_PAUSE_MS);
  for (const { name, step, isRight } of cells) {
    const microseconds = measure(comm, step, batchMs);
    if (!isRight()) throw new Error(`Wrong result: ${name}`);
    if (comm.rank === 0) console.log(`${name} ${microseconds}`);
  }
}

if (import.meta.main) {
  const [ranks, mode, batchMs, ...names] = Deno.args;
  await launch(import.meta.url, { ranks: Number(ranks), args: [mode, Number(batchMs), names] });
}
