// The straight path of short blocking calls, on which every nanosecond here is added to C's time.

import * as op from "../../core/signature.ts";
import type { MpiChannel } from "../../transport/mpi/channel.ts";
import { datatypeOf, MAX_COUNT } from "../../transport/mpi/datatypes.ts";
import { mpi, native, raw, Slot } from "../../transport/mpi/library.ts";
import type { Call } from "../call.ts";
import { operationOf } from "./fixed.ts";

// V8 folds these, but reads an import each time.
const { BARRIER, BCAST, ALLREDUCE, ALLGATHER, ALLTOALL } = op;
/** Up to here, copying the input takes half the time of testing whether it overlaps the output. */
const SHORT_BYTES = 512;

/** What `runShort` returns for a call that it does not take. It is no code of libmpi's. */
export const NOT_SHORT = -1;

let copy: Slot | undefined;

/** Runs the call and returns libmpi's code. An allreduce must be one that libmpi serves. */
export function runShort(call: Call, { comm, size }: MpiChannel): number {
  const { operation, length } = call;
  if (operation === BARRIER) return mpi.MPI_Barrier(comm);
  const bytes = length * call.type.bytes;
  if (bytes > SHORT_BYTES || length * size > MAX_COUNT) return NOT_SHORT;
  const type = datatypeOf(call.type), to = raw(call.output);
  if (operation === BCAST) return mpi.MPI_Bcast(to, length, type, call.root, comm);
  if (operation !== ALLREDUCE && operation !== ALLGATHER && operation !== ALLTOALL) {
    return NOT_SHORT;
  }
  const from = (copy ??= new Slot(SHORT_BYTES / 4)).pointer;
  native.copyIn(from, raw(call.input), bytes);
  if (operation === ALLREDUCE) {
    return mpi.allreduceFromPointer(from, to, length, type, operationOf(call.reduction!), comm);
  }
  return operation === ALLGATHER
    ? mpi.allgatherFromPointer(from, length, type, to, length, type, comm)
    : mpi.alltoallFromPointer(from, length / size, type, to, length / size, type, comm);
}
