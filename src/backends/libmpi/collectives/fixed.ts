// The collectives in which all blocks have one length. Each is one call of libmpi.

import type { Handle } from "../../../../ffi/mpi/library.ts";
import { viewAt } from "../../../../ffi/mpi/memory.ts";
import { overlapOffset } from "../../../core/buffers.ts";
import { lengthOf, type TypedArray, UINT32, UINT64 } from "../../../core/element_types.ts";
import { BUILTIN_REDUCTIONS, type Reduction } from "../../../core/reductions.ts";
import * as op from "../../../calls/operations.ts";
import { blocking, type LibraryComm } from "../library_comm.ts";
import { datatypeOf } from "../datatypes.ts";
import { MPI, mpi, raw, request } from "../library.ts";
import { type Call, overlapsBadly } from "../../../calls/call.ts";

const operations = BUILTIN_REDUCTIONS.map(({ name }) => MPI[name.toUpperCase() as "SUM"]);
let inPlace: TypedArray | undefined;

export function operationOf(reduction: Reduction): Handle {
  return operations[reduction.code] as Handle;
}

let unsignedOrder: boolean | undefined;

/** MPICH 4.0 takes the maximum of unsigned integers as if they were signed. */
export function comparesUnsigned(): boolean {
  return unsignedOrder ??= [UINT32, UINT64].every((type) => {
    const largest = new Uint8Array(type.bytes).fill(0xff), result = new Uint8Array(type.bytes);
    mpi.MPI_Reduce_local(largest, result, 1, datatypeOf(type), MPI.MAX);
    return result[0] === 0xff;
  });
}

/** What to pass as the send buffer, or null if it has to be a copy of the input. */
export function sendBufferOf(
  call: Call,
  rank: number,
  allInPlace: boolean,
): TypedArray | undefined | null {
  const { input, output, operation } = call;
  if (!input || !output || operation === op.BCAST) return input;
  if (overlapOffset(input, output, call.type) === undefined) return input;
  // Without a root, MPI_IN_PLACE is for all ranks or none.
  // MPICH 4.0 reads from MPI_IN_PLACE itself in a long reduction to any root but 0.
  const allowed = (operation === op.REDUCE && rank === 0) || operation === op.GATHER ||
    (allInPlace && (operation === op.ALLREDUCE || operation === op.ALLGATHER));
  return allowed && !overlapsBadly(call, rank) ? inPlace ??= viewAt(MPI.IN_PLACE) : null;
}

/** The number of elements in one rank's block, on which all ranks agree. */
export function blockLength({ operation, length, output }: Call, size: number): number {
  if (operation === op.SCATTER) return lengthOf(output!);
  return operation === op.ALLTOALL ? length / size : length;
}

/** Runs the call, and returns libmpi's error code. */
export function runFixed(call: Call, { comm }: LibraryComm, n: number, send?: TypedArray): number {
  blocking.enter(call.word, call.length);
  const code = callLibrary(call, comm, n, send);
  blocking.leave();
  return code;
}

function callLibrary(call: Call, comm: Handle, n: number, send?: TypedArray): number {
  const { root, reduction } = call, type = datatypeOf(call.type);
  const from = raw(send), to = raw(call.output);
  switch (call.operation) {
    case op.BARRIER:
      return mpi.MPI_Barrier(comm);
    case op.BCAST:
      return mpi.MPI_Bcast(to, n, type, root, comm);
    case op.REDUCE:
      return mpi.MPI_Reduce(from, to, n, type, operationOf(reduction!), root, comm);
    case op.ALLREDUCE:
      return mpi.MPI_Allreduce(from, to, n, type, operationOf(reduction!), comm);
    case op.SCAN:
      return mpi.MPI_Scan(from, to, n, type, operationOf(reduction!), comm);
    case op.EXSCAN:
      return mpi.MPI_Exscan(from, to, n, type, operationOf(reduction!), comm);
    case op.GATHER:
      return mpi.MPI_Gather(from, n, type, to, n, type, root, comm);
    case op.ALLGATHER:
      return mpi.MPI_Allgather(from, n, type, to, n, type, comm);
    case op.ALLTOALL:
      return mpi.MPI_Alltoall(from, n, type, to, n, type, comm);
    default:
      return mpi.MPI_Scatter(from, n, type, to, n, type, root, comm);
  }
}

/** Starts the call's nonblocking twin, into the `request` slot. */
export function startFixed(
  call: Call,
  { comm }: LibraryComm,
  n: number,
  send?: TypedArray,
): number {
  const { root, reduction } = call, type = datatypeOf(call.type);
  const from = raw(send), to = raw(call.output), started = request.pointer;
  switch (call.operation) {
    case op.BARRIER:
      return mpi.MPI_Ibarrier(comm, started);
    case op.BCAST:
      return mpi.MPI_Ibcast(to, n, type, root, comm, started);
    case op.REDUCE:
      return mpi.MPI_Ireduce(from, to, n, type, operationOf(reduction!), root, comm, started);
    case op.ALLREDUCE:
      return mpi.MPI_Iallreduce(from, to, n, type, operationOf(reduction!), comm, started);
    case op.SCAN:
      return mpi.MPI_Iscan(from, to, n, type, operationOf(reduction!), comm, started);
    case op.EXSCAN:
      return mpi.MPI_Iexscan(from, to, n, type, operationOf(reduction!), comm, started);
    case op.GATHER:
      return mpi.MPI_Igather(from, n, type, to, n, type, root, comm, started);
    case op.ALLGATHER:
      return mpi.MPI_Iallgather(from, n, type, to, n, type, comm, started);
    case op.ALLTOALL:
      return mpi.MPI_Ialltoall(from, n, type, to, n, type, comm, started);
    default:
      return mpi.MPI_Iscatter(from, n, type, to, n, type, root, comm, started);
  }
}
