// One rank on the library of spy.c.
import { type Communicator, launch, Memory } from "../../../mod.ts";

const asserting = (kinds: string) => ({ info: { mpi_assert_memory_alloc_kinds: kinds } });

export default function main(comm: Communicator) {
  console.log(`the world provides ${comm.getInfo().get("mpi_memory_alloc_kinds")}`);
  using onDevice = comm.dup(asserting("cuda:device"));
  onDevice.dup().free();
  comm.dup(asserting("rocm")).free();
  comm.split(0, asserting("system")).free();

  using memory = Memory.alloc(Float32Array, 2000, { kind: "cuda:device" });
  console.log(`memory at ${Deno.UnsafePointer.value(memory.pointer)}`);
  onDevice.bcast(memory);
  const sending = onDevice.issend(memory, 0);
  onDevice.recv(memory);
  sending.wait();
  console.log(`${onDevice.stats().stagedBytes} bytes staged`);
}

if (import.meta.main) await launch(import.meta.url, { memoryAllocKinds: "cuda" });
