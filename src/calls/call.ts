// The checked description of one collective call, which every component takes.

import { type Located, overlapOffset } from "../core/buffers.ts";
import { type ElementType, type TypedArray, UINT8 } from "../core/element_types.ts";
import type { Reduction } from "../core/reductions.ts";
import * as op from "../core/signature.ts";
import { describeCall, NONE, type Signature } from "../core/signature.ts";
import type { Steps } from "../runtime/progress.ts";

/**
 * | Operation | `input` | `output` | Counts |
 * |---|---|---|---|
 * | bcast | the buffer | the same buffer | |
 * | reduce, gather | always | at the root | |
 * | scatter, scatterv | at the root | undefined if the target is a type | `sendCounts` at the root |
 * | reduceScatter | always | always | `recvCounts` |
 * | gatherv, allgatherv, alltoallv | always | if `recvCounts` was given | `sendCounts` for alltoallv |
 *
 * `input` and `output` may overlap in any way: see `overlapsBadly`.
 */
export class Call<B extends Located = TypedArray> implements Signature {
  word = 0;
  length = 0;
  detail = 0;
  index = 0;

  /** The algorithm to run. The name in `word` differs for objects and for making communicators. */
  operation = 0;
  type: ElementType = UINT8;
  root = NONE;
  reduction: Reduction | undefined = undefined;
  input: B | undefined = undefined;
  output: B | undefined = undefined;
  sendCounts: readonly number[] | undefined = undefined;
  recvCounts: readonly number[] | undefined = undefined;
  /**
   * For a rank that receives and has no `output`. In the v-gathers and alltoallv, the component
   * sets `recvCounts` and then `output = allocate(total)`. In a scatter there is no `allocate`, and
   * the component sets `output` to a new host array.
   */
  allocate: ((length: number) => B) | undefined = undefined;

  describe(): string {
    return describeCall(this);
  }
}

/** The collectives of one communicator. Components wrap each other behind this interface. */
export interface Collectives<B extends Located = TypedArray> {
  /** Blocks until the call is complete. */
  run(call: Call<B>): void;
  /** The same as steps. The first step is taken at once, so ranks take it in the same order. */
  steps(call: Call<B>): Steps;
  /** For a library that takes device addresses: runs the call on them, unless it says not. */
  runOnDevice?(call: Call<Located>): boolean;
  readonly shortcuts?: Shortcuts;
}

/**
 * The commonest blocking calls, on host arrays that are not empty, with no `Call` to fill in and
 * read back. Other ranks may meet one through `run`. A method that returns false has done nothing.
 * `length` is that of the input, and `index` is as in a signature.
 */
export interface Shortcuts {
  barrier(index: number): boolean;
  bcast(data: TypedArray, type: ElementType, length: number, root: number, index: number): boolean;
  /** The reduction is built in, and arithmetic. */
  allreduce(...call: [...Exchange, reduction: Reduction]): boolean;
  allgather(...call: Exchange): boolean;
  alltoall(...call: Exchange): boolean;
}

type Exchange = [
  input: TypedArray,
  output: TypedArray,
  type: ElementType,
  length: number,
  index: number,
];

/** Where a gather's own block starts in its output. */
function ownBlock(call: Call, rank: number): number {
  if (!call.recvCounts) return rank * call.input!.length;
  return call.recvCounts.slice(0, rank).reduce((total, count) => total + count, 0);
}

/**
 * Whether the input must be copied before the output is written. Algorithms need to handle only two
 * overlaps: a reduction into its own input, and a gather whose input is its own block.
 */
export function overlapsBadly(call: Call, rank: number): boolean {
  const { input, output, operation } = call;
  if (!input || !output || operation === op.BCAST) return false;
  const offset = overlapOffset(input, output);
  if (offset === undefined) return false;
  switch (operation) {
    case op.REDUCE:
    case op.ALLREDUCE:
    case op.SCAN:
    case op.EXSCAN:
      return offset !== 0;
    case op.GATHER:
    case op.ALLGATHER:
    case op.GATHERV:
    case op.ALLGATHERV:
      return offset !== ownBlock(call, rank) * call.type.bytes;
    default:
      return true;
  }
}

/** For a reduction: where the elements that `rank` receives begin and end. */
export function resultRange(call: Call<Located>, rank: number): [number, number] {
  if (call.operation === op.REDUCE && rank !== call.root) return [0, 0];
  if (call.operation !== op.REDUCE_SCATTER) return [0, call.length];
  let begin = 0;
  for (let peer = 0; peer < rank; peer++) begin += call.recvCounts![peer]!;
  return [begin, begin + call.recvCounts![rank]!];
}

/** For a reduction: how many ranks, from rank 0 on, are folded into the result of `rank`. */
export function operandCount(call: Call<Located>, rank: number, size: number): number {
  return call.operation === op.SCAN ? rank + 1 : call.operation === op.EXSCAN ? rank : size;
}
