"""The sort and the join of records.ts, as a user of mpi4py and NumPy would write them."""
import sys

import numpy as np
from mpi4py import MPI

comm = MPI.COMM_WORLD
SCALE = 100 if sys.argv[1].endswith(":trial") else 1
ROWS, CUSTOMERS = 3_000_000 // SCALE, 300_000 // SCALE


def share(total):
    return np.arange(total * comm.rank // comm.size, total * (comm.rank + 1) // comm.size)


def scramble(values):
    values = values.astype(np.uint32)
    values = (values ^ values >> 15) * np.uint32(0x2C1B3C6D) + np.uint32(1)
    return ((values ^ values >> 12) * np.uint32(0x297A2D39) >> 1).astype(np.int64)


def exchange(columns, owners):
    order = np.argsort(owners.astype(np.uint8), kind="stable")
    sent = np.bincount(owners, minlength=comm.size)
    got = np.empty_like(sent)
    comm.Alltoall(sent, got)
    results = [np.empty(got.sum(), column.dtype) for column in columns]
    for column, result in zip(columns, results):
        comm.Alltoallv([column[order], sent], [result, got])
    return results


def sort():
    ids = share(ROWS).astype(np.int32)
    keys = scramble(ids) / 2**31

    def work():
        sample = np.sort(np.concatenate(comm.allgather(keys[:: max(1, len(keys) // 1024)])))
        splitters = sample[np.arange(1, comm.size) * len(sample) // comm.size]
        key, id = exchange([keys, ids], np.searchsorted(splitters, keys))
        order = np.argsort(key, kind="stable")
        key, id = key[order], id[order]
        return lambda: (np.diff(key) >= 0).all() and (scramble(id) / 2**31 == key).all()

    return work


def join():
    def id_of(customers):
        return (customers * 2654435761 % 2**30).astype(np.int32)

    customers, orders = id_of(share(CUSTOMERS)), id_of(scramble(share(ROWS)) % CUSTOMERS)
    rates, amounts = (customers % 7).astype(float), (share(ROWS) % 100).astype(float)

    def work():
        known, rate = exchange([customers, rates], customers % comm.size)
        id, amount = exchange([orders, amounts], orders % comm.size)
        order = np.argsort(known)
        price = amount * rate[order][np.searchsorted(known[order], id)]
        return lambda: comm.allreduce(price.sum()) == comm.allreduce((orders % 7 * amounts).sum())

    return work


cell = sys.argv[1]
work = {"sort": sort, "join": join}[cell.split(":")[0]]()
comm.Barrier()
start = MPI.Wtime()
check = work()
seconds = comm.allreduce(MPI.Wtime() - start, MPI.MAX)
assert check(), f"Wrong result: {cell}"
if comm.rank == 0:
    print(cell, seconds * 1e6)
