// Rank functions for corners_test.ts.
import { MpiRequest } from "../../mod.ts";

export function growWhilePending(comm) {
  const buffer = new SharedArrayBuffer(16, { maxByteLength: 64 }), data = new Float64Array(buffer);
  data.fill(comm.rank + 1);
  if (comm.rank === 1) comm.recv(Uint8Array, { source: 0 });
  const request = comm.iallreduce(data, "sum", { into: data });
  buffer.grow(32);
  data.fill(9, 2);
  if (comm.rank === 0) comm.send(new Uint8Array(0), 1);
  request.wait();
  return [...data];
}

export function shiftThroughAlias(comm) {
  const length = 20_000, buffer = new SharedArrayBuffer(8 * (length + 100));
  const data = new Float64Array(buffer, 0, length);
  const into = new Float64Array(structuredClone(buffer), 800, length);
  data.forEach((_, i) => data[i] = i);
  return comm.allreduce(data, "sum", { into }).every((sum, i) => sum === comm.size * i);
}

export function failInsideProgress(comm) {
  const large = () => new Float64Array(10_000);
  const throwing = {
    combine() {
      throw new Error("from combine");
    },
  };
  const requests = [comm.iallreduce(Float64Array.of(1), throwing)];
  for (let i = 0; i < 3; i++) requests.push(comm.iallreduce(large(), "sum"));
  MpiRequest.waitAll(requests);
}

export function ranksTotal(comm) {
  return comm.allreduce(1, "sum");
}

export async function barrierWithout(comm, absent) {
  if (comm.rank === absent) await new Promise((resolve) => setTimeout(resolve, 1500));
  const request = comm.ibarrier();
  for (let message = "";;) {
    try {
      request.wait();
      return message;
    } catch (error) {
      message ||= error.message;
    }
  }
}

/** Rank 0 fills the heap, rank 1 empties it, and then rank 1 needs blocks of its own. */
export function sendAfterFullHeap(comm) {
  const data = new Uint8Array(4096), inbox = comm.dup();
  let sent = 0, code;
  try {
    if (comm.rank === 0) { for (;; sent++) inbox.send(data, 1); }
  } catch (error) {
    code = error.code;
  }
  sent = comm.allreduce(sent, "sum");
  if (comm.rank === 1) { for (let i = 0; i < sent; i++) inbox.recv(data, { source: 0 }); }
  comm.barrier();
  let total = 0;
  for (let i = 0; i < 1000; i++) {
    if (comm.rank === 1) inbox.send(new Int32Array(100).fill(i), 0);
  }
  comm.barrier();
  for (let i = 0; i < 1000; i++) if (comm.rank === 0) total += inbox.recv(Int32Array).data[99];
  return [code, total];
}

const CALLS = {
  barrier: (comm) => comm.barrier(),
  bcast: (comm, data) => comm.bcast(data),
  ibcast: (comm, data) => comm.ibcast(data).wait(),
  allreduce: (comm, data) => comm.allreduce(data, "sum", { into: data }),
  iallreduce: (comm, data) => comm.iallreduce(data, "sum", { into: data }).wait(),
  allgather: (comm, data) => comm.allgather(data, { into: new Int32Array(2 * data.length) }),
  alltoall: (comm, data) => comm.alltoall(data, { into: data.slice() }),
};

/** Each rank makes its own call, after enough that agree to take the board round its ring. */
export function callApart(comm, calls) {
  for (let i = 0; i < 70; i++) comm.barrier();
  const [name, length] = calls[comm.rank];
  CALLS[name](comm, new Int32Array(length));
}

/** Rank 1 never makes the second call, so rank 0 must never get past it to set `hasReturned`. */
export function queueBehindFailure(comm: Communicator, hasReturned: Int32Array) {
  if (comm.rank === 1) Atomics.wait(hasReturned, 0, 0, 50);
  const combine = () => {
    if (comm.rank === 0) throw new Error("from combine");
  };
  const first = comm.iallreduce(Int32Array.of(1), { combine });
  if (comm.rank === 1) return void first.wait();
  comm.allreduce(Int32Array.of(5), "sum");
  hasReturned[0] = 1;
}
