// n particles in the plane that push each other apart. Each rank's particles visit every other
// rank, round a ring.
import type { Communicator } from "../../../../mod.ts";
import { finish, hash, launchFromCommandLine, shareOf, startClock } from "./harness.ts";

const TIME_STEP = 1e-6;

function addForces(own: Float64Array, visitors: Float64Array, forces: Float64Array): void {
  for (let i = 0; i < own.length; i += 2) {
    const x = own[i]!, y = own[i + 1]!;
    let forceX = 0, forceY = 0;
    for (let j = 0; j < visitors.length; j += 2) {
      const dx = x - visitors[j]!, dy = y - visitors[j + 1]!;
      const strength = 1 / (dx * dx + dy * dy + 1);
      forceX += strength * dx;
      forceY += strength * dy;
    }
    forces[i]! += forceX;
    forces[i + 1]! += forceY;
  }
}

export default function main(comm: Communicator, n: number, steps: number) {
  const [first, end] = shareOf(comm, n);
  const [left, right] = [(comm.rank + comm.size - 1) % comm.size, (comm.rank + 1) % comm.size];
  const own = new Float64Array(2 * (end - first)).map((_, i) => hash(2 * first + i) / 2 ** 31);
  const forces = new Float64Array(own.length);

  const start = startClock(comm);
  for (let step = 0; step < steps; step++) {
    addForces(own, own, forces.fill(0));
    let visitors: Float64Array = own;
    for (let hop = 1; hop < comm.size; hop++) {
      visitors = comm.sendrecv(visitors, right, Float64Array, { source: left }).data;
      addForces(own, visitors, forces);
    }
    for (let i = 0; i < own.length; i++) own[i]! += TIME_STEP * forces[i]!;
  }
  finish(comm, start, own.reduce((sum, value) => sum + value * value, 0));
}

if (import.meta.main) await launchFromCommandLine(import.meta.url);
