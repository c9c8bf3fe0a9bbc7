import type { Communicator } from "../../../mod.ts";
import { median } from "../statistics.ts";

const BATCHES = 3;

/** Makes one call of the operation being timed. */
export type Step = (call: number) => unknown;

/** Blocks this thread, leaving its core to others. */
export function pause(ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

/** The milliseconds that the slowest rank takes. */
export function timeBatch(comm: Communicator, step: Step, calls: number): number {
  comm.barrier();
  const start = performance.now();
  for (let call = 0; call < calls; call++) step(call);
  return comm.allreduce(performance.now() - start, "max");
}

/**
 * Microseconds per call, in the median batch. The number of calls doubles until a batch lasts
 * `batchMs`. A much shorter one after that shows that a pause had stretched the first.
 */
export function measure(comm: Communicator, step: Step, batchMs: number): number {
  let calls = 2;
  let batches: number[] = [];
  while (batches.length < BATCHES) {
    const ms = timeBatch(comm, step, calls);
    if (ms >= (batches.length === 0 ? batchMs : batchMs / 2)) batches.push(ms);
    else [calls, batches] = [2 * calls, []];
  }
  return median(batches) * 1e3 / calls;
}

/** The same for a call that is awaited, on one thread, after a warm-up of `warmUpMs`. */
export async function measureAsync(
  step: () => Promise<unknown>,
  batchMs: number,
  warmUpMs: number,
): Promise<number> {
  const perCall = async (ms: number) => {
    const start = performance.now();
    let calls = 0;
    for (; calls < 2 || performance.now() - start < ms; calls++) await step();
    return (performance.now() - start) * 1e3 / calls;
  };
  await perCall(warmUpMs);
  const batches: number[] = [];
  while (batches.length < BATCHES) batches.push(await perCall(batchMs));
  return median(batches);
}
