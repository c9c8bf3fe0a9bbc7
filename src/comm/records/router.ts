// Sends rows to their buckets, in bounded pieces. Each rank owns a run of buckets, and ends with
// their rows in the order of bucket, source rank and place at the source.
//
// A block holds its number of rows for each of the receiver's buckets, and then each column's rows.

import { ALLTOALL, type Operation } from "../../calls/operations.ts";
import type { Scratch } from "../../calls/scratch.ts";
import { totalOf } from "../../core/counts.ts";
import { INT32, type TypedArray, UINT8 } from "../../core/element_types.ts";
import { copyAllBut, gatherRows, type Words, wordsOf, wordsPerRow } from "../../core/rows.ts";
import type { Context } from "../context.ts";
import type { Column } from "./columns.ts";
import { HEAD_BYTES, pairBytes, type Piece, swapNumbers, swapPieces } from "./rounds.ts";

/** Rows are picked out of a piece at random, which is fastest if it stays in the cache. */
const CACHED_BYTES = 1 << 20;
/** With many buckets a piece is longer, so that each bucket's part is worth a copy of its own. */
const ROWS_PER_BUCKET = 256;

const padded = (bytes: number) => Math.ceil(bytes / 8) * 8;

export const rowBytesOf = (columns: Column[]): number =>
  totalOf(columns.map(({ type, width }) => type.bytes * width));

/** The most rows that one piece may hold, whoever they are for. */
export function rowsPerPiece(size: number, columns: Column[]): number {
  return Math.ceil(pairBytes(Math.max(size, 3)) / Math.max(rowBytesOf(columns), 4));
}

/** Adds 1 to `counts[bucket + 1]` for each row. */
function countRows(buckets: ArrayLike<number>, begin: number, end: number, counts: Int32Array) {
  for (let row = begin; row < end; row++) counts[buckets[row]! + 1]!++;
}

function orderRows(
  buckets: ArrayLike<number>,
  begin: number,
  end: number,
  next: Int32Array,
  order: Int32Array,
) {
  for (let row = begin; row < end; row++) order[next[buckets[row]!]!++] = row - begin;
}

export class Router {
  /** Where each of this rank's buckets starts in the result, and last the number of rows. */
  readonly starts: number[] = [0];
  /** The rows that come from each rank. */
  readonly counts: number[];
  readonly #context: Context;
  readonly #name: Operation;
  readonly #columns: Column[];
  readonly #spans: number[];
  readonly #perRank: number;
  /** For each source and bucket, the row of the result that comes next. */
  readonly #next: Float64Array;
  #from: Words[] = [];
  #to: Words[] = [];

  /** Collective. `sizes` has this rank's number of rows for every bucket of every rank. */
  constructor(context: Context, name: Operation, columns: Column[], sizes: Float64Array) {
    this.#context = context;
    this.#name = name;
    this.#columns = columns;
    this.#spans = columns.map(({ type, width }) => wordsPerRow(type, width));
    const perRank = this.#perRank = sizes.length / context.size;
    const next = this.#next = swapNumbers(context, name, ALLTOALL, sizes);
    this.counts = new Array(context.size).fill(0);
    for (let bucket = 0, row = 0; bucket < perRank; bucket++) {
      for (let source = 0; source < context.size; source++) {
        const count = Math.trunc(next[source * perRank + bucket]!);
        next[source * perRank + bucket] = row;
        this.counts[source]! += count;
        row += count;
      }
      this.starts.push(row);
    }
  }

  newResult(): TypedArray[] {
    return this.#columns.map(({ type, width }) => new type.array(this.starts.at(-1)! * width));
  }

  /** Collective. Row i goes to `buckets[i]`. The result must not overlap the input. */
  moveAll(buckets: ArrayLike<number>, result: TypedArray[]): void {
    const { rank, size } = this.#context, perRank = this.#perRank, rows = buckets.length;
    const pairRows = rowsPerPiece(size, this.#columns);
    const cached = CACHED_BYTES / Math.max(rowBytesOf(this.#columns), 4);
    const wanted = Math.ceil(Math.max(cached, ROWS_PER_BUCKET * perRank * size));
    const longest = Math.min(wanted, rowsPerPiece(1, this.#columns));
    let begin = 0, step = longest;
    this.#run(result, (scratch) => {
      const starts = new Int32Array(perRank * size + 1);
      let end: number, fits: boolean;
      do {
        end = Math.min(begin + step, rows);
        countRows(buckets, begin, end, starts.fill(0));
        for (let i = 1; i < starts.length; i++) starts[i]! += starts[i - 1]!;
        fits = this.counts.every((_, dest) =>
          dest === rank || starts[(dest + 1) * perRank]! - starts[dest * perRank]! <= pairRows
        );
        step = fits ? Math.min(2 * step, longest) : Math.ceil((end - begin) / 2);
      } while (!fits);
      const order = scratch.array(INT32, end - begin) as Int32Array;
      orderRows(buckets, begin, end, starts.slice(), order);
      const piece = this.#pack(scratch, begin, order, starts, end === rows);
      begin = end;
      return piece;
    });
  }

  /**
   * The same with one bucket a rank, when all rows stay but `leavers`, which fit a piece. The rest
   * move in runs, and a column that is `inPlace` may start where its result does.
   */
  moveFew(
    owners: ArrayLike<number>,
    leavers: Int32Array,
    result: TypedArray[],
    inPlace: boolean[],
  ): void {
    const { rank, size } = this.#context, starts = new Int32Array(size + 1);
    let isSent = false;
    this.#run(result, (scratch) => {
      if (isSent) return this.#pack(scratch, 0, leavers, starts.fill(0), true);
      isSent = true;
      for (let i = 0; i < leavers.length; i++) starts[owners[leavers[i]!]! + 1]!++;
      for (let i = 1; i <= size; i++) starts[i]! += starts[i - 1]!;
      const order = scratch.array(INT32, leavers.length) as Int32Array, next = starts.slice();
      for (let i = 0; i < leavers.length; i++) order[next[owners[leavers[i]!]!]!++] = leavers[i]!;
      const piece = this.#pack(scratch, 0, order, starts, true), at = this.#next[rank]!;
      this.#spans.forEach((span, i) =>
        copyAllBut(this.#to[i]!, at, this.#from[i]!, span, leavers, inPlace[i]!)
      );
      return piece;
    });
  }

  #run(result: TypedArray[], fill: (scratch: Scratch) => Piece): void {
    this.#from = this.#columns.map(({ array, type }) => wordsOf(array, type));
    this.#to = this.#columns.map(({ type }, i) => wordsOf(result[i]!, type));
    swapPieces(this.#context, this.#name, UINT8, fill, (rank, block) => this.#unpack(rank, block));
  }

  /** Where each column starts in a block of so many rows, and last where the block ends. */
  #layOut(rows: number): number[] {
    const offsets = [padded(4 * this.#perRank)];
    for (const { type, width } of this.#columns) {
      offsets.push(offsets.at(-1)! + padded(rows * width * type.bytes));
    }
    return offsets;
  }

  /**
   * `order` lists rows by bucket, counting from row `first`, and `starts` says where each bucket's
   * are. This rank's own go straight to the result.
   */
  #pack(
    scratch: Scratch,
    first: number,
    order: Int32Array,
    starts: Int32Array,
    isLast: boolean,
  ): Piece {
    const { rank, size } = this.#context, perRank = this.#perRank;
    const layouts = this.counts.map((_, dest) => {
      const rows = starts[(dest + 1) * perRank]! - starts[dest * perRank]!;
      return dest === rank || rows === 0 ? undefined : this.#layOut(rows);
    });
    const counts = layouts.map((offsets) => HEAD_BYTES + (offsets?.at(-1) ?? 0));
    const bytes = scratch.array(UINT8, totalOf(counts)) as Uint8Array;
    const table = wordsOf(bytes, INT32), next = this.#next;
    const own = rank * perRank, ownEnd = own + perRank;
    this.#columns.forEach(({ type }, column) => {
      const span = this.#spans[column]!, from = this.#from[column]!.subarray(first * span);
      const words = wordsOf(bytes, type), to = this.#to[column]!;
      for (let dest = 0, at = HEAD_BYTES; dest < size; at += counts[dest++]!) {
        if (!layouts[dest]) continue;
        const word = (at + layouts[dest]![column]!) / words.BYTES_PER_ELEMENT | 0;
        const begin = starts[dest * perRank]!, end = starts[(dest + 1) * perRank]!;
        gatherRows(words, word, from, span, order, begin, end);
      }
      for (let i = own; i < ownEnd; i++) {
        gatherRows(to.subarray(next[i]! * span), 0, from, span, order, starts[i]!, starts[i + 1]!);
      }
    });
    for (let i = own; i < ownEnd; i++) next[i]! += starts[i + 1]! - starts[i]!;
    for (let dest = 0, at = HEAD_BYTES; dest < size; at += counts[dest++]!) {
      for (let i = 0, bucket = dest * perRank; layouts[dest] && i < perRank; i++, bucket++) {
        table[at / 4 + i] = starts[bucket + 1]! - starts[bucket]!;
      }
    }
    return { bytes, counts, isLast };
  }

  #unpack(source: number, block: Uint8Array): void {
    const perRank = this.#perRank, next = this.#next.subarray(source * perRank);
    const counts = Array.from(wordsOf(block, INT32).subarray(0, perRank));
    const offsets = this.#layOut(totalOf(counts));
    this.#columns.forEach(({ type }, column) => {
      const words = wordsOf(block.subarray(offsets[column]), type), span = this.#spans[column]!;
      for (let i = 0, at = 0; i < perRank; i++) {
        this.#to[column]!.set(words.subarray(at, at += counts[i]! * span), next[i]! * span);
      }
    });
    counts.forEach((count, i) => next[i]! += count);
  }
}
