// What the programs in this folder share.
import { assertEquals } from "@std/assert";
import { cuda, Memory, Pool } from "../../../mod.ts";
import { PTX } from "../../device/kernels/samples_ptx_generated.ts";
import { runEach } from "../../gpu/each.ts";
import { counted, liveResources, ON_STAND_IN } from "../../support/cudart/control.ts";

export const CUDA_KINDS = ["cuda:device", "cuda:host", "cuda:managed"] as const;

export function asserting(comm, kinds) {
  return comm.dup({ info: { mpi_assert_memory_alloc_kinds: kinds } });
}

export function filled(length, value, kind = "cuda:device") {
  return Memory.alloc(Float32Array, length, { kind }).copyFrom(
    new Float32Array(length).fill(value),
  );
}

/** Queues `values = values * scale + offset` on the rank's stream. */
export function queueUpdate(values, scale, offset) {
  cuda.loadKernel(PTX, "scaleAndAdd").launch({
    grid: Math.ceil(values.length / 256),
    block: 256,
    args: [values, Int32Array.of(values.length), Float32Array.of(scale), Float64Array.of(offset)],
  });
}

export function assertAll(data, value, label?: string) {
  assertEquals([...new Set(data instanceof Memory ? data.toArray() : data)], [value], label);
}

export const reasonOf = (comm) =>
  comm.explain().components.find(({ name }) => name === "accelerator").reason;

/** The bytes that `action` moves between this rank's device and the host. */
export function stagedBy(comm, action) {
  const before = comm.stats().stagedBytes;
  const counters = ["bytes to host", "bytes to device", "pageable bytes"];
  const [down, up, pageable] = ON_STAND_IN ? counted(counters, action) : (action(), []);
  const staged = comm.stats().stagedBytes - before;
  if (ON_STAND_IN) assertEquals([down + up, pageable], [staged, 0]);
  return staged;
}

/** A rank's thread ends a little after its launch has. */
export async function assertNothingLeaks(label: string) {
  if (!ON_STAND_IN) return;
  for (let tries = 0; tries < 1000 && liveResources().some(Boolean); tries++) {
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
  assertEquals(liveResources(), [0, 0, 0, 0], `${label}: allocations, streams, events, modules`);
}

/** Runs each of a module's exported functions on every rank of one pool. */
export async function runExports(url: string, names: string[], options = {}) {
  {
    await using pool = await Pool.start(url, { ranks: 3, memoryAllocKinds: "cuda", ...options });
    const run = (name) => () => pool.run(name, [], { signal: AbortSignal.timeout(50_000) });
    await runEach(Object.fromEntries(names.map((name) => [name, run(name)])));
  }
  await assertNothingLeaks(url);
}
