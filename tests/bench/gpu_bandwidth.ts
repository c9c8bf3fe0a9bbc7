// How a device allreduce between two ranks on one GPU compares with a copy, and with staging.
import { type Communicator, cuda, launch, Memory } from "../../mod.ts";
import { addressOfMemory, currentDevice } from "../../src/bundle/internals.generated.js";
import { formatFigure } from "./comparisons.ts";
import { allreduceOf, asserting, ones, verdict } from "./gpu_small_calls.ts";
import { measure } from "./programs/timing.ts";
import { markdownTable } from "./tables.ts";

/** Microseconds per cudaMemcpyAsync on rank 0, queued back to back so that the device never idles. */
function timeCopy(comm: Communicator, to: Memory, from: Memory, batchMs: number): number {
  const QUEUED = 16, { stream } = currentDevice("measure");
  return measure(comm, () => {
    if (comm.rank !== 0) return;
    for (let i = 0; i < QUEUED; i++) {
      stream.copy(addressOfMemory(to), addressOfMemory(from), to.byteLength);
    }
    stream.synchronize();
  }, batchMs) / QUEUED;
}

export default function main(world: Communicator, bytes: number, batchMs: number) {
  cuda.setDevice(0);
  using data = ones(bytes / 4, "cuda:device"), into = ones(bytes / 4, "cuda:device");
  using comm = asserting(world, "cuda:device");
  const copy = timeCopy(comm, into, data, batchMs);
  const direct = measure(comm, allreduceOf(comm, data, into), batchMs);
  // The quickest way for a program to stage by itself: whole buffers, in pinned memory.
  using pinned = Memory.alloc(Float32Array, bytes / 4, { kind: "cuda:host" });
  using host = asserting(world, "system");
  const staged = measure(world, () => {
    const { array } = pinned.copyFrom(data);
    host.allreduce(array, "sum", { into: array });
    into.copyFrom(pinned);
  }, batchMs);
  return { copy, direct, staged };
}

async function benchmarkSize(bytes: number, batchMs: number): Promise<void> {
  const [times] = await launch<typeof main>(import.meta.url, {
    ranks: 2,
    memoryAllocKinds: "cuda",
    args: [bytes, batchMs],
  });
  const { copy, direct, staged } = times!;
  // A copy reads and writes its bytes once. The allreduce does so once for each of the two ranks.
  const row = (name: string, time: number, passes: number) => [
    name,
    formatFigure(time),
    formatFigure(passes * bytes / time / 1e3),
  ];
  console.log(markdownTable([`${bytes / 2 ** 20} MiB`, "µs", "GB/s read and written"], [
    row("device-to-device copy", copy, 2),
    row("allreduce on the device", direct, 4),
    row("allreduce staged by hand", staged, 4),
  ]));
  const share = 100 * 2 * copy / direct, speedUp = staged / direct;
  console.log(`
- ${formatFigure(share)}% of the copy's rate; target 80%: ${verdict(share >= 80)}
- ${formatFigure(speedUp)} times staging's speed; target 10: ${verdict(speedUp >= 10)}
`);
}

/** The second size tells a slow kernel from a call's fixed cost, which weighs on the first. */
export async function benchmarkBandwidth(quick: boolean): Promise<void> {
  for (const bytes of quick ? [2 ** 18] : [2 ** 26, 2 ** 29]) {
    await benchmarkSize(bytes, quick ? 1 : 300);
  }
}
