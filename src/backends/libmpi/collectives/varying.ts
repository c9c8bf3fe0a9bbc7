// The collectives whose blocks vary in length, once their counts are known.

import { offsetsOf, totalOf } from "../../../core/counts.ts";
import type { TypedArray } from "../../../core/element_types.ts";
import { MpiError } from "../../../core/errors.ts";
import * as op from "../../../calls/operations.ts";
import type { Task } from "../../../runtime/task.ts";
import { datatypeOf, MAX_COUNT } from "../datatypes.ts";
import { libmpi, mpi, raw, request } from "../library.ts";
import { blocking as inside } from "../library_comm.ts";
import { cutOf } from "../../../calls/call.ts";
import { operationOf } from "./fixed.ts";
import type { Passage } from "./passage.ts";

/** What a rank sends or receives: one block per peer, end to end. */
interface Side {
  readonly data: TypedArray;
  readonly counts: readonly number[];
}

/** Starts the call, or runs it if it is blocking. */
export function startVarying(passage: Passage, input: TypedArray | undefined): Task {
  if (passage.blocking) inside.enter(passage.call.word, passage.call.length);
  try {
    return callLibrary(passage, input);
  } finally {
    inside.leave();
  }
}

function callLibrary(passage: Passage, input: TypedArray | undefined): Task {
  const { call, channel: { rank, size } } = passage, { operation, root } = call;
  if (operation === op.REDUCE_SCATTER || operation === op.ALLGATHERV) {
    return startEverywhere(passage, input!);
  }
  const nothing = { data: new call.type.array(0), counts: new Array<number>(size).fill(0) };
  const rootOnly = (data: TypedArray) => ({ data, counts: nothing.counts.with(root, data.length) });
  const send = operation === op.GATHERV
    ? rootOnly(input!)
    : operation === op.ALLTOALLV || rank === root
    ? { data: input!, counts: cutOf(call, size) }
    : nothing;
  const receive = operation === op.SCATTER || operation === op.SCATTERV
    ? rootOnly(call.output!)
    : operation === op.ALLTOALLV || rank === root
    ? { data: call.output!, counts: call.recvCounts! }
    : nothing;
  const isLarge = Math.max(totalOf(send.counts), totalOf(receive.counts)) > MAX_COUNT;
  return (isLarge ? startLarge : startPairwise)(passage, send, receive);
}

/** Libraries take two equal addresses for an overlap, or for MPI_IN_PLACE, even if one side is empty. */
const NO_INPUT = new Uint8Array(new ArrayBuffer(8)), NO_OUTPUT = new Uint8Array(new ArrayBuffer(8));
const source = (array: TypedArray) => array.length > 0 ? raw(array) : NO_INPUT;
const target = (array: TypedArray) => array.length > 0 ? raw(array) : NO_OUTPUT;

function layoutOf(counts: readonly number[]) {
  return [Int32Array.from(counts), Int32Array.from(offsetsOf(counts))] as const;
}

/** Every rank knows every count of these two. */
function startEverywhere(passage: Passage, input: TypedArray): Task {
  const { call, blocking, channel: { comm } } = passage, type = datatypeOf(call.type);
  const [counts, offsets] = layoutOf(call.recvCounts ?? call.sendCounts!),
    from = source(input),
    to = target(call.output!);
  if (call.operation === op.REDUCE_SCATTER) {
    const args = [from, to, counts, type, operationOf(call.reduction!), comm] as const;
    const code = blocking
      ? mpi.MPI_Reduce_scatter(...args)
      : mpi.MPI_Ireduce_scatter(...args, request.pointer);
    return passage.taskFor(code, args);
  }
  const args = [from, input.length, type, to, counts, offsets, type, comm] as const;
  const code = blocking
    ? mpi.MPI_Allgatherv(...args)
    : mpi.MPI_Iallgatherv(...args, request.pointer);
  return passage.taskFor(code, args);
}

function startPairwise(passage: Passage, send: Side, receive: Side): Task {
  const { call, blocking, channel: { comm } } = passage, { root } = call;
  const type = datatypeOf(call.type), started = request.pointer;
  const out = [source(send.data), ...layoutOf(send.counts), type] as const;
  const into = [target(receive.data), ...layoutOf(receive.counts), type] as const;
  let code: number;
  if (call.operation === op.ALLTOALLV) {
    const args = [...out, ...into, comm] as const;
    code = blocking ? mpi.MPI_Alltoallv(...args) : mpi.MPI_Ialltoallv(...args, started);
  } else if (call.operation === op.GATHERV) {
    const args = [out[0], send.counts[root]! | 0, type, ...into, root, comm] as const;
    code = blocking ? mpi.MPI_Gatherv(...args) : mpi.MPI_Igatherv(...args, started);
  } else {
    const args = [...out, into[0], receive.counts[root]! | 0, type, root, comm] as const;
    code = blocking ? mpi.MPI_Scatterv(...args) : mpi.MPI_Iscatterv(...args, started);
  }
  return passage.taskFor(code, out, into);
}

/** The same through the large-count functions, which pair with the plain ones on other ranks. */
function startLarge(passage: Passage, send: Side, receive: Side): Task {
  const { call, blocking, channel: { comm } } = passage, { root } = call;
  if (!mpi.MPI_Alltoallv_c) {
    throw new MpiError(
      "UNSUPPORTED",
      `Cannot move more than ${MAX_COUNT} elements in ${call.describe()}: ${libmpi.version} has no large-count calls; use MPICH 4 or later, or several calls`,
    );
  }
  const type = datatypeOf(call.type), started = request.pointer;
  const wide = (numbers: readonly number[]) => BigInt64Array.from(numbers, BigInt);
  const [out, into] = [send, receive].map(({ data, counts }) =>
    [raw(data), wide(counts), wide(offsetsOf(counts)), type] as const
  );
  let code: number;
  if (call.operation === op.ALLTOALLV) {
    const args = [...out!, ...into!, comm] as const;
    code = blocking ? mpi.MPI_Alltoallv_c(...args) : mpi.MPI_Ialltoallv_c!(...args, started);
  } else if (call.operation === op.GATHERV) {
    const args = [out![0], out![1][root]!, type, ...into!, root, comm] as const;
    code = blocking ? mpi.MPI_Gatherv_c!(...args) : mpi.MPI_Igatherv_c!(...args, started);
  } else {
    const args = [...out!, into![0], into![1][root]!, type, root, comm] as const;
    code = blocking ? mpi.MPI_Scatterv_c!(...args) : mpi.MPI_Iscatterv_c!(...args, started);
  }
  return passage.taskFor(code, out, into);
}
