import type { Communicator } from "../../mod.ts";

const FAULTS = {
  shortPart(comm: Communicator) {
    if (comm.rank === 0) comm.alltoallw([undefined, new Int32Array(2)], [undefined, undefined]);
    else comm.alltoallw([undefined, undefined], [new Int32Array(3), undefined]);
  },
  otherCall(comm: Communicator) {
    if (comm.rank === 0) comm.alltoallw([undefined, undefined], [undefined, undefined]);
    else comm.barrier();
  },
  otherType(comm: Communicator) {
    comm.cartesian([0]).halo({ shape: [4] }).exchange(new [Int32Array, Float32Array][comm.rank](4));
  },
  absentNeighbour(comm: Communicator) {
    const graph = comm.graph({ dests: [comm.rank ^ 1] });
    if (comm.rank === 0) graph.allgather(new Int32Array(1));
  },
};

export default function main(comm: Communicator, fault: keyof typeof FAULTS) {
  FAULTS[fault](comm);
}
