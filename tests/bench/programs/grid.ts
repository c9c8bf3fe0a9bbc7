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
import { measure, pause, timeBatch } from "./timing.ts";

const SHORT_CALL_MICROSECONDS = 600;
const COMPILER_PAUSE_MS = 150;
const EXTRA_PASSES = 3;
/** In each extra pass, a cell gets this many calls or this much time, whichever ends first. */
const WARM_UP_CALLS = 20_000;
const WARM_UP_MS = 200;
const STRIDE = 100;

export default function main(comm: Communicator, mode: string, batchMs: number, names: string[]) {
  showEveryType(comm);
  const cells = names.map((name) => ({ name, ...makeCell(comm, name, mode === "rewritten") }));
  const times = cells.map(({ step }) => measure(comm, step, batchMs));
  // V8 optimizes a function after thousands of calls, on threads that compete with the ranks for
  // cores, and later cells undo some of its work for earlier ones.
  for (let pass = 0; pass < EXTRA_PASSES; pass++) {
    for (const [index, { step }] of cells.entries()) {
      if (times[index]! > SHORT_CALL_MICROSECONDS) continue;
      const deadline = performance.now() + WARM_UP_MS;
      for (let calls = 0; calls < WARM_UP_CALLS; calls += STRIDE) {
        timeBatch(comm, step, STRIDE);
        if (comm.allreduce(performance.now() - deadline, "max") > 0) break;
      }
    }
    pause(COMPILER_PAUSE_MS);
  }
  // Checking and printing wait until all is timed, since they give the compiler new work.
  const results = cells.map(({ step }) => measure(comm, step, batchMs));
  for (const [index, { name, isRight }] of cells.entries()) {
    if (!isRight()) throw new Error(`Wrong result: ${name}`);
    if (comm.rank === 0) console.log(`${name} ${results[index]}`);
  }
}

if (import.meta.main) {
  const [ranks, mode, batchMs, ...names] = Deno.args;
  await launch(import.meta.url, { ranks: Number(ranks), args: [mode, Number(batchMs), names] });
}
