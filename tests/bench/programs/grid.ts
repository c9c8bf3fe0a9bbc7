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
import { report, timeCompiled } from "./passes.ts";
import { repeated } from "./timing.ts";

const WARM_UP = { ms: 200, longestCallMicroseconds: 600 };

export default async function main(
  comm: Communicator,
  mode: string,
  batchMs: number,
  names: string[],
) {
  showEveryType(comm);
  const cells = names.map((name) => {
    const { step, isRight } = makeCell(comm, name, mode === "rewritten");
    return { name, loop: repeated(step), isRight };
  });
  await report(comm, cells, await timeCompiled(comm, cells, batchMs, WARM_UP));
}

if (import.meta.main) {
  const [ranks, mode, batchMs, ...names] = Deno.args;
  await launch(import.meta.url, { ranks: Number(ranks), args: [mode, Number(batchMs), names] });
}
