// A shuffle, as between a map and a reduce: each step makes n keys, and sends each to the rank that
// owns it, which counts it.
import type { Communicator } from "../../../../mod.ts";
import { finish, hash, launchFromCommandLine, shareOf, startClock } from "./harness.ts";

const BINS = 1024;

/** Makes the keys from `seed` on and sorts them by owner. Returns how many each owner gets. */
function makeKeys(seed: number, keys: Int32Array, sorted: Int32Array, ranks: number): number[] {
  const counts = new Array<number>(ranks).fill(0);
  for (let i = 0; i < keys.length; i++) {
    keys[i] = hash(seed + i);
    counts[keys[i]! % ranks]!++;
  }
  const next = [0];
  for (let owner = 1; owner < ranks; owner++) next.push(next[owner - 1]! + counts[owner - 1]!);
  for (let i = 0; i < keys.length; i++) sorted[next[keys[i]! % ranks]!++] = keys[i]!;
  return counts;
}

function countKeys(keys: Int32Array, histogram: Int32Array): void {
  for (let i = 0; i < keys.length; i++) histogram[keys[i]! % BINS]!++;
}

export default function main(comm: Communicator, n: number, steps: number) {
  const [first, end] = shareOf(comm, n);
  const keys = new Int32Array(end - first), sorted = new Int32Array(end - first);
  const histogram = new Int32Array(BINS);

  const start = startClock(comm);
  for (let step = 0; step < steps; step++) {
    const counts = makeKeys(step * n + first, keys, sorted, comm.size);
    countKeys(comm.alltoallv(sorted, counts).data, histogram);
  }
  // While the number of ranks divides BINS, a bin is whole on one rank only if keys went to their
  // owners, and the squares depend on that.
  finish(comm, start, histogram.reduce((sum, count) => sum + (count % BINS) ** 2, 0));
}

if (import.meta.main) await launchFromCommandLine(import.meta.url);
