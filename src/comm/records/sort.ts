// `comm.sort`, a sample sort. Rows go to buckets that fit the cache, many to a rank, and then each
// bucket is sorted where it lies. Equal keys are told apart by their place among all ranks' rows,
// which keeps the sort stable and the ranks even.

import { ALLGATHERV, ALLREDUCE, SORT } from "../../calls/operations.ts";
import { Scratch } from "../../calls/scratch.ts";
import { totalOf } from "../../core/counts.ts";
import { INT32, type TypedArray, UINT16, UINT8 } from "../../core/element_types.ts";
import { describe } from "../../core/errors.ts";
import { distance, encodeKeys, KeySorter } from "../../core/key_order.ts";
import { gatherRows, wordsOf, wordsPerRow } from "../../core/rows.ts";
import type { Context } from "../context.ts";
import type { Columns } from "./types.ts";
import { agreeOnColumns, type Column, listColumns, measureColumns, recordLike } from "./columns.ts";
import { swapNumbers } from "./rounds.ts";
import { Router, rowsPerPiece } from "./router.ts";

const BUCKET_ROWS = 16384;
/** Unless there are more ranks. Every rank holds the whole sample. */
const MOST_BUCKETS = 16384;
const SAMPLES_PER_BUCKET = 16;
/** With these, two ranks' shares differ by about 3%. */
const FEWEST_SAMPLES = 2048;
const KEYS_AT_ONCE = 4096;

/** The first row of each bucket after the first, and a table that narrows the search among them. */
class Splitters {
  readonly #highs: Int32Array;
  readonly #lows: Int32Array;
  readonly #places: Float64Array;
  /** For each slot of equal range from the first splitter to the last, how many lie before it. */
  readonly #before: Int32Array;
  readonly #scale: number;

  /** `samples` has the low word, the high word and the place of each, by rising place. */
  constructor(samples: Float64Array, buckets: number) {
    const count = samples.length / 3;
    const sorter = new KeySorter(new Int32Array(KeySorter.WORDS_PER_KEY * count));
    for (let i = 0; i < count; i++) {
      sorter.keys[2 * i] = samples[3 * i]!;
      sorter.keys[2 * i + 1] = samples[3 * i + 1]!;
    }
    sorter.sort(count);
    const field = (offset: number) =>
      new Float64Array(buckets - 1)
        .map((_, i) => samples[3 * sorter.order[Math.floor((i + 1) * count / buckets)]! + offset]!);
    const lows = this.#lows = new Int32Array(field(0));
    const highs = this.#highs = new Int32Array(field(1));
    this.#places = field(2);
    const slots = Math.min(64 * buckets, 65536), before = this.#before = new Int32Array(slots + 1);
    const above = (i: number) => distance(highs[i]!, lows[i]!, highs[0]!, lows[0]!);
    const scale = this.#scale = (slots - 1) / Math.max(1, above(buckets - 2));
    for (let i = 0; i < buckets - 1; i++) before[(above(i) * scale | 0) + 1]!++;
    for (let slot = 1; slot <= slots; slot++) before[slot]! += before[slot - 1]!;
  }

  /** Finds the bucket of each of the keys, the first of which has the given place, and counts them. */
  classify(keys: Int32Array, place: number, buckets: Buckets, sizes: Float64Array): void {
    const highs = this.#highs, lows = this.#lows, places = this.#places, before = this.#before;
    const baseHigh = highs[0]!, baseLow = lows[0]!, scale = this.#scale, last = before.length - 2;
    for (let i = 0; i < buckets.length; i++) {
      const low = keys[2 * i]!, high = keys[2 * i + 1]!;
      const exact = distance(high, low, baseHigh, baseLow) * scale;
      const slot = exact < 0 ? 0 : exact > last ? last : exact | 0;
      let bucket = before[slot]!;
      for (let end = before[slot + 1]!; bucket < end;) {
        const middle = bucket + end >> 1, gap = distance(high, low, highs[middle]!, lows[middle]!);
        if (gap > 0 || (gap === 0 && place + i >= places[middle]!)) bucket = middle + 1;
        else end = middle;
      }
      sizes[buckets[i] = bucket]!++;
    }
  }
}

type Buckets = Uint16Array | Int32Array;

/** One row at random from every `stride` of all ranks' rows, of which this rank's start at `first`. */
function sample({ array, type }: Column, first: number, total: number, stride: number) {
  const places: number[] = [], end = first + array.length;
  for (let stratum = Math.floor(first / stride); stratum * stride < end; stratum++) {
    const hash = Math.imul(stratum + 1, 0x9e3779b1), start = stratum * stride;
    const random = Math.imul(hash ^ hash >>> 15, 0x85ebca6b) >>> 4;
    const place = start + random % Math.min(stride, total - start);
    if (place >= first && place < end) places.push(place);
  }
  const values = new type.array(places.length), keys = new Int32Array(2 * places.length);
  for (let i = 0; i < places.length; i++) values[i] = array[places[i]! - first]!;
  encodeKeys(keys, values, type);
  const samples = new Float64Array(3 * places.length);
  for (let i = 0; i < places.length; i++) {
    samples[3 * i] = keys[2 * i]!;
    samples[3 * i + 1] = keys[2 * i + 1]!;
    samples[3 * i + 2] = places[i]!;
  }
  return samples;
}

/** Collective. Fills in each row's bucket, and returns how many rows this rank has for each. */
function chooseBuckets(
  context: Context,
  key: Column,
  rowCounts: number[],
  perRank: number,
  buckets: Buckets,
): Float64Array {
  const { rank, size } = context, first = totalOf(rowCounts, rank), total = totalOf(rowCounts);
  const sizes = new Float64Array(perRank * size);
  if (sizes.length === 1 || total === 0) return buckets.fill(0), sizes.fill(buckets.length);
  const keys = new Int32Array(2 * Math.min(KEYS_AT_ONCE, buckets.length));
  // A sample can mislead, however seldom. One that has grown to hold every row cannot.
  for (let wanted = Math.max(FEWEST_SAMPLES, SAMPLES_PER_BUCKET * sizes.length);; wanted *= 4) {
    const own = sample(key, first, total, Math.ceil(total / wanted));
    const splitters = new Splitters(swapNumbers(context, SORT, ALLGATHERV, own), sizes.length);
    for (let row = 0; row < buckets.length; row += KEYS_AT_ONCE) {
      encodeKeys(keys, key.array.subarray(row, row + KEYS_AT_ONCE), key.type);
      splitters.classify(keys, first + row, buckets.subarray(row, row + KEYS_AT_ONCE), sizes);
    }
    const shares = new Float64Array(size);
    sizes.forEach((count, bucket) => shares[Math.floor(bucket / perRank)]! += count);
    const limit = 2 * total / size + size;
    if (swapNumbers(context, SORT, ALLREDUCE, shares).every((rows) => rows <= limit)) return sizes;
    sizes.fill(0);
  }
}

function sortBuckets(columns: Column[], key: Column, result: TypedArray[], starts: number[]) {
  const longest = starts.reduce((most, end, i) => Math.max(most, end - (starts[i - 1] ?? 0)), 0);
  const widest = Math.max(...columns.map(({ type, width }) => type.bytes * width));
  using scratch = new Scratch();
  const sorter = new KeySorter(
    scratch.array(INT32, KeySorter.WORDS_PER_KEY * longest) as Int32Array,
  );
  const room = scratch.array(UINT8, 8 * Math.ceil(longest * widest / 8));
  const views = columns.map(({ type, width }, i) => ({
    words: wordsOf(result[i]!, type),
    copy: wordsOf(room, type),
    span: wordsPerRow(type, width),
  }));
  const values = result[columns.indexOf(key)]!;
  for (let bucket = 1; bucket < starts.length; bucket++) {
    const begin = starts[bucket - 1]!, end = starts[bucket]!, count = end - begin | 0;
    encodeKeys(sorter.keys, values.subarray(begin, end), key.type);
    sorter.sort(count);
    for (const { words, copy, span } of views) {
      const rows = words.subarray(begin * span, end * span);
      copy.set(rows);
      gatherRows(rows, 0, copy, span, sorter.order, 0, count);
    }
  }
}

export function sortRows<C extends Columns>(context: Context, given: C, by: string): C {
  const { size } = context;
  context.enter("sort");
  context.channel.refuseStrangers?.("sort");
  const columns = listColumns(context, "sort", "columns", given);
  const key = columns.find(({ name }) => name === by);
  if (!key) {
    const names = columns.map(({ name }) => name).join(", ");
    throw new TypeError(`Cannot sort: by is ${describe(by)}; pass a name from { ${names} }`);
  }
  const rows = key.array.length;
  measureColumns("sort", columns, rows, `the key columns.${by}`);
  const rowCounts = agreeOnColumns(context, SORT, columns, rows, ` by ${by}`);

  const bucketRows = Math.min(BUCKET_ROWS, rowsPerPiece(1, columns));
  const wanted = Math.ceil(totalOf(rowCounts) / size / bucketRows);
  const perRank = Math.max(1, Math.min(wanted, Math.floor(MOST_BUCKETS / size)));
  using scratch = new Scratch();
  const buckets = scratch.array(size <= 65536 ? UINT16 : INT32, rows) as Buckets;
  const sizes = chooseBuckets(context, key, rowCounts, perRank, buckets);
  const router = new Router(context, SORT, columns, sizes), result = router.newResult();
  router.moveAll(buckets, result);
  sortBuckets(columns, key, result, router.starts);
  return recordLike(given, columns, result);
}
