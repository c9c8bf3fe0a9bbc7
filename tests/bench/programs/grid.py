"""The grid on mpi4py, with warm buffers. grid.ts describes the method and the arguments."""

import sys

import numpy as np
from mpi4py import MPI
from timing import measure

PERIOD = 251
SMALL_OBJECT = {"id": 12345, "name": "particle", "position": [1.5, -2.25, 3.125], "alive": True}

comm = MPI.COMM_WORLD
rank, size = comm.rank, comm.size
peer = rank ^ 1


def pattern(owner, count, dtype, first=0):
    return np.resize(((np.arange(PERIOD) + first + 7 * owner) % PERIOD).astype(dtype), count)


def make_cell(name):
    """Returns a function that makes one call, and one that makes a call and checks its result."""
    operation, _, total = name.partition(":")
    dtype = {"pingpong": "f8", "allreduce": "f4", "bcast": "i4"}.get(operation, "u1")
    count = int(total or 0) // np.dtype(dtype).itemsize
    part = count // size
    data = pattern(rank, part if operation == "allgather" else count, dtype)
    output = np.zeros(count, dtype)

    def pingpong(call):
        if rank % 2 == 0:
            comm.Send(data, peer)
        comm.Recv(output, peer)
        if rank % 2 == 1:
            comm.Send(data, peer)

    def objects(call):
        if rank % 2 == 0:
            comm.send(SMALL_OBJECT, peer)
        value = comm.recv(source=peer)
        if rank % 2 == 1:
            comm.send(value, peer)
        return value

    step = {
        "barrier": lambda call: comm.Barrier(),
        "pingpong": pingpong,
        "objects": objects,
        "allreduce": lambda call: comm.Allreduce(data, output, MPI.SUM),
        "bcast": lambda call: comm.Bcast(data, call % size),
        "allgather": lambda call: comm.Allgather(data, output),
        "alltoall": lambda call: comm.Alltoall(data, output),
    }[operation]

    def is_right():
        data[:] = pattern(rank, len(data), dtype)
        output[:] = 255
        value = step(0)
        if operation == "objects":
            return value == SMALL_OBJECT
        if operation == "bcast":
            return np.array_equal(data, pattern(0, count, dtype))
        if operation == "pingpong":
            return np.array_equal(output, pattern(peer, count, dtype))
        if operation == "allreduce":
            return np.array_equal(output, sum(pattern(r, count, dtype) for r in range(size)))
        first = rank * part if operation == "alltoall" else 0
        parts = [pattern(r, part, dtype, first) for r in range(size)]
        return np.array_equal(output, np.concatenate(parts))

    return step, is_right


def main(mode, batch_ms, *names):
    if mode != "warm":
        sys.exit(f"Cannot time the mode {mode}: this program has only warm")
    batch_ms = float(batch_ms)
    cells = {name: make_cell(name) for name in names}
    for step, _ in cells.values():
        measure(step, batch_ms)
    for name, (step, is_right) in cells.items():
        microseconds = measure(step, batch_ms)
        if not is_right():
            print(f"rank {rank}: wrong result: {name}", file=sys.stderr, flush=True)
            comm.Abort(1)
        if rank == 0:
            print(name, microseconds)


main(*sys.argv[1:])
