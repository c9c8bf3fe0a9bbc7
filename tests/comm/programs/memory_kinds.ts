// The rules for memory kinds on a host with no accelerator.
import { type Communicator, Info, launch, Memory } from "../../../mod.ts";
import { expect, expectEqual, expectError } from "../../conformance/expect.ts";

const PROVIDED = "mpi_memory_alloc_kinds";
const ASSERTED = "mpi_assert_memory_alloc_kinds";

const kindsOf = (comm: Communicator) => [PROVIDED, ASSERTED].map((key) => comm.getInfo().get(key));
const acceleratorOf = (comm: Communicator) =>
  comm.explain().components.find(({ name }) => name === "accelerator");

/** Every way to make a communicator from another. */
function children(parent: Communicator, info?: Record<string, string>): Communicator[] {
  return [parent.dup({ info }), parent.split(0, { info }), parent.cartesian([0], { info }).comm];
}

export const checks = {
  "the world provides mpi,system, and explain() gives every component's reason"(comm) {
    expectEqual(kindsOf(comm), ["mpi,system", undefined]);
    const { buffers, components } = comm.explain();
    expectEqual([buffers, acceleratorOf(comm).selected], ["host", false]);
    expect(components.some(({ selected }) => selected));
    expectEqual(new Set(components.map(({ name }) => name)).size, components.length);
    for (const { reason } of components) expect(reason.length > 10, `a poor reason: ${reason}`);
  },

  "an assertion that the world provides is returned unchanged under both keys"(comm) {
    const assertions = [
      "system",
      "",
      " MPI:alloc_mem , System",
      "mpi:alloc_mem:win_allocate",
      "mpi",
    ];
    for (const assertion of assertions) {
      for (const child of children(comm, { [ASSERTED]: assertion })) {
        expectEqual(kindsOf(child), [assertion, assertion]);
        expectEqual([child.explain().buffers, acceleratorOf(child).selected], ["host", false]);
        expectEqual(child.allreduce(Int8Array.of(1), "sum"), Int8Array.of(2));
      }
    }
  },

  "any other assertion is ignored whole, and explain() says why"(comm: Communicator) {
    for (const entry of ["cuda:device", "rocm", "sys", "systems", "system:heap", "mpi:alloc"]) {
      for (const child of children(comm, { [ASSERTED]: `system,${entry}` })) {
        expectEqual([kindsOf(child), child.explain().buffers], [["mpi,system", undefined], "host"]);
        const { reason } = acceleratorOf(child);
        expect(reason.includes(entry) && reason.includes("ignored"), reason);
      }
    }
  },

  "a new communicator starts from the world's kinds, not from its parent's"(comm: Communicator) {
    const parent = comm.dup({ info: { [ASSERTED]: "system" } });
    const grid = comm.cartesian([0, 0], { info: { [ASSERTED]: "system" } });
    const forged = comm.dup({ info: { [PROVIDED]: "cuda" } });
    for (const child of [...children(parent), grid.sub([true, false]).comm, forged]) {
      expectEqual(kindsOf(child), ["mpi,system", undefined]);
    }
  },

  "ranks may assert differently"(comm: Communicator) {
    const child = comm.dup({ info: comm.rank ? { [ASSERTED]: "system" } : {} });
    expectEqual(child.objects.allgather(kindsOf(child)[0]), ["mpi,system", "system"]);
  },

  "a communicator keeps its own copy of its info and its explanation"(comm: Communicator) {
    const info = new Info({ [ASSERTED]: "system", note: "kept" });
    const child = comm.dup({ info });
    expectEqual(info.has(PROVIDED), false);
    info.set(ASSERTED, "mpi").set("note", "changed");
    child.getInfo().set(PROVIDED, "cuda").delete(ASSERTED);
    child.explain().components.length = 0;
    expect(child.getInfo() instanceof Info);
    expectEqual([kindsOf(child), child.getInfo().get("note")], [["system", "system"], "kept"]);
    expect(acceleratorOf(child));
  },

  "on a host communicator, Memory of a CUDA kind is MEMORY_KIND"(comm: Communicator) {
    const array = new Float32Array(2);
    for (const kind of ["cuda:host", "cuda:device", "cuda:managed"]) {
      // Refused for its declared kind, so the pointer is never used.
      const memory = Memory.wrap(Deno.UnsafePointer.of(array), Float32Array, 2, { kind });
      const calls = [
        () => comm.send(memory, 0),
        () => comm.irecv(memory),
        () => comm.sendrecv(array, 0, memory),
        () => comm.bcast(memory),
        () => comm.ialltoall(memory),
        () => comm.allreduce(array, "sum", { into: memory }),
      ];
      for (const call of calls) expectError(call, "MEMORY_KIND", kind);
    }
  },

  "a host communicator checks no pointer and stages nothing"(comm: Communicator) {
    const array = Float32Array.of(1, 2);
    using allocated = Memory.alloc(Float32Array, 2).copyFrom(array);
    const unknown = Memory.wrap(Deno.UnsafePointer.of(array), Float32Array, 2);
    for (const data of [array, allocated, unknown]) {
      const into = new Float32Array(2);
      expectEqual(comm.allreduce(data, "sum", { into }), Float32Array.of(2, 4));
      expectEqual(comm.sendrecv(data, 1 - comm.rank, into).data, array);
    }
    const { pointerChecks, stagedBytes } = comm.stats();
    expectEqual([pointerChecks, stagedBytes], [0, 0]);
  },

  "stats() is a snapshot of this rank's sends"(world: Communicator) {
    using comm = world.dup();
    const before = comm.stats();
    expectEqual(before, { pointerChecks: 0, stagedBytes: 0, messagesSent: 0, bytesSent: 0 });
    const long = new Float64Array(100_000);
    if (comm.rank === 0) {
      comm.send(long, 1);
      comm.ssend(Int8Array.of(1), 1);
    } else {
      comm.recv(long);
      comm.recv(Int8Array);
    }
    const { messagesSent, bytesSent } = comm.stats();
    expectEqual([messagesSent, bytesSent], comm.rank ? [0, 0] : [2, 800_001]);
    expectEqual(before.messagesSent, 0);
  },
};

export default function providedKinds(comm: Communicator) {
  return comm.getInfo().get(PROVIDED);
}

if (import.meta.main) {
  console.log(...await launch(import.meta.url, { ranks: 1, memoryAllocKinds: Deno.args[0] }));
}
