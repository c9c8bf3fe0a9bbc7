// What an assertion saves, and how a device allreduce compares with a copy and with staging, between
// two ranks on one GPU. `--quick` makes it small enough to check that the program works.
//
//   deno task bench:gpu [--quick]
import { type Communicator, cuda, type Data, launch, Memory } from "../../mod.ts";
import { currentDevice } from "../../src/device/device.ts";
import { addressOfMemory } from "../../src/memory/memory.ts";
import { formatFigure } from "./comparisons.ts";
import { measure } from "./programs/timing.ts";
import { markdownTable } from "./tables.ts";

const asserting = (comm: Communicator, kinds: string) =>
  comm.dup({ info: { mpi_assert_memory_alloc_kinds: kinds } });

function ones(length: number): Memory {
  return Memory.alloc(Float32Array, length, { kind: "cuda:device" })
    .copyFrom(new Float32Array(length).fill(1));
}

/** Microseconds per allreduce, whose result is checked. */
function timeAllreduce(comm: Communicator, data: Data, into: Data, batchMs: number): number {
  // The first call loads the kernels.
  comm.allreduce(data, "sum", { into });
  const time = measure(comm, () => comm.allreduce(data, "sum", { into }), batchMs);
  const result = (into instanceof Memory ? into.toArray() : into) as Float32Array;
  if (result.some((value) => value !== comm.size)) throw new Error("The sum is wrong");
  return time;
}

function timeAssertions(world: Communicator, batchMs: number) {
  using input = ones(2), output = ones(2);
  const unlabelled = (memory: Memory) => Memory.wrap(memory.pointer!, Float32Array, 2);
  const cases: [string, string, Data, Data][] = [
    ["typed array", "system", Float32Array.of(1, 1), new Float32Array(2)],
    ["wrapped device pointer", "cuda:device", unlabelled(input), unlabelled(output)],
  ];
  return cases.map(([name, kinds, data, into]) => {
    using asserted = asserting(world, kinds);
    const [without, assertedTime] = [world, asserted].map((c) =>
      timeAllreduce(c, data, into, batchMs)
    );
    return [name, kinds, ...[without!, assertedTime!, without! - assertedTime!].map(formatFigure)];
  });
}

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

function timeBandwidth(world: Communicator, bytes: number, batchMs: number) {
  using data = ones(bytes / 4), into = ones(bytes / 4), comm = asserting(world, "cuda:device");
  const copy = timeCopy(comm, into, data, batchMs),
    direct = timeAllreduce(comm, data, into, batchMs);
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

export default function main(world: Communicator, bytes: number, batchMs: number) {
  cuda.setDevice(0);
  return { assertions: timeAssertions(world, batchMs), ...timeBandwidth(world, bytes, batchMs) };
}

if (import.meta.main) {
  const { available, reason, runtimeVersion } = cuda.status();
  if (!available) {
    console.error(`Cannot measure on a GPU: ${reason}`);
    Deno.exit(1);
  }
  const quick = Deno.args.includes("--quick"), bytes = quick ? 2 ** 18 : 2 ** 26;
  const [results] = await launch<typeof main>(import.meta.url, {
    ranks: 2,
    memoryAllocKinds: "cuda",
    args: [bytes, quick ? 1 : 300],
  });
  const { assertions, copy, direct, staged } = results!;
  console.log(`Two ranks on device 0, CUDA runtime ${runtimeVersion}, Deno ${Deno.version.deno}\n`);
  const heading = ["8-byte allreduce", "Assertion", "µs without", "µs with", "µs saved"];
  console.log(`${markdownTable(heading, assertions)}\n`);

  // A copy reads and writes its bytes once. The allreduce does so once for each of the two ranks.
  const row = (
    name: string,
    time: number,
    passes: number,
  ) => [name, formatFigure(time), formatFigure(passes * bytes / time / 1e3)];
  console.log(markdownTable([`${bytes / 2 ** 20} MiB`, "µs", "GB/s read and written"], [
    row("device-to-device copy", copy, 2),
    row("allreduce on the device", direct, 4),
    row("allreduce staged by hand", staged, 4),
  ]));
  const verdict = (met: boolean) => met ? "met" : "MISSED";
  const share = 100 * 2 * copy / direct, speedUp = staged / direct;
  console.log(`\n${formatFigure(share)}% of the copy's rate; target 80%: ${verdict(share >= 80)}`);
  console.log(
    `${formatFigure(speedUp)} times staging's speed; target 10: ${verdict(speedUp >= 10)}\n`,
  );
  if (!quick) await (await import("./gpu_forest.ts")).default();
}
