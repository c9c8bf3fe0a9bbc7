// Request CUDA memory, see what was provided, assert what each communicator will be given, and fall
// back to host memory without a GPU. Prints what the library decided, and the checks that it made.
//
//   deno run -A examples/memory_kinds.ts
import { type Communicator, cuda, type Data, launch, Memory } from "../mod.ts";

const CALLS = 100;

/** Reduces `data` many times on a communicator of its own, and reports on it. */
function demonstrate(world: Communicator, title: string, data: Data, assertion?: string): void {
  using comm = world.dup({ info: assertion ? { mpi_assert_memory_alloc_kinds: assertion } : {} });
  for (let call = 0; call < CALLS; call++) comm.allreduce(data, "max", { into: data });
  const [result] = data instanceof Memory ? data.toArray() : data;
  if (comm.rank !== 0) return;

  const { buffers, components } = comm.explain();
  const accelerator = components.find(({ name }) => name === "accelerator")!;
  const accepted = comm.getInfo().has("mpi_assert_memory_alloc_kinds");
  console.log(`
${title}
  assertion:      ${assertion ? `"${assertion}", ${accepted ? "accepted" : "ignored"}` : "none"}
  buffers:        ${buffers}
  accelerator:    ${accelerator.selected ? "selected" : "declined"}; ${accelerator.reason}
  pointer checks: ${comm.stats().pointerChecks} in ${CALLS} calls, whose result is ${result}`);
}

export default function main(comm: Communicator): void {
  const provided = comm.getInfo().get("mpi_memory_alloc_kinds")!;
  const hasDevice = provided.split(",").includes("cuda");
  if (comm.rank === 0) {
    console.log(`Requested "cuda"; provided "${provided}"`);
    if (!hasDevice) console.log(`Falling back to host memory: ${cuda.status().reason}`);
  }

  // A typed array can lie over device memory, so it is checked unless an assertion rules that out.
  const array = Int32Array.of(comm.rank);
  demonstrate(comm, "A typed array", array);
  demonstrate(comm, "A typed array, asserted to be host memory", array, "system");

  // Another library's pointer is of unknown kind too. Without a GPU, the assertion is ignored.
  using block = Memory.alloc(Int32Array, 1, { kind: hasDevice ? "cuda:device" : "mpi:alloc_mem" });
  block.copyFrom(Int32Array.of(comm.rank));
  using foreign = Memory.wrap(block.pointer!, Int32Array, 1);
  demonstrate(comm, "A wrapped pointer", foreign);
  demonstrate(comm, "A wrapped pointer, asserted to be device memory", foreign, "cuda:device");

  demonstrate(comm, `A Memory that knows its kind, ${block.kind}`, block);
}

if (import.meta.main) await launch(import.meta.url, { ranks: 2, memoryAllocKinds: "cuda" });
