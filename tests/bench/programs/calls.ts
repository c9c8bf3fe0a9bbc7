// Every kind of call on mpi4deno: `calls.ts RANKS MODE BATCH_MS CELL...`. calls.c takes the same
// arguments, except that mpiexec gives the ranks. Each prints "CELL MICROSECONDS" for each cell.
//
// A cell is `KIND:BYTES`, or a barrier's KIND alone. call_loops.ts has the kinds. BYTES is the size
// of one message, or of the block that one rank gives another.
//
// MODE `warm` times as grid.ts does. MODE `cold` times the first 10,000 calls after one barrier,
// and so takes one cell. MODE `unchecked` is `warm` as beside ranks in other languages.
import { type Communicator, launch } from "../../../mod.ts";
import { makeCallCell } from "./call_cells.ts";
import { showEveryType } from "./cells.ts";
import { report, timeCompiled } from "./passes.ts";
import { timeLoop } from "./timing.ts";

const COLD_CALLS = 10_000;
const TIMEOUT_MS = 60_000;

export default async function main(
  comm: Communicator,
  mode: string,
  batchMs: number,
  names: string[],
) {
  const cells = names.map((name) => makeCallCell(comm, name));
  if (mode === "cold") {
    const ms = await timeLoop(comm, cells[0]!.loop, COLD_CALLS);
    return report(comm, cells, [ms * 1e3 / COLD_CALLS]);
  }
  showEveryType(comm);
  // On many ranks even a small call is long, above all before it is optimized.
  const warmUp = { ms: 10 * batchMs, longestCallMicroseconds: Infinity };
  return report(comm, cells, await timeCompiled(comm, cells, batchMs, warmUp));
}

if (import.meta.main) {
  const [ranks, given, batchMs, ...names] = Deno.args;
  const [mode, peers] = given === "unchecked" ? ["warm", "any" as const] : [given];
  if (mode === "cold" && names.length !== 1) {
    throw new RangeError(`Cannot time ${names.length} cells cold: each needs its own process`);
  }
  // A timeout belongs to a whole job.
  const timeoutOf = (name: string) => name.includes("-timeout") ? TIMEOUT_MS : undefined;
  for (const [timeout, group] of Map.groupBy(names, timeoutOf)) {
    const args = [mode, Number(batchMs), group];
    await launch(import.meta.url, { ranks: Number(ranks), timeout, args, peers });
  }
}
