// The interface between a window and whatever holds its elements.

import type { ElementType, TypedArray } from "../core/element_types.ts";
import type { Reduction } from "../core/reductions.ts";
import type { MemoryPolicy } from "../cuda/policy.ts";
import { foldInto } from "../runtime/folds.ts";
import type { Task } from "../runtime/task.ts";

/** One element, already rounded to its type. */
export type Element = number | bigint;
/** How an atomic call changes an element. */
export type Update = Reduction | "replace";

/** What the ranks of a new window have agreed on. */
export interface WindowShape {
  readonly type: ElementType;
  readonly lengths: readonly number[];
  /** Whether the parts lie back to back, for every rank to index. */
  readonly isShared: boolean;
  readonly policy: MemoryPolicy;
  /** An allgather among the window's ranks. */
  exchange(values: Float64Array): Float64Array;
  /** A broadcast from its first rank. */
  fromFirst(values: Float64Array): Float64Array;
}

/** Each rank has a row of 32-bit words for the window's locks, which start as 0. */
export const LOCK_WORD = 0, WAIT_WORD = 1, READER_WORDS = 2;
export const rowWords = (ranks: number): number => READER_WORDS + Math.ceil(ranks / 32);

/** A window's parts. Ranks and ranges are checked already, and no `count` is 0. */
export interface WindowMemory {
  /** For `explain`. */
  readonly component: { readonly name: "shared" | "mpi"; readonly reason: string };
  /** Whether a call is an access to memory, which is complete when it returns. */
  readonly isDirect: boolean;
  /** The parts that this rank can index. Its own is always among them. */
  readonly parts: readonly (TypedArray | undefined)[];
  /** All parts, if they are shared. */
  readonly array: TypedArray | undefined;

  /** Begins every call. A rank may be looking for the answer to messages that have yet to leave. */
  advance?(): void;
  put(data: TypedArray, count: number, rank: number, offset: number): void;
  get(into: TypedArray, count: number, rank: number, offset: number): void;
  /** Set if a `get` can go on after it returns. */
  startGet?(into: TypedArray, count: number, rank: number, offset: number): Task<void>;
  accumulate(data: TypedArray, count: number, update: Update, rank: number, offset: number): void;
  fetchAndOp(value: Element, update: Update, rank: number, offset: number): Element;
  compareExchange(expected: Element, value: Element, rank: number, offset: number): Element;
  /** Completes this rank's calls at one rank or at all, and orders its indexing with them. */
  flush(rank?: number): void;

  /** Sets a word of a rank's row if it is as expected, and returns what it was. */
  swapWord(rank: number, word: number, expected: number, value: number): number;
  /** Wakes the ranks that may be asleep, waiting for a lock. */
  wakeRanks(): void;

  /** Local, and never throws. The heap is wiped once a pool has recovered from a failed call. */
  letGo(isHeapWiped: boolean): void;
  /** Collective. Gives back the memory of windows that all their ranks have let go of. */
  reclaim?(exchange: WindowShape["exchange"]): void;
}

/** As a Map compares keys, so that a loop on `compareExchange` ends for NaN, and is right for -0. */
export const isSameElement = (a: Element, b: Element): boolean => a === b || (a !== a && b !== b);

const pairs: [TypedArray, TypedArray][] = [];

/** What an element becomes. Storing it in an array of its type does the rounding that is left. */
export function updated(old: Element, value: Element, update: Update, type: ElementType): Element {
  if (update === "replace") return value;
  if (update.name === "sum") return (old as number) + (value as number);
  const [left, right] = pairs[type.code] ??= [new type.array(1), new type.array(1)];
  left[0] = old;
  right[0] = value;
  foldInto(update, type, left, right);
  return left[0]!;
}
