// Programs that must end in MISMATCH. The report must name each line that ends in "// <".
import { create, ints, long, next, type Program, ringGraph } from "./kit.ts";

export const PROGRAMS: Record<string, Program> = {
  "the collectives differ"(comm) {
    if (comm.rank === 1) comm.barrier();
    else comm.allreduce(1, "sum");
  },
  "the roots differ"(comm) {
    comm.bcast(ints(), { root: comm.rank }); // <
  },
  "the reductions differ"(comm) {
    comm.reduce(ints(), comm.rank === 1 ? "max" : "sum"); // <
  },
  "the element types differ"(comm) {
    comm.allgather(comm.rank === 1 ? new Float32Array(4) : ints()); // <
  },
  "the lengths differ"(comm) {
    comm.allreduce(long().subarray(comm.rank), "sum"); // <
  },
  "one rank's collective does not block"(comm) {
    if (comm.rank === 1) comm.ibarrier().wait(); // <
    else comm.barrier(); // <
  },
  "nonblocking collectives start in another order"(comm) {
    const starts = [() => comm.ibcast(ints()), () => comm.iallreduce(ints(), "sum")];
    const requests = (comm.rank === 1 ? starts.reverse() : starts).map((start) => start());
    for (const request of requests) request.wait();
  },
  "a message has another type"(comm) {
    comm.sendrecv(ints(), next(comm), Float32Array);
  },
  "a gatherv's counts disagree"(comm) {
    comm.gatherv(ints(), { recvCounts: comm.rank === 0 ? [4, 4, 5] : undefined });
  },
  "an alltoallv's counts disagree"(comm) {
    comm.alltoallv(ints(3), [1, 1, 1], { recvCounts: comm.rank === 0 ? [1, 2, 1] : [1, 1, 1] });
  },
  "a reduceScatter's counts disagree"(comm) {
    comm.reduceScatter(ints(), "sum", { recvCounts: comm.rank === 0 ? [2, 1, 1] : [1, 1, 2] });
  },
  "a bundle's names differ"(comm) {
    comm.allreduce({ [comm.rank === 1 ? "bias" : "weights"]: ints() }, "sum");
  },
  "the grids differ"(comm) {
    comm.cartesian(comm.rank === 1 ? [1, 3] : [3, 1]);
  },
  "a graph's edges disagree"(comm) {
    comm.graph({ dests: [next(comm)], sources: [next(comm)] });
  },
  "a graph's collectives differ"(comm) {
    ringGraph(comm)[comm.rank === 1 ? "alltoall" : "allgather"](ints()); // <
  },
  "a file's flags differ"(comm, path) {
    comm.openFile(path, { write: true, create: true, truncate: comm.rank === 0 });
  },
  "the types of views differ"(comm, path) {
    create(comm, path).setView({ type: comm.rank === 1 ? Float64Array : Int32Array }); // <
  },
  "a window's types differ"(comm) {
    comm.allocWindow(comm.rank === 1 ? Float64Array : Int32Array, 4);
  },
};
