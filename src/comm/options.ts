// The public shapes of a communicator's options and results.

import type { InfoInit } from "../core/info.ts";
import type { BuiltinOp } from "../core/reductions.ts";
import type { MpiRequest } from "../runtime/request.ts";

/** A reduction of your own. It need not commute, or even associate. */
export interface UserOp<D> {
  /**
   * Folds `next` into `accumulator`, or returns the result in an array of the same type and length.
   * It gets parts of the buffers, in host memory.
   */
  combine(accumulator: D, next: D): void;
  /** The parts are a multiple of this many elements long. Default 1. */
  width?: number;
}

/** A built-in reduction by name, or your own. */
export type Op<D> = BuiltinOp | UserOp<NoInfer<D>>;

/** A received message. */
export interface Message<T> {
  /** The target itself, or its filled part if the message was shorter. */
  data: T;
  /** The sender's rank. */
  source: number;
  /** The sender's tag. */
  tag: number;
  /** The number of elements received. */
  count: number;
}

/** One block from each rank. */
export interface Pieces<T> {
  /** The blocks, one after another in rank order. */
  data: T;
  /** The number of elements in each. */
  counts: number[];
}

/** A call that is checked once and made many times. Disposing of it leaves a running one to end. */
export interface PersistentRequest<T = void> extends Disposable {
  /** Makes the call, on the buffer as it is now. The one before must have ended. */
  start(): MpiRequest<T>;
}

/** Options of a send. */
export interface SendOptions {
  /** From 0 to 2^31 - 1. Default 0. */
  tag?: number;
}

/** Which messages a receive matches. */
export interface RecvOptions {
  /** Left out, any rank. */
  source?: number;
  /** Left out, any tag. */
  tag?: number;
}

/** Options of `sendrecv`, where `tag` sets both tags. */
export interface SendrecvOptions extends RecvOptions {
  /** The tag of the message sent. */
  sendTag?: number;
  /** The tag of the message received. */
  recvTag?: number;
}

/** Options of a collective that has a root. */
export interface RootOptions {
  /** Default 0. */
  root?: number;
}

/** How a map deals out its items, and tells of its progress. */
export interface ChunkOptions {
  /** The most items per message. Default: adapts to their measured cost. */
  chunk?: number;
  /** Called as items finish. `total` is undefined until the length of the input is known. */
  onProgress?(done: number, total: number | undefined): void;
}

/** Where a collective puts its result. */
export interface IntoOptions<I> {
  /** It has the result's length, and may be the input. Without it the result is new, of the input's kind. */
  into?: I;
}

/** Options of a collective whose blocks vary in length. */
export interface RecvCountsOptions {
  /** One count per rank. Left out, they are exchanged, or for `reduceScatter` are even. */
  recvCounts?: ArrayLike<number>;
}

/** Options of `scatterv`. */
export interface SendCountsOptions {
  /** One count per rank, at the root. Left out, the split is even, the lowest ranks taking the remainder. */
  sendCounts?: ArrayLike<number>;
}

/** Where each rank's block starts, in elements. Left out, blocks lie back to back. */
export interface OffsetOptions {
  /** In `data`, which may then be longer than its blocks. They may overlap. */
  sendOffsets?: ArrayLike<number>;
  /** In `into`, which is then needed and may be longer. The gaps are left alone. */
  recvOffsets?: ArrayLike<number>;
}

/** Options of a new communicator. */
export interface InfoOptions {
  /** Its hints, such as `mpi_assert_memory_alloc_kinds`. Without them, only `mpi4deno_reproducible` is inherited. */
  info?: InfoInit;
}
