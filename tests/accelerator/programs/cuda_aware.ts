// Two ranks on the library of cuda_aware.c. Rank 0 prints which way each call's data went.
//
//   mpiexec -n 2 deno run -A cuda_aware.ts PEERS
import { assertEquals } from "@std/assert";
import { launch, MpiRequest } from "../../../mod.ts";
import { filled, queueUpdate, stagedBy } from "./ranks.ts";

const LENGTH = 40_000;

const { device_pointers_taken: pointersTaken } = Deno.dlopen(Deno.env.get("MPI4DENO_LIBMPI")!, {
  device_pointers_taken: { parameters: [], result: "i32" },
}).symbols;

/** Rank r's `data` holds 10 + r. Each call returns a result, and the values that it must hold. */
function callsOf(comm, data, into) {
  const peer = 1 - comm.rank, half = data.subarray(LENGTH / 2), own = [10 + comm.rank];
  return {
    send() {
      if (comm.rank === 0) comm.send(data, 1);
      else comm.recv(data);
      return [data, [10]];
    },
    isend() {
      const sending = comm.isend(data, peer);
      comm.probe();
      MpiRequest.waitAll([comm.irecv(into), sending]);
      return [into, [10 + peer]];
    },
    shortSend: () => [comm.sendrecv(data.subarray(0, 4), peer, Float32Array).data, [10 + peer]],
    bcast: () => [comm.bcast(data, { root: 1 }), [11]],
    reduce: () => comm.reduce(data, "sum", { into }) ? [into, [21]] : [data, own],
    allreduce: () => [comm.allreduce(data, "sum", { into }), [21]],
    scan: () => [comm.scan(data, "sum", { into }), [comm.rank === 0 ? 10 : 21]],
    gather: () => comm.gather(half, { into }) ? [into, [10, 11]] : [data, own],
    scatter: () => [comm.scatter(data, into.subarray(LENGTH / 2)), [10]],
    allgather: () => [comm.allgather(half, { into }), [10, 11]],
    alltoall: () => [comm.alltoall(data, { into }), [10, 11]],
    exscan: () => [comm.exscan(data, "sum", { into }), [comm.rank * 10]],
    iallreduce: () => [comm.iallreduce(data, "sum", { into }).wait(), [21]],
    allgatherv: () => [comm.allgatherv(half, { into }).data, [10, 11]],
  };
}

export default function main(comm) {
  using data = filled(LENGTH, 0), into = filled(LENGTH, 0);
  const ways = {};
  for (const [name, call] of Object.entries(callsOf(comm, data, into))) {
    // A call that did not wait for these would send stale data, or lose its result.
    queueUpdate(data, 0, 10 + comm.rank);
    queueUpdate(into, 0, -1);
    const before = pointersTaken();
    let result, expected;
    const staged = stagedBy(comm, () => [result, expected] = call());
    assertEquals([...new Set(result.toArray?.() ?? result)], expected, name);
    const anyRank = (did: boolean) => comm.allreduce(did, "lor");
    const way = [anyRank(pointersTaken() > before) && "passed", anyRank(staged > 0) && "staged"];
    (ways[way.filter(Boolean).join(" and ")] ??= []).push(name);
  }
  if (comm.rank === 0) console.log(JSON.stringify(ways));
}

if (import.meta.main) {
  await launch(import.meta.url, { memoryAllocKinds: "cuda", peers: Deno.args[0] });
}
