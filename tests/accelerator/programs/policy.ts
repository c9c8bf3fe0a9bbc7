// The table of memory-kind rules: what is checked, what is bypassed and what is refused.
import { assert, assertEquals, assertMatch, assertThrows } from "@std/assert";
import { cuda, Memory, MpiError, PROC_NULL } from "../../../mod.ts";
import { counted, ON_STAND_IN } from "../../support/cudart/control.ts";
import { assertAll, asserting, CUDA_KINDS, filled } from "./ranks.ts";

const accelerator = (comm) => comm.explain().components.find(({ name }) => name === "accelerator");
const unlabelled = (memory) => Memory.wrap(memory.pointer, Float32Array, memory.length);
const arrayOver = ({ pointer, byteLength }) =>
  new Float32Array(Deno.UnsafePointerView.getArrayBuffer(pointer, byteLength));

/** Uses `a` and `b` five times each, and returns the pointer checks that this took. */
function checksOf(comm, a, b) {
  const next = (comm.rank + 1) % comm.size, before = comm.stats().pointerChecks;
  const calls = () => {
    comm.allreduce(a, "sum", { into: b });
    comm.iscan(a, "max", { into: b }).wait();
    comm.bcast(a);
    comm.allreduce(b, "min", { into: b });
    comm.sendrecv(a, next, b);
    const request = comm.irecv(b);
    comm.send(a, next);
    request.wait();
    comm.barrier();
    comm.allreduce(1, "sum");
    comm.objects.allgather(new Float32Array(1));
  };
  const observed = ON_STAND_IN ? counted(["cudaPointerGetAttributes"], calls)[0] : calls();
  const reported = comm.stats().pointerChecks - before;
  if (ON_STAND_IN) assertEquals(reported, observed);
  return reported;
}

export function unknownBuffersAreCheckedOncePerCall(comm) {
  assertEquals([comm.explain().buffers, accelerator(comm).selected], ["any", true]);
  using a = filled(4, 1), b = filled(4, 0), host = filled(4, 1, "mpi:alloc_mem");
  assertEquals(checksOf(comm, new Float32Array(4), new Float32Array(4)), 10);
  assertEquals(checksOf(comm, unlabelled(a), arrayOver(b)), 10);
  assertEquals(checksOf(comm, a, unlabelled(b)), 5);
  assertEquals(checksOf(comm, a, host), 0);
}

export function aHostAssertionMakesNoCudaCall(comm) {
  using memory = filled(4, 1, "mpi:alloc_mem");
  const wrapped = unlabelled(memory);
  const calls = () => {
    for (const kinds of ["system", "mpi,system", ""]) {
      using host = asserting(comm, kinds);
      assertEquals([host.explain().buffers, accelerator(host).selected], ["host", false]);
      assertEquals(checksOf(host, new Float32Array(4), wrapped), 0);
    }
  };
  if (ON_STAND_IN) assertEquals(counted(["calls"], calls), [0]);
  else calls();
}

export function aWrappedDevicePointerIsRefusedUnderAHostAssertion(comm) {
  using memory = filled(4, 1), host = asserting(comm, "system");
  assertEquals(assertThrows(() => host.bcast(unlabelled(memory)), MpiError).code, "MEMORY_KIND");
}

export function aDeviceAssertionChecksNothing(comm) {
  using device = asserting(comm, "CUDA:Device");
  assertEquals([device.explain().buffers, accelerator(device).selected], ["device", true]);
  using a = filled(4, comm.rank + 1), b = filled(4, 0);
  using sum = device.allreduce(unlabelled(a), "sum");
  assertEquals([sum.kind, sum.device], ["cuda:device", cuda.device]);
  assertAll(sum, 6);
  assertEquals(checksOf(device, unlabelled(a), b), 0);
}

export function checkedBuffersWorkWhereverTheyAre(comm) {
  for (const kind of [...CUDA_KINDS, "mpi:alloc_mem"]) {
    using memory = filled(3000, comm.rank + 1, kind);
    using sum = comm.allreduce(unlabelled(memory), "sum");
    assertEquals(sum.kind, kind);
    assertAll(sum, 6, kind);
    assertAll(comm.allreduce(arrayOver(memory), "sum"), 6, kind);
    assertEquals(comm.allgatherv(arrayOver(memory).subarray(0, 1)).data, Float32Array.of(1, 2, 3));
    comm.bcast(arrayOver(memory), { root: 1 });
    assertAll(memory, 2, kind);
  }
}

export function kindsThatAreNotInForceAreRefused(comm) {
  using device = filled(1, 0), pinned = filled(1, 0, "cuda:host");
  using managed = filled(1, 0, "cuda:managed"), host = filled(1, 0, "mpi:alloc_mem");
  const cases = [
    ["system", [device, pinned, managed], []],
    ["cuda:device", [new Float32Array(1), new Float32Array(0), host, pinned, managed], [device]],
    ["system,cuda:host", [device, unlabelled(device), arrayOver(managed)], [pinned, host]],
  ];
  for (const [kinds, refused, accepted] of cases) {
    using asserted = asserting(comm, kinds);
    for (const data of refused) {
      for (const call of [() => asserted.bcast(data), () => asserted.irecv(data)]) {
        const { code, message } = assertThrows(call, MpiError);
        assertEquals(code, "MEMORY_KIND");
        assertMatch(message, new RegExp(`the buffer is (a Float32Array|\\S+ memory).*"${kinds}"`));
      }
    }
    for (const data of accepted) asserted.send(data, PROC_NULL);
    assertEquals(asserted.allreduce(1, "sum"), comm.size);
  }
}

export function anUnprovidedAssertionIsIgnored(comm) {
  using ignored = asserting(comm, "cuda:device,rocm");
  assertEquals(ignored.explain().buffers, "any");
  assertMatch(accelerator(ignored).reason, /ignored because "rocm"/);
}

export function ranksStartOnDevicesInTurn(comm) {
  const { deviceCount } = cuda.status();
  assertEquals(cuda.device, comm.rank % deviceCount);
  assertThrows(() => cuda.setDevice(deviceCount), RangeError, `0 to ${deviceCount - 1}`);
  const streams = comm.objects.allgather(Deno.UnsafePointer.value(cuda.stream));
  assert(new Set(streams).size === comm.size && !streams.includes(0n));
}
