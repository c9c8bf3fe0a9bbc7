// The order of numeric keys, as `TypedArray.prototype.sort` has it. A key of any type is encoded as
// two signed words, low and high, so that one sort serves all twelve.

import { type ElementType, INT64, type TypedArray, UINT64 } from "./element_types.ts";

const SIGN = 1 << 31, WORD = 2 ** 32;
/** Up to so many keys are left to an insertion sort. */
const SHORT = 24;

function encodeFloats(keys: Int32Array, floats: Float64Array, count: number): void {
  for (let i = 0; i < count; i++) {
    const high = keys[2 * i + 1]!, negative = high >> 31, isNumber = floats[i] === floats[i];
    keys[2 * i] = isNumber ? keys[2 * i]! ^ negative ^ SIGN : SIGN;
    keys[2 * i + 1] = isNumber ? high ^ negative >>> 1 : 0x7ff00001;
  }
}

/** Writes the keys of `values` to the start of `keys`. */
export function encodeKeys(keys: Int32Array, values: TypedArray, type: ElementType): void {
  const count = values.length;
  if (type !== INT64 && type !== UINT64) {
    const floats = new Float64Array(keys.buffer, keys.byteOffset, count);
    floats.set(values as Float64Array);
    return encodeFloats(keys, floats, count);
  }
  keys.set(new Int32Array(values.buffer, values.byteOffset, 2 * count));
  const flip = type === UINT64 ? SIGN : 0;
  for (let i = 0; i < 2 * count; i += 2) {
    keys[i]! ^= SIGN;
    keys[i + 1]! ^= flip;
  }
}

/** How far one key is above another. Rounding may make it equal for two keys, but never reverses them. */
export function distance(high: number, low: number, baseHigh: number, baseLow: number): number {
  return (high - baseHigh) * WORD + (low - baseLow);
}

/** The index of the least key, or with a `sign` of -1 the greatest. */
function findExtreme(keys: Int32Array, begin: number, end: number, sign: number): number {
  let best = begin, high = keys[2 * begin + 1]!, low = keys[2 * begin]!;
  for (let i = begin + 1; i < end; i++) {
    if (sign * distance(keys[2 * i + 1]!, keys[2 * i]!, high, low) >= 0) continue;
    high = keys[2 * (best = i) + 1]!;
    low = keys[2 * i]!;
  }
  return best;
}

function countBins(
  keys: Int32Array,
  count: number,
  least: number,
  scale: number,
  bins: Int32Array,
  ends: Int32Array,
): void {
  const high = keys[2 * least + 1]!, low = keys[2 * least]!;
  for (let i = 0; i < count; i++) {
    ends[bins[i] = distance(keys[2 * i + 1]!, keys[2 * i]!, high, low) * scale | 0]!++;
  }
}

/** Turns counts into starts, and notes the bins that need spreading in turn. */
function startBins(ends: Int32Array, count: number, begin: number, long: number[]): void {
  for (let bin = 0, start = begin; bin < count; bin++) {
    const size = ends[bin]!;
    ends[bin] = start;
    if (size > SHORT) long.push(start, start + size);
    start += size;
  }
}

function fillBins(
  keys: Int32Array,
  order: Int32Array,
  oldKeys: Int32Array,
  oldOrder: Int32Array,
  count: number,
  bins: Int32Array,
  ends: Int32Array,
): void {
  for (let i = 0; i < count; i++) {
    const to = ends[bins[i]!]!++;
    keys[2 * to] = oldKeys[2 * i]!;
    keys[2 * to + 1] = oldKeys[2 * i + 1]!;
    order[to] = oldOrder[i]!;
  }
}

function insertionSort(keys: Int32Array, order: Int32Array, count: number): void {
  for (let i = 1; i < count; i++) {
    const low = keys[2 * i]!, high = keys[2 * i + 1]!, index = order[i]!;
    let to = i;
    for (; to > 0; to--) {
      const before = keys[2 * to - 1]!, beforeLow = keys[2 * to - 2]!;
      if (before < high || (before === high && beforeLow <= low)) break;
      keys[2 * to] = beforeLow;
      keys[2 * to + 1] = before;
      order[to] = order[to - 1]!;
    }
    keys[2 * to] = low;
    keys[2 * to + 1] = high;
    order[to] = index;
  }
}

function fillRising(order: Int32Array, count: number): void {
  for (let i = 0; i < count; i++) order[i] = i;
}

/**
 * A stable sort. It spreads keys over twice as many bins of equal range, and does the same to each
 * bin that is still long. That divides the range by 48 or more, so no key is spread over 12 times.
 */
export class KeySorter {
  static readonly WORDS_PER_KEY = 9;
  /** Put the keys here. */
  readonly keys: Int32Array;
  /** After `sort`, where each key came from. */
  readonly order: Int32Array;
  readonly #oldKeys: Int32Array;
  readonly #oldOrder: Int32Array;
  readonly #bins: Int32Array;
  readonly #ends: Int32Array;

  constructor(room: Int32Array) {
    const most = room.length / KeySorter.WORDS_PER_KEY;
    const part = (begin: number, end: number) => room.subarray(begin * most, end * most);
    this.keys = part(0, 2);
    this.#oldKeys = part(2, 4);
    this.#ends = part(4, 6);
    this.order = part(6, 7);
    this.#oldOrder = part(7, 8);
    this.#bins = part(8, 9);
  }

  sort(count: number): void {
    const { keys, order } = this, old = this.#oldKeys, bins = this.#bins, ends = this.#ends;
    fillRising(order, count);
    for (const long = count > SHORT ? [0, count] : []; long.length > 0;) {
      const end = long.pop()!, begin = long.pop()!, length = end - begin;
      const least = findExtreme(keys, begin, end, 1), most = 2 * findExtreme(keys, begin, end, -1);
      const range = distance(keys[most + 1]!, keys[most]!, keys[2 * least + 1]!, keys[2 * least]!);
      if (range === 0) continue;
      old.set(keys.subarray(2 * begin, 2 * end));
      this.#oldOrder.set(order.subarray(begin, end));
      const scale = (2 * length - 1) / range;
      countBins(old, length, least - begin, scale, bins, ends.fill(0, 0, 2 * length));
      startBins(ends, 2 * length, begin, long);
      fillBins(keys, order, old, this.#oldOrder, length, bins, ends);
    }
    insertionSort(keys, order, count);
  }
}
