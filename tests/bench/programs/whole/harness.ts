// What the whole programs share. Each is run as `PROGRAM.ts RANKS SIZE STEPS`, and its C twin as
// `mpiexec -n RANKS PROGRAM SIZE STEPS`. Both print "microseconds TIME" and "answer NUMBER".
//
// They are written as a new user would write them, and must not be tuned to suit the library. This
// folder imports nothing but mod.ts, so that a copy of it runs on an earlier release.
import { type Communicator, launch } from "../../../../mod.ts";

export async function launchFromCommandLine(module: string): Promise<void> {
  const [ranks, ...args] = Deno.args.map(Number);
  await launch(module, { ranks, args });
}

/** Where a rank's share of `total` things begins and ends. */
export function shareOf({ rank, size }: Communicator, total: number): [first: number, end: number] {
  return [Math.floor(total * rank / size), Math.floor(total * (rank + 1) / size)];
}

/** Scrambles a number into 31 bits, as the C twins do. */
export function hash(value: number): number {
  value = Math.imul(value ^ value >>> 15, 0x2c1b3c6d) + 1;
  return Math.imul(value ^ value >>> 12, 0x297a2d39) >>> 1;
}

/** Lines the ranks up, with a program's first call. */
export function startClock(comm: Communicator): number {
  comm.barrier();
  return performance.now();
}

/** Prints the slowest rank's time, and the sum of the ranks' parts of the answer. */
export function finish(comm: Communicator, start: number, partOfAnswer: number): void {
  const ms = comm.allreduce(performance.now() - start, "max");
  const answer = comm.allreduce(partOfAnswer, "sum");
  if (comm.rank === 0) console.log(`microseconds ${ms * 1e3}\nanswer ${answer}`);
}
