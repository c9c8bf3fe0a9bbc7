// Each kind of call, as the loop that a program would write. Roots rotate, so that no rank can run
// ahead of the others. Ranks pair off as 0 and 1, 2 and 3, and so on; a halo goes round a ring.
import { type Communicator, MpiRequest } from "../../../mod.ts";

export const WINDOW = 32;

export interface Buffers {
  input: Float64Array;
  output: Float64Array;
  /** The length of a block, once for each rank. */
  counts: number[];
}

function blocksOf(array: Float64Array, count: number): Float64Array[] {
  const length = array.length / count;
  return Array.from({ length: count }, (_, i) => array.subarray(i * length, (i + 1) * length));
}

export const LOOPS = {
  "barrier"(comm, _, calls) {
    for (let call = 0; call < calls; call++) comm.barrier();
  },
  "ibarrier"(comm, _, calls) {
    for (let call = 0; call < calls; call++) comm.ibarrier().wait();
  },
  "pingpong"(comm, { input, output }, calls) {
    const peer = comm.rank ^ 1;
    for (let call = 0; call < calls; call++) {
      if (comm.rank < peer) comm.send(input, peer);
      comm.recv(output, { source: peer, tag: 0 });
      if (comm.rank > peer) comm.send(input, peer);
    }
  },
  "pingpong-any"(comm, { input, output }, calls) {
    const peer = comm.rank ^ 1;
    for (let call = 0; call < calls; call++) {
      if (comm.rank < peer) comm.send(input, peer);
      const { source } = comm.recv(output);
      if (comm.rank > peer) comm.send(input, source);
    }
  },
  "sendrecv"(comm, { input, output }, calls) {
    const peer = comm.rank ^ 1;
    for (let call = 0; call < calls; call++) {
      comm.sendrecv(input, peer, output, { source: peer, tag: 0 });
    }
  },
  "halo"(comm, { input, output }, calls) {
    const [left, right] = [(comm.rank + comm.size - 1) % comm.size, (comm.rank + 1) % comm.size];
    const [toLeft, toRight] = blocksOf(input, 2), [fromLeft, fromRight] = blocksOf(output, 2);
    for (let call = 0; call < calls; call++) {
      MpiRequest.waitAll([
        comm.irecv(fromLeft!, { source: left, tag: 1 }),
        comm.irecv(fromRight!, { source: right, tag: 0 }),
        comm.isend(toLeft!, left, { tag: 0 }),
        comm.isend(toRight!, right, { tag: 1 }),
      ]);
    }
  },
  "window"(comm, { input, output }, calls) {
    const peer = comm.rank ^ 1;
    const [outgoing, incoming] = [blocksOf(input, WINDOW), blocksOf(output, WINDOW)];
    for (let call = 0; call < calls; call++) {
      const requests: MpiRequest<unknown>[] = [];
      for (const block of incoming) requests.push(comm.irecv(block, { source: peer, tag: 0 }));
      for (const block of outgoing) requests.push(comm.isend(block, peer));
      MpiRequest.waitAll(requests);
    }
  },
  "bcast"(comm, { input, output }, calls) {
    for (let call = 0; call < calls; call++) {
      const root = call % comm.size;
      comm.bcast(comm.rank === root ? input : output, { root });
    }
  },
  "reduce"(comm, { input, output }, calls) {
    for (let call = 0; call < calls; call++) {
      comm.reduce(input, "sum", { root: call % comm.size, into: output });
    }
  },
  "allreduce"(comm, { input, output }, calls) {
    for (let call = 0; call < calls; call++) comm.allreduce(input, "sum", { into: output });
  },
  "iallreduce"(comm, { input, output }, calls) {
    for (let call = 0; call < calls; call++) comm.iallreduce(input, "sum", { into: output }).wait();
  },
  async "iallreduce-awaited"(comm, { input, output }, calls) {
    for (let call = 0; call < calls; call++) await comm.iallreduce(input, "sum", { into: output });
  },
  "scan"(comm, { input, output }, calls) {
    for (let call = 0; call < calls; call++) comm.scan(input, "sum", { into: output });
  },
  "reduceScatter"(comm, { input, output }, calls) {
    for (let call = 0; call < calls; call++) comm.reduceScatter(input, "sum", { into: output });
  },
  "gather"(comm, { input, output }, calls) {
    for (let call = 0; call < calls; call++) {
      comm.gather(input, { root: call % comm.size, into: output });
    }
  },
  "gatherv"(comm, { input, output, counts }, calls) {
    for (let call = 0; call < calls; call++) {
      comm.gatherv(input, { root: call % comm.size, recvCounts: counts, into: output });
    }
  },
  "gatherv-uncounted"(comm, { input, output }, calls) {
    for (let call = 0; call < calls; call++) {
      comm.gatherv(input, { root: call % comm.size, into: output });
    }
  },
  "scatter"(comm, { input, output }, calls) {
    for (let call = 0; call < calls; call++) {
      comm.scatter(input, output, { root: call % comm.size });
    }
  },
  "scatterv"(comm, { input, output, counts }, calls) {
    for (let call = 0; call < calls; call++) {
      comm.scatterv(input, output, { root: call % comm.size, sendCounts: counts });
    }
  },
  "scatterv-uncounted"(comm, buffers, calls) {
    const { input, counts } = buffers;
    for (let call = 0; call < calls; call++) {
      const root = call % comm.size;
      buffers.output = comm.scatterv(input, Float64Array, { root, sendCounts: counts });
    }
  },
  "allgather"(comm, { input, output }, calls) {
    for (let call = 0; call < calls; call++) comm.allgather(input, { into: output });
  },
  "allgatherv"(comm, { input, output, counts }, calls) {
    for (let call = 0; call < calls; call++) {
      comm.allgatherv(input, { recvCounts: counts, into: output });
    }
  },
  "allgatherv-uncounted"(comm, { input, output }, calls) {
    for (let call = 0; call < calls; call++) comm.allgatherv(input, { into: output });
  },
  "alltoall"(comm, { input, output }, calls) {
    for (let call = 0; call < calls; call++) comm.alltoall(input, { into: output });
  },
  "alltoallv"(comm, { input, output, counts }, calls) {
    for (let call = 0; call < calls; call++) {
      comm.alltoallv(input, counts, { recvCounts: counts, into: output });
    }
  },
  "alltoallv-uncounted"(comm, { input, output, counts }, calls) {
    for (let call = 0; call < calls; call++) comm.alltoallv(input, counts, { into: output });
  },
} satisfies Record<string, (comm: Communicator, buffers: Buffers, calls: number) => unknown>;
