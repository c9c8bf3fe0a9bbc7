// The collectives from which the calls on records are built. Reports show the user's call instead.

import { Call } from "../../calls/call.ts";
import { ALLGATHER, ALLGATHERV, ALLTOALLV, type Operation } from "../../calls/operations.ts";
import { Scratch } from "../../calls/scratch.ts";
import { NONE } from "../../calls/signature.ts";
import { type ElementType, FLOAT64 } from "../../core/element_types.ts";
import { builtinReduction } from "../../core/reductions.ts";
import { failJob } from "../../runtime/job.ts";
import { setup } from "../../runtime/rank_state.ts";
import { runOwn } from "../collectives.ts";
import type { Context } from "../context.ts";
import type { Pieces } from "../options.ts";

/** An allgather, allgatherv, alltoall or sum of numbers. */
export function swapNumbers(
  context: Context,
  name: Operation,
  operation: Operation,
  values: Float64Array,
): Float64Array {
  const call = new Call(operation, true, FLOAT64, NONE);
  if (operation === ALLGATHERV) {
    return (runOwn(context, call, values, name) as Pieces<Float64Array>).data;
  }
  if (operation.folds) call.reduction = builtinReduction("sum");
  call.length = values.length;
  call.makeOutput(values.length * (operation === ALLGATHER ? context.size : 1));
  return runOwn(context, call, values, name) as Float64Array;
}

/** How many bytes a round may carry from one rank to another, if all are to send that one as much. */
export const pairBytes = (size: number): number => setup.tuning.records_bytes / size;

/** Each block of a piece starts with this many bytes, which say whether its sender has more. */
export const HEAD_BYTES = 8;

/** What a rank sends in one round: a block for each rank, end to end. */
export interface Piece {
  readonly bytes: Uint8Array;
  readonly counts: number[];
  readonly isLast: boolean;
}

/** Makes rounds until every rank has sent its last piece. `take` gets each block that is not empty. */
export function swapPieces(
  context: Context,
  name: Operation,
  type: ElementType,
  fill: (scratch: Scratch) => Piece,
  take: (source: number, block: Uint8Array) => void,
): void {
  for (let round = 0, more = true; more; round++) {
    using scratch = new Scratch();
    const { bytes, counts, isLast } = round === 0 ? fill(scratch) : orFailJob(() => fill(scratch));
    for (let rank = 0, at = 0; rank < counts.length; at += counts[rank++]!) bytes[at] = +!isLast;
    const call = new Call(ALLTOALLV, true, type, NONE);
    call.sendCounts = counts;
    const inScratch = (length: number) => call.output = scratch.array(type, length);
    call.makeOutput = inScratch;
    const { data, counts: got } = runOwn(context, call, bytes, name) as Pieces<Uint8Array>;
    more = false;
    for (let rank = 0, at = 0; rank < got.length; at += got[rank++]!) {
      more ||= data[at] === 1;
      if (got[rank] === HEAD_BYTES) continue;
      orFailJob(() => take(rank, data.subarray(at + HEAD_BYTES, at + got[rank]!)));
    }
  }
}

/** For work between two rounds: the other ranks cannot finish a call that this one has left. */
export function orFailJob<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw failJob(error);
  }
}
