// Copies between two layouts in host memory, in the widest lanes that their alignment allows.

import { addressOf, copyBytes, hasLibc } from "../../ffi/libc.ts";
import * as cursors from "./cursor.ts";
import type { Layout } from "./layout.ts";

const { align, repeats, source, step, target } = cursors;

/** Past this many lanes, a call for each run beats a loop: `memcpy` takes 20 ns, and `set` 80 ns. */
const MAX_LOOPED_LANES = 24;

/** Some bytes, also seen as wider integers if they start on one. Floats could change a NaN's bits. */
export class Lanes {
  readonly words: Int32Array | undefined;
  readonly doubleWords: BigInt64Array | undefined;
  /** Whether its offsets may need more than 31 bits. */
  readonly isHuge: boolean;

  constructor(readonly bytes: Uint8Array) {
    const { buffer, byteOffset, length } = bytes;
    if (byteOffset % 4 === 0) {
      this.words = new Int32Array(buffer, byteOffset, Math.floor(length / 4));
    }
    if (byteOffset % 8 === 0) {
      this.doubleWords = new BigInt64Array(buffer, byteOffset, Math.floor(length / 8));
    }
    this.isHuge = length >= 2 ** 31;
  }
}

/** One side of a copy, in bytes. Run i is i strides from `at`, or else `places[first + i]` strides. */
export interface Side {
  readonly at: number;
  readonly stride: number;
  /** The distance to the next group of runs, if there is one. */
  readonly leap: number;
  readonly places?: Float64Array | undefined;
  readonly first?: number;
}

type Narrow = Int32Array | Uint8Array;

/**
 * Single lanes go four at a time, from four groups where there are that many. A transpose then uses
 * more of each cache line before it is evicted.
 */
function copyNarrow(
  target: Narrow,
  to: Side,
  source: Narrow,
  from: Side,
  length: number,
  count: number,
  groups: number,
  shift: number,
): void {
  const toStride = to.stride >> shift, fromStride = from.stride >> shift;
  const toLeap = to.leap >> shift, fromLeap = from.leap >> shift;
  for (let group = 0; group < groups;) {
    let t = (to.at >> shift) + group * toLeap | 0,
      s = (from.at >> shift) + group * fromLeap | 0,
      left = count;
    if (length > 1) {
      for (; left > 0; left--, t = t + toStride | 0, s = s + fromStride | 0) {
        for (let i = 0; i < length; i++) target[t + i] = source[s + i]!;
      }
      group++;
      continue;
    }
    const isAcross = group + 4 <= groups, by = isAcross ? 1 : 4;
    const dt = isAcross ? toLeap : toStride, ds = isAcross ? fromLeap : fromStride;
    const toStep = by * toStride | 0, fromStep = by * fromStride | 0;
    for (; left >= by; left -= by, t = t + toStep | 0, s = s + fromStep | 0) {
      const a = source[s]!,
        b = source[s + ds | 0]!,
        c = source[s + 2 * ds | 0]!,
        d = source[s + 3 * ds | 0]!;
      target[t] = a, target[t + dt | 0] = b, target[t + 2 * dt | 0] = c, target[t + 3 * dt | 0] = d;
    }
    for (; left > 0; left--, t = t + toStride | 0, s = s + fromStride | 0) target[t] = source[s]!;
    group += isAcross ? 4 : 1;
  }
}

/** Apart from `copyNarrow`, because V8 leaves bigints unboxed only where it has seen nothing else. */
function copyWide(
  target: BigInt64Array,
  to: Side,
  source: BigInt64Array,
  from: Side,
  length: number,
  count: number,
  groups: number,
): void {
  const toStride = to.stride >> 3, fromStride = from.stride >> 3;
  const toLeap = to.leap >> 3, fromLeap = from.leap >> 3;
  for (let group = 0; group < groups;) {
    let t = (to.at >> 3) + group * toLeap | 0,
      s = (from.at >> 3) + group * fromLeap | 0,
      left = count;
    if (length > 1) {
      for (; left > 0; left--, t = t + toStride | 0, s = s + fromStride | 0) {
        for (let i = 0; i < length; i++) target[t + i] = source[s + i]!;
      }
      group++;
      continue;
    }
    const isAcross = group + 4 <= groups, by = isAcross ? 1 : 4;
    const dt = isAcross ? toLeap : toStride, ds = isAcross ? fromLeap : fromStride;
    const toStep = by * toStride | 0, fromStep = by * fromStride | 0;
    for (; left >= by; left -= by, t = t + toStep | 0, s = s + fromStep | 0) {
      const a = source[s]!,
        b = source[s + ds | 0]!,
        c = source[s + 2 * ds | 0]!,
        d = source[s + 3 * ds | 0]!;
      target[t] = a, target[t + dt | 0] = b, target[t + 2 * dt | 0] = c, target[t + 3 * dt | 0] = d;
    }
    for (; left > 0; left--, t = t + toStride | 0, s = s + fromStride | 0) target[t] = source[s]!;
    group += isAcross ? 4 : 1;
  }
}

/** The offset of one of a side's runs. */
export function runAt({ at, stride, places, first }: Side, index: number): number {
  return at + stride * (places === undefined ? index : places[first! + index]!);
}

/** For listed runs, and for offsets of more than 31 bits. */
function copyAnywhere(
  target: Narrow,
  to: Side,
  source: Narrow,
  from: Side,
  bytes: number,
  count: number,
  groups: number,
): void {
  const scale = 1 / target.BYTES_PER_ELEMENT, length = bytes * scale | 0;
  for (let group = 0; group < groups; group++) {
    for (let index = 0; index < count; index++) {
      const t = (runAt(to, index) + group * to.leap) * scale,
        s = (runAt(from, index) + group * from.leap) * scale;
      for (let i = 0; i < length; i++) target[t + i] = source[s + i]!;
    }
  }
}

function copyLong(
  target: Uint8Array,
  to: Side,
  source: Uint8Array,
  from: Side,
  bytes: number,
  count: number,
  groups: number,
): void {
  const byAddress = hasLibc();
  let t = byAddress ? addressOf(target) : 0, s = byAddress ? addressOf(source) : 0;
  for (let group = 0; group < groups; group++, t += to.leap, s += from.leap) {
    for (let i = 0; i < count; i++) {
      const at = s + runAt(from, i);
      if (byAddress) copyBytes(t + runAt(to, i), at, bytes);
      else target.set(source.subarray(at, at + bytes), t + runAt(to, i));
    }
  }
}

/** Copies `groups` times `count` runs of `bytes` each, all of which lie inside their lanes. */
export function copyRuns(
  target: Lanes,
  to: Side,
  source: Lanes,
  from: Side,
  bytes: number,
  count: number,
  groups: number,
): void {
  const bits = to.at | to.stride | from.at | from.stride | bytes |
    (groups > 1 ? to.leap | from.leap : 0);
  const wide = (bits & 7) === 0 && target.doubleWords && source.doubleWords;
  const shift = (bits & 3) === 0 && target.words && source.words ? 2 : 0;
  if (bytes > MAX_LOOPED_LANES << (wide ? 3 : shift)) {
    return copyLong(target.bytes, to, source.bytes, from, bytes, count, groups);
  }
  const t = shift ? target.words! : target.bytes, s = shift ? source.words! : source.bytes;
  if (to.places || from.places || target.isHuge || source.isHuge) {
    copyAnywhere(t, to, s, from, bytes, count, groups);
  } else if (wide) {
    copyWide(target.doubleWords!, to, source.doubleWords!, from, bytes >> 3, count | 0, groups | 0);
  } else copyNarrow(t, to, s, from, bytes >> shift, count | 0, groups | 0, shift);
}

/** Copies `bytes` from a position of one layout to a position of another. They must not overlap. */
export function copyLaidOut(
  to: Lanes,
  toLayout: Layout,
  toPosition: number,
  from: Lanes,
  fromLayout: Layout,
  fromPosition: number,
  bytes: number,
): void {
  for (let done = 0, groups; done < bytes; done += step.bytes * step.count * groups) {
    align(toLayout, toPosition + done, fromLayout, fromPosition + done, bytes - done);
    copyRuns(to, target, from, source, step.bytes, step.count, groups = repeats(bytes - done));
  }
}
