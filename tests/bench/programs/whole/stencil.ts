// Jacobi steps on an n by n plate with one hot edge. Each rank has a band of rows.
import { type Communicator, MpiRequest, PROC_NULL } from "../../../../mod.ts";
import { finish, launchFromCommandLine, shareOf, startClock } from "./harness.ts";

/** Returns the sum of the squares of the changes. */
function relax(plate: Float64Array, next: Float64Array, rows: number, n: number): number {
  let change = 0;
  for (let row = 1; row <= rows; row++) {
    for (let at = row * n + 1; at < (row + 1) * n - 1; at++) {
      const value = 0.25 * (plate[at - n]! + plate[at + n]! + plate[at - 1]! + plate[at + 1]!);
      const difference = value - plate[at]!;
      change += difference * difference;
      next[at] = value;
    }
  }
  return change;
}

export default function main(comm: Communicator, n: number, steps: number) {
  const [first, end] = shareOf(comm, n);
  const rows = end - first;
  const up = comm.rank > 0 ? comm.rank - 1 : PROC_NULL;
  const down = comm.rank < comm.size - 1 ? comm.rank + 1 : PROC_NULL;
  // A plate that began at zero would fill with subnormal numbers, which some processors are slow at.
  let plate = new Float64Array((rows + 2) * n).fill(1);
  if (comm.rank === 0) plate.fill(100, 0, n);
  let next = plate.slice();

  const start = startClock(comm);
  let totalChange = 0;
  for (let step = 0; step < steps; step++) {
    MpiRequest.waitAll([
      comm.irecv(plate.subarray(0, n), { source: up, tag: 1 }),
      comm.irecv(plate.subarray((rows + 1) * n), { source: down, tag: 0 }),
      comm.isend(plate.subarray(n, 2 * n), up, { tag: 0 }),
      comm.isend(plate.subarray(rows * n, (rows + 1) * n), down, { tag: 1 }),
    ]);
    totalChange += comm.allreduce(relax(plate, next, rows, n), "sum");
    [plate, next] = [next, plate];
  }
  let heat = 0;
  for (let at = n; at < (rows + 1) * n; at++) heat += plate[at]!;
  finish(comm, start, heat + totalChange / comm.size);
}

if (import.meta.main) await launchFromCommandLine(import.meta.url);
