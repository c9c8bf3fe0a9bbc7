"""Every kind of small call on mpi4py, as call_loops.ts makes them. calls.ts describes the arguments."""

import sys

import numpy as np
from mpi4py import MPI
from timing import measure

WINDOW = 32

comm = MPI.COMM_WORLD
rank, size = comm.rank, comm.size
peer, left, right = rank ^ 1, (rank - 1) % size, (rank + 1) % size


def make_step(name):
    kind, _, total = name.partition(":")
    block = int(total or 0) // 8
    one, result = np.ones(block), np.zeros(block)
    many, results = np.ones(size * block), np.zeros(size * block)
    outgoing, incoming = list(np.ones((WINDOW, block))), list(np.zeros((WINDOW, block)))
    counts, own = [block] * size, np.full(size, block, "i")
    learnt, status = np.zeros(size, "i"), MPI.Status()

    def pingpong(call):
        if rank < peer:
            comm.Send(one, peer)
        comm.Recv(result, peer, 0)
        if rank > peer:
            comm.Send(one, peer)

    def pingpong_any(call):
        if rank < peer:
            comm.Send(one, peer)
        comm.Recv(result, status=status)
        if rank > peer:
            comm.Send(one, status.source)

    def halo(call):
        MPI.Request.Waitall([
            comm.Irecv(incoming[0], left, 1),
            comm.Irecv(incoming[1], right, 0),
            comm.Isend(outgoing[0], left, 0),
            comm.Isend(outgoing[1], right, 1),
        ])

    def window(call):
        receives = [comm.Irecv(each, peer, 0) for each in incoming]
        MPI.Request.Waitall(receives + [comm.Isend(each, peer) for each in outgoing])

    def gatherv_uncounted(call):
        comm.Gather(own[:1], learnt, call % size)
        comm.Gatherv(one, [results, learnt], call % size)

    def scatterv_uncounted(call):
        comm.Scatter(own, learnt[:1], call % size)
        comm.Scatterv([many, counts], np.empty(learnt[0]), call % size)

    def allgatherv_uncounted(call):
        comm.Allgather(own[:1], learnt)
        comm.Allgatherv(one, [results, learnt])

    def alltoallv_uncounted(call):
        comm.Alltoall(own, learnt)
        comm.Alltoallv([many, counts], [results, learnt])

    return {
        "barrier": lambda call: comm.Barrier(),
        "ibarrier": lambda call: comm.Ibarrier().Wait(),
        "pingpong": pingpong,
        "pingpong-any": pingpong_any,
        "sendrecv": lambda call: comm.Sendrecv(one, peer, 0, result, peer, 0),
        "halo": halo,
        "window": window,
        "bcast": lambda call: comm.Bcast(one, call % size),
        "reduce": lambda call: comm.Reduce(one, result, MPI.SUM, call % size),
        "allreduce": lambda call: comm.Allreduce(one, result),
        "iallreduce": lambda call: comm.Iallreduce(one, result).Wait(),
        "scan": lambda call: comm.Scan(one, result),
        "reduceScatter": lambda call: comm.Reduce_scatter_block(many, result),
        "gather": lambda call: comm.Gather(one, results, call % size),
        "gatherv": lambda call: comm.Gatherv(one, [results, counts], call % size),
        "gatherv-uncounted": gatherv_uncounted,
        "scatter": lambda call: comm.Scatter(many, result, call % size),
        "scatterv": lambda call: comm.Scatterv([many, counts], result, call % size),
        "scatterv-uncounted": scatterv_uncounted,
        "allgather": lambda call: comm.Allgather(one, results),
        "allgatherv": lambda call: comm.Allgatherv(one, [results, counts]),
        "allgatherv-uncounted": allgatherv_uncounted,
        "alltoall": lambda call: comm.Alltoall(many, results),
        "alltoallv": lambda call: comm.Alltoallv([many, counts], [results, counts]),
        "alltoallv-uncounted": alltoallv_uncounted,
    }[kind]


def main(mode, batch_ms, *names):
    if mode != "warm":
        sys.exit(f"Cannot time the mode {mode}: this program has only warm")
    for name in names:
        microseconds = measure(make_step(name), float(batch_ms))
        if rank == 0:
            print(name, microseconds)


main(*sys.argv[1:])
