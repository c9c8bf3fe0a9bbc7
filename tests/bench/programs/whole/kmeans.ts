// k-means on n points in the plane. Rank 0 moves the centres, from the sums of every rank's points.
import type { Communicator } from "../../../../mod.ts";
import { finish, hash, launchFromCommandLine, shareOf, startClock } from "./harness.ts";

const CENTRES = 8;

/** For each centre: the sums of x and y over the points nearest to it, and their number. */
function assign(points: Float64Array, centres: Float64Array): Float64Array {
  const sums = new Float64Array(3 * CENTRES);
  for (let at = 0; at < points.length; at += 2) {
    const x = points[at]!, y = points[at + 1]!;
    let nearest = 0, least = Infinity;
    for (let centre = 0; centre < CENTRES; centre++) {
      const dx = x - centres[2 * centre]!, dy = y - centres[2 * centre + 1]!;
      const distance = dx * dx + dy * dy;
      if (distance < least) {
        least = distance;
        nearest = centre;
      }
    }
    sums[3 * nearest]! += x;
    sums[3 * nearest + 1]! += y;
    sums[3 * nearest + 2]!++;
  }
  return sums;
}

export default function main(comm: Communicator, n: number, steps: number) {
  const [first, end] = shareOf(comm, n);
  // Whole numbers, whose sums do not depend on how the points are shared out.
  const points = new Float64Array(2 * (end - first)).map((_, i) => hash(2 * first + i) % 1000);
  const centres = new Float64Array(2 * CENTRES).map((_, i) => hash(i) % 1000);

  const start = startClock(comm);
  for (let step = 0; step < steps; step++) {
    const sums = comm.reduce(assign(points, centres), "sum", { root: 0 });
    for (let centre = 0; sums && centre < CENTRES; centre++) {
      const count = Math.max(1, sums[3 * centre + 2]!);
      centres[2 * centre] = sums[3 * centre]! / count;
      centres[2 * centre + 1] = sums[3 * centre + 1]! / count;
    }
    comm.bcast(centres, { root: 0 });
  }
  finish(comm, start, centres.reduce((sum, value, i) => sum + value * (i + 1), 0) / comm.size);
}

if (import.meta.main) await launchFromCommandLine(import.meta.url);
