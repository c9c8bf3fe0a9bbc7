"""Timing on mpi4py, as timing.ts does it."""

import statistics

from mpi4py import MPI

BATCHES = 3

comm = MPI.COMM_WORLD


def time_batch(step, calls):
    comm.Barrier()
    start = MPI.Wtime()
    for call in range(calls):
        step(call)
    return comm.allreduce((MPI.Wtime() - start) * 1e3, MPI.MAX)


def measure(step, batch_ms):
    calls, batches = 2, []
    while len(batches) < BATCHES:
        ms = time_batch(step, calls)
        if ms >= (batch_ms / 2 if batches else batch_ms):
            batches.append(ms)
        else:
            calls, batches = 2 * calls, []
    return statistics.median(batches) * 1e3 / calls
