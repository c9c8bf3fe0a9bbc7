// Two ranks on the library of strict.c, checked and then not. It ends with an abort.
import { type Communicator, Pool } from "../../../mod.ts";
import { pause } from "../../conformance/context.ts";

export function calls(comm: Communicator) {
  const first = comm.rank === 0, data = new Float64Array(5000);
  comm.allreduce(data, "sum", { into: first ? data : undefined });
  comm.split(0, { info: first ? { mpi_assert_memory_alloc_kinds: "system" } : {} }).free();
  const request = comm.objects.irecv();
  comm.barrier();
  comm.objects.send("hello", 1 - comm.rank);
  request.wait();
  comm.sendrecv(Int32Array.of(1), 1 - comm.rank, new Int32Array(1));
  if (first) console.log(comm.explain().components.find(({ name }) => name === "mpi").reason);
  comm.barrier();
}

export const stuck = (comm: Communicator) => comm.rank === 0 ? comm.barrier() : pause(Infinity);

if (import.meta.main) {
  for (const peers of [undefined, "any"] as const) {
    await using pool = await Pool.start(import.meta.url, { peers });
    await pool.run("calls");
    if (peers) await pool.run("stuck", [], { signal: AbortSignal.timeout(300) });
  }
}
