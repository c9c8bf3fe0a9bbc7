// The passes that a program makes over its cells: to warm up, to time, and to check and print.
import type { Communicator } from "../../../mod.ts";
import { type Loop, measureLoops, pause, timeLoop } from "./timing.ts";

const COMPILER_PAUSE_MS = 150;
const EXTRA_PASSES = 3;
const WARM_UP_CALLS = 20_000;
/** Calls between two looks at the clock. */
const LONGEST_STRIDE = 100;

export interface TimedCell {
  name: string;
  loop: Loop;
  /** Makes one call on known data, and compares every element of its result. */
  isRight(): boolean | Promise<boolean>;
}

export interface WarmUp {
  /** In each extra pass, a cell gets this much time or WARM_UP_CALLS, whichever ends first. */
  ms: number;
  /** A cell with longer calls gets no extra pass. */
  longestCallMicroseconds: number;
}

/** Each cell's microseconds per call, once V8 has optimized it. */
export async function timeCompiled(
  comm: Communicator,
  cells: readonly TimedCell[],
  batchMs: number,
  warmUp: WarmUp,
): Promise<number[]> {
  const loops = cells.map(({ loop }) => loop);
  const times = await measureLoops(comm, loops, batchMs);
  // V8 optimizes a function after thousands of calls, on threads that compete with the ranks for
  // cores, and later cells undo some of its work for earlier ones.
  for (let pass = 0; pass < EXTRA_PASSES; pass++) {
    for (const [index, loop] of loops.entries()) {
      if (times[index]! > warmUp.longestCallMicroseconds) continue;
      const stride = Math.min(LONGEST_STRIDE, Math.ceil(warmUp.ms * 1e3 / times[index]!));
      const deadline = performance.now() + warmUp.ms;
      for (let calls = 0; calls < WARM_UP_CALLS; calls += stride) {
        await timeLoop(comm, loop, stride);
        if (comm.allreduce(performance.now() - deadline, "max") > 0) break;
      }
    }
    pause(COMPILER_PAUSE_MS);
  }
  return measureLoops(comm, loops, batchMs);
}

/** Checking and printing give the compiler new work, so this comes after all the timing. */
export async function report(
  comm: Communicator,
  cells: readonly TimedCell[],
  times: readonly number[],
): Promise<void> {
  for (const [index, { name, isRight }] of cells.entries()) {
    if (!await isRight()) throw new Error(`Wrong result: ${name}`);
    if (comm.rank === 0) console.log(`${name} ${times[index]}`);
  }
}
