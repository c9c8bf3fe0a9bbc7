// The collectives whose blocks vary in length, once their counts are known.

import { type Call, cutOf } from "../../../calls/call.ts";
import * as op from "../../../calls/operations.ts";
import { offsetsOf } from "../../../core/counts.ts";
import { lengthOf, type TypedArray } from "../../../core/element_types.ts";
import { MpiError } from "../../../core/errors.ts";
import { datatypeOf, MAX_COUNT } from "../datatypes.ts";
import { libmpi, mpi, raw, request } from "../library.ts";
import { blocking, type LibraryComm } from "../library_comm.ts";
import { operationOf } from "./fixed.ts";

/** Libraries take two equal addresses for an overlap, or for MPI_IN_PLACE, even if one side is empty. */
const NO_INPUT = new Uint8Array(8), NO_OUTPUT = new Uint8Array(8);

/** The counts and offsets of the blocks that a rank sends or receives, as libmpi takes them. */
class Side {
  counts: Int32Array<ArrayBuffer> | BigInt64Array<ArrayBuffer> = new Int32Array(0);
  offsets: Int32Array<ArrayBuffer> | BigInt64Array<ArrayBuffer> = this.counts;

  lay(blocks: readonly number[] | undefined, isLarge: boolean): void {
    if (blocks === undefined) return;
    if (isLarge) {
      this.counts = BigInt64Array.from(blocks, BigInt);
      this.offsets = BigInt64Array.from(offsetsOf(blocks), BigInt);
      return;
    }
    if (this.counts.length < blocks.length || this.counts instanceof BigInt64Array) {
      this.counts = new Int32Array(blocks.length);
      this.offsets = new Int32Array(blocks.length);
    }
    for (let i = 0, offset = 0; i < blocks.length; offset += blocks[i++]!) {
      this.counts[i] = blocks[i]!;
      this.offsets[i] = offset;
    }
  }
}

/** libmpi may read it until the call has ended. */
export class Layout {
  readonly out: Side = new Side();
  readonly into: Side = new Side();
}

const reused = new Layout();

/** Runs the call, and returns libmpi's error code. */
export function runVarying(call: Call, channel: LibraryComm, send: TypedArray | undefined): number {
  blocking.enter(call.word, call.length);
  try {
    return callLibrary(call, channel, send, reused, true);
  } finally {
    blocking.leave();
  }
}

/** Starts the call's nonblocking twin, into the `request` slot. */
export function startVarying(
  call: Call,
  channel: LibraryComm,
  send: TypedArray | undefined,
  layout: Layout,
): number {
  return callLibrary(call, channel, send, layout, false);
}

function callLibrary(
  call: Call,
  channel: LibraryComm,
  send: TypedArray | undefined,
  layout: Layout,
  blocks: boolean,
): number {
  const { operation, output, root } = call, { comm } = channel, { out, into } = layout;
  const sent = send === undefined ? 0 : lengthOf(send), got = output ? lengthOf(output) : 0;
  const from = sent > 0 ? raw(send) : NO_INPUT, to = got > 0 ? raw(output) : NO_OUTPUT;
  const isLarge = sent > MAX_COUNT || got > MAX_COUNT;
  out.lay(operation.cut !== op.WHOLE && send ? cutOf(call, channel.size) : undefined, isLarge);
  into.lay(call.recvCounts, isLarge);
  if (isLarge) return callLarge(call, channel, [from, sent, to, got], layout, blocks);
  const type = datatypeOf(call.type), started = request.pointer;
  const { counts, offsets } = into, { counts: cut, offsets: starts } = out;
  switch (operation) {
    case op.REDUCE_SCATTER: {
      const how = operationOf(call.reduction!);
      return blocks
        ? mpi.MPI_Reduce_scatter(from, to, cut, type, how, comm)
        : mpi.MPI_Ireduce_scatter(from, to, cut, type, how, comm, started);
    }
    case op.ALLGATHERV:
      return blocks
        ? mpi.MPI_Allgatherv(from, sent, type, to, counts, offsets, type, comm)
        : mpi.MPI_Iallgatherv(from, sent, type, to, counts, offsets, type, comm, started);
    case op.ALLTOALLV:
      return blocks
        ? mpi.MPI_Alltoallv(from, cut, starts, type, to, counts, offsets, type, comm)
        : mpi.MPI_Ialltoallv(from, cut, starts, type, to, counts, offsets, type, comm, started);
    case op.GATHERV:
      return blocks
        ? mpi.MPI_Gatherv(from, sent, type, to, counts, offsets, type, root, comm)
        : mpi.MPI_Igatherv(from, sent, type, to, counts, offsets, type, root, comm, started);
    default:
      return blocks
        ? mpi.MPI_Scatterv(from, cut, starts, type, to, got, type, root, comm)
        : mpi.MPI_Iscatterv(from, cut, starts, type, to, got, type, root, comm, started);
  }
}

type Bytes = ReturnType<typeof raw>;

/** The same through the large-count functions, which pair with the plain ones on other ranks. */
function callLarge(
  call: Call,
  { comm }: LibraryComm,
  [from, sent, to, got]: [Bytes, number, Bytes, number],
  layout: Layout,
  blocks: boolean,
): number {
  if (!mpi.MPI_Alltoallv_c) {
    throw new MpiError(
      "UNSUPPORTED",
      `Cannot move more than ${MAX_COUNT} elements in ${call.describe()}: ${libmpi.version} has no large-count calls; use MPICH 4 or later, or several calls`,
    );
  }
  const type = datatypeOf(call.type), started = request.pointer, { root } = call;
  const out = [from, layout.out.counts, layout.out.offsets, type] as const;
  const into = [to, layout.into.counts, layout.into.offsets, type] as const;
  if (call.operation === op.ALLTOALLV) {
    const args = [...out, ...into, comm] as const;
    return blocks ? mpi.MPI_Alltoallv_c(...args) : mpi.MPI_Ialltoallv_c!(...args, started);
  }
  if (call.operation === op.GATHERV) {
    const args = [from, BigInt(sent), type, ...into, root, comm] as const;
    return blocks ? mpi.MPI_Gatherv_c!(...args) : mpi.MPI_Igatherv_c!(...args, started);
  }
  const args = [...out, to, BigInt(got), type, root, comm] as const;
  return blocks ? mpi.MPI_Scatterv_c!(...args) : mpi.MPI_Iscatterv_c!(...args, started);
}
