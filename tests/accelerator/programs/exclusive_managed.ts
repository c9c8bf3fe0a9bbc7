// For devices without concurrent access to managed memory, as on Windows and WSL2.
import { assertEquals, assertThrows } from "@std/assert";
import { cuda, Memory, MpiError } from "../../../mod.ts";
import { currentDevice } from "../../../src/bundle/internals.generated.js";
import { assertAll, asserting, filled, queueUpdate } from "./ranks.ts";

/** Runs `action` on every rank while a kernel of rank 0 is pending. */
function whileAKernelRuns(comm, action) {
  using other = filled(1, 0);
  if (comm.rank === 0) queueUpdate(other, 1, 1);
  comm.barrier();
  if (comm.rank !== 0) action();
  comm.barrier();
  cuda.synchronize();
}

/** Managed memory as another library would make it. */
function foreignBlock(length: number) {
  const { api } = currentDevice("test"), out = new BigUint64Array(1);
  assertEquals(api.cudaMallocManaged(out, BigInt(4 * length), 1), 0);
  return {
    pointer: Deno.UnsafePointer.create(out[0]),
    [Symbol.dispose]: () => api.cudaFree(out[0]),
  };
}

export function viewsOutlastOtherRanksKernels(comm) {
  using managed = filled(1000, 1, "cuda:managed");
  const view = managed.array;
  whileAKernelRuns(comm, () => {
    view.fill(2);
    assertAll(managed.array, 2);
  });
  queueUpdate(managed, 0, 5);
  assertAll(managed.array, 5);
}

export function theMemoryKeepsItsKind(world) {
  using comm = asserting(world, "cuda:managed"), managed = filled(1000, 0, "cuda:managed");
  queueUpdate(managed, 1, 1);
  for (const data of [managed, Memory.wrap(managed.pointer, Float32Array, 1000)]) {
    using sum = comm.allreduce(data, "sum");
    assertEquals([sum.kind, sum.device], ["cuda:managed", cuda.device]);
    assertAll(sum.array, 3);
  }
  assertAll(comm.allreduce(managed.array, "sum"), 3);
}

export function anotherLibrarysMemoryIsKeptFromTheHost(comm) {
  using block = foreignBlock(4), host = asserting(comm, "system");
  const wrapped = Memory.wrap(block.pointer, Float32Array, 4).copyFrom(new Float32Array(4).fill(1));
  whileAKernelRuns(comm, () => {
    for (const touch of [() => wrapped.array, () => host.send(wrapped, 0)]) {
      assertEquals(assertThrows(touch, MpiError, "cuda:managed").code, "MEMORY_KIND");
    }
    assertAll(wrapped, 1);
  });
  using sum = comm.allreduce(wrapped, "sum");
  assertAll(sum.array, 3);
}

/** Crashes the process, if the stand-in is as strict as the device. */
export function touchRegardless(comm) {
  using block = foreignBlock(1);
  const view = new Float32Array(Deno.UnsafePointerView.getArrayBuffer(block.pointer, 4));
  whileAKernelRuns(comm, () => view.fill(1));
}
