// Buffers that are not where an assertion, or their own kind, says. It needs CUDA or its stand-in.
import assert from "node:assert/strict";
import { type Communicator, launch, Memory, Region } from "../../../mod.ts";
import { next } from "./kit.ts";

const asserting = (kinds: string) => ({ info: { mpi_assert_memory_alloc_kinds: kinds } });
const arrayOver = ({ pointer, byteLength }: Memory) =>
  new Int32Array(Deno.UnsafePointerView.getArrayBuffer(pointer, byteLength));

export default function main(comm: Communicator, path: string) {
  const onHost = asserting("mpi,system");
  using host = comm.dup(onHost), device = comm.dup(asserting("cuda:device"));
  using grid = comm.cartesian([0], onHost), halo = grid.halo({ shape: [6] });
  using file = comm.openFile(path, { write: true, create: true, ...onHost });
  using win = comm.allocWindow(Int32Array, 6, onHost);
  const [plain, ...onCuda] = ["mpi:alloc_mem", "cuda:device", "cuda:managed", "cuda:host"]
    .map((kind) => Memory.alloc(Int32Array, 6, { kind }).copyFrom(new Int32Array(6).fill(1)));
  const refuses = (call: () => unknown, kind: string) =>
    assert.throws(call, {
      code: "MEMORY_KIND",
      message: RegExp(`kinds.ts:\\d+: .* is ${kind} memory`),
    });

  for (const memory of onCuda) {
    const array = arrayOver(memory), region = Region.indexed(array, [0, 2]);
    for (
      const call of [
        () => host.send(array, next(comm)),
        () => host.irecv(array),
        () => host.isend(region, next(comm)),
        () => host.allreduce(new Int32Array(6), "sum", { into: array }),
        () => host.ibcast({ array }),
        () => host.sendInit(array, 0),
        () => halo.iexchange(array),
        () => file.writeAt(0, array),
        () => win.put(array, 0),
        () => win.iget(array, 0),
        () => comm.bcast(Memory.wrap(memory.pointer, Int32Array, 6, { kind: "system" })),
      ]
    ) refuses(call, memory.kind);
    const total = comm.iallreduce(array, "sum", { into: new Int32Array(6) }).wait();
    assert.equal(total[0], comm.size);
  }
  refuses(() => device.bcast(Memory.wrap(plain.pointer, Int32Array, 6)), "system");
  device.ibcast(Memory.wrap(onCuda[0].pointer, Int32Array, 6)).wait();
  host.iallreduce(arrayOver(plain), "sum").wait();
}

if (import.meta.main) {
  await launch(import.meta.url, {
    ranks: 2,
    check: true,
    memoryAllocKinds: "cuda",
    args: Deno.args,
  });
}
