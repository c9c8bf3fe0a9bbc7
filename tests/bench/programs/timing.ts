import type { Communicator } from "../../../mod.ts";
import { median } from "../statistics.ts";

const BATCHES = 3;

/** Makes one call of the operation being timed. */
export type Step = (call: number) => unknown;

/** Makes that many calls. */
export type Loop = (calls: number) => void | Promise<void>;

/** Blocks this thread, leaving its core to others. */
export function pause(ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

/** Waits for every rank, and returns the time. */
function startTogether(comm: Communicator): number {
  comm.barrier();
  return performance.now();
}

function slowestSince(comm: Communicator, start: number): number {
  return comm.allreduce(performance.now() - start, "max");
}

export function repeated(step: Step): Loop {
  return (calls) => {
    for (let call = 0; call < calls; call++) step(call);
  };
}

/** The milliseconds that the slowest rank takes. */
export async function timeLoop(comm: Communicator, loop: Loop, calls: number): Promise<number> {
  const start = startTogether(comm);
  await loop(calls);
  return slowestSince(comm, start);
}

/**
 * The number of calls doubles until a batch lasts `batchMs`. A much shorter one after that shows
 * that a pause had stretched the first.
 */
class Batches {
  calls = 2;
  #kept: number[] = [];

  constructor(readonly batchMs: number) {}

  get areEnough(): boolean {
    return this.#kept.length === BATCHES;
  }

  get microsecondsPerCall(): number {
    return median(this.#kept) * 1e3 / this.calls;
  }

  add(ms: number): void {
    if (ms >= (this.#kept.length === 0 ? this.batchMs : this.batchMs / 2)) this.#kept.push(ms);
    else [this.calls, this.#kept] = [2 * this.calls, []];
  }
}

/** Microseconds per call, in the median batch. */
export function measure(comm: Communicator, step: Step, batchMs: number): number {
  const [batches, loop] = [new Batches(batchMs), repeated(step)];
  while (!batches.areEnough) {
    const start = startTogether(comm);
    loop(batches.calls);
    batches.add(slowestSince(comm, start));
  }
  return batches.microsecondsPerCall;
}

/** The same for each of several loops, which may await. */
export async function measureLoops(
  comm: Communicator,
  loops: readonly Loop[],
  batchMs: number,
): Promise<number[]> {
  const times: number[] = [];
  for (const loop of loops) {
    const batches = new Batches(batchMs);
    while (!batches.areEnough) batches.add(await timeLoop(comm, loop, batches.calls));
    times.push(batches.microsecondsPerCall);
  }
  return times;
}

/** Microseconds per awaited call on one thread, after a warm-up of `warmUpMs`. */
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
