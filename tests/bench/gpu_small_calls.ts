// What requesting CUDA costs an allreduce of 8 bytes between two ranks, and what an assertion saves.
import { type Communicator, cuda, type Data, launch, Memory } from "../../mod.ts";
import { addressOf, locate } from "../../src/bundle/internals.generated.js";
import { formatFigure } from "./comparisons.ts";
import { markdownTable } from "./tables.ts";

const CALLS_PER_BATCH = 200;
/** Launches differ by more than batches do, so each side has several, in turn. */
const LAUNCHES = 3;

type Times = Record<string, number>;

export const asserting = (comm: Communicator, kinds: string) =>
  comm.dup({ info: { mpi_assert_memory_alloc_kinds: kinds } });

export function ones(length: number, kind: "cuda:device" | "mpi:alloc_mem"): Memory {
  return Memory.alloc(Float32Array, length, { kind }).copyFrom(new Float32Array(length).fill(1));
}

/** One allreduce, whose result has been checked. That first call also loads the kernels. */
export function allreduceOf(comm: Communicator, data: Data, into: Data): () => void {
  const options = { into }, call = () => void comm.allreduce(data, "sum", options);
  call();
  const result = (into instanceof Memory ? into.toArray() : into) as Float32Array;
  if (result.some((value) => value !== comm.size)) throw new Error("The sum is wrong");
  return call;
}

/** Microseconds per call in each step's quickest batch. The steps take turns for `ms`. */
function quickest(comm: Communicator, steps: Record<string, () => void>, ms: number): Times {
  const times: Times = {}, end = performance.now() + ms;
  do {
    for (const [name, step] of Object.entries(steps)) {
      comm.barrier();
      const start = performance.now();
      for (let call = 0; call < CALLS_PER_BATCH; call++) step();
      const slowest = comm.allreduce(performance.now() - start, "max");
      times[name] = Math.min(times[name] ?? Infinity, 1e3 * slowest / CALLS_PER_BATCH);
    }
  } while (comm.allreduce(performance.now() < end, "land"));
  return times;
}

function timeHostBuffers(world: Communicator, ms: number): Times {
  using host = asserting(world, "system");
  using input = ones(2, "mpi:alloc_mem"), output = ones(2, "mpi:alloc_mem");
  const arrays = [input.toArray(), output.toArray()] as const;
  const asserted = {
    arrayAsserted: allreduceOf(host, ...arrays),
    memoryAsserted: allreduceOf(host, input, output),
  };
  if (world.explain().buffers === "host") return quickest(host, asserted, ms);
  return quickest(host, {
    ...asserted,
    array: allreduceOf(world, ...arrays),
    memory: allreduceOf(world, input, output),
    checks() {
      locate(addressOf(arrays[0]));
      locate(addressOf(arrays[1]));
    },
  }, ms);
}

function timeDeviceBuffers(world: Communicator, ms: number): Times {
  using device = asserting(world, "cuda:device");
  using input = ones(2, "cuda:device"), output = ones(2, "cuda:device");
  const wrap = ({ pointer }: Memory) => Memory.wrap(pointer!, Float32Array, 2);
  return quickest(world, {
    pointer: allreduceOf(world, wrap(input), wrap(output)),
    pointerAsserted: allreduceOf(device, wrap(input), wrap(output)),
  }, ms);
}

export default function main(world: Communicator, onDevice: boolean, ms: number): Times {
  if (world.explain().buffers !== "host") cuda.setDevice(0);
  return onDevice ? timeDeviceBuffers(world, ms) : timeHostBuffers(world, ms);
}

export const verdict = (met: boolean) => met ? "met" : "MISSED";

export async function benchmarkSmallCalls(quick: boolean): Promise<void> {
  const job = async (memoryAllocKinds: string, onDevice = false) => {
    const args: [boolean, number] = [onDevice, quick ? 1 : 1500];
    return (await launch<typeof main>(import.meta.url, { ranks: 2, memoryAllocKinds, args }))[0]!;
  };
  const plain: Times[] = [], requested = [await job("cuda", true)];
  for (let turn = 0; turn < (quick ? 1 : LAUNCHES); turn++) {
    plain.push(await job("system"));
    requested.push(await job("cuda"));
  }
  const least = (launches: Times[]) => (name: string) =>
    Math.min(...launches.map((times) => times[name] ?? Infinity));
  const [without, withCuda] = [least(plain), least(requested)];
  const row = (label: string, name: string) => [
    label,
    name === "pointer" ? "" : formatFigure(without(`${name}Asserted`)),
    formatFigure(withCuda(`${name}Asserted`)),
    formatFigure(withCuda(name)),
  ];
  console.log(markdownTable(["8-byte allreduce, µs", "No CUDA", "Asserted", "Not asserted"], [
    row("typed array", "array"),
    row("host Memory", "memory"),
    row("wrapped device pointer", "pointer"),
  ]));

  const checks = withCuda("checks");
  console.log(`\nThe two pointer checks of a call take ${formatFigure(checks)} µs.\n`);
  const asserted = withCuda("arrayAsserted");
  const ratios = [
    ["typed arrays, less the checks", (withCuda("array") - checks) / asserted, 2],
    ["host Memory, which needs no check", withCuda("memory") / withCuda("memoryAsserted"), 2],
    // The target is no cost at all, but these two are from different launches.
    ["typed arrays under a host assertion", asserted / without("arrayAsserted"), 1.1],
  ] as const;
  for (const [label, ratio, target] of ratios) {
    console.log(
      `- Requesting CUDA, ${label}: ${formatFigure(ratio)} times; target ${target}: ` +
        verdict(ratio <= target),
    );
  }
}
