// Copies between two layouts in host memory, in the widest lanes that their alignment allows.

import { addressOf, copyBytes, hasLibc } from "../../ffi/libc.ts";
import * as cursors from "./cursor.ts";
import type { Layout } from "./layout.ts";

const { align, source, step, target } = cursors;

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
  readonly places?: Float64Array | undefined;
  readonly first?: number;
}

type Narrow = Int32Array | Uint8Array;

function copyNarrow(
  target: Narrow,
  to: Side,
  source: Narrow,
  from: Side,
  length: number,
  count: number,
  shift: number,
): void {
  const toStride = to.stride >> shift, fromStride = from.stride >> shift;
  let t = to.at >> shift, s = from.at >> shift;
  if (length === 1) {
    for (; count > 0; count--, t = t + toStride | 0, s = s + fromStride | 0) target[t] = source[s]!;
  }
  for (; count > 0; count--, t = t + toStride | 0, s = s + fromStride | 0) {
    for (let i = 0; i < length; i++) target[t + i] = source[s + i]!;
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
): void {
  const toStride = to.stride >> 3, fromStride = from.stride >> 3;
  let t = to.at >> 3, s = from.at >> 3;
  if (length === 1) {
    for (; count > 0; count--, t = t + toStride | 0, s = s + fromStride | 0) target[t] = source[s]!;
  }
  for (; count > 0; count--, t = t + toStride | 0, s = s + fromStride | 0) {
    for (let i = 0; i < length; i++) target[t + i] = source[s + i]!;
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
): void {
  const scale = 1 / target.BYTES_PER_ELEMENT, length = bytes * scale | 0;
  for (let index = 0; index < count; index++) {
    const t = runAt(to, index) * scale, s = runAt(from, index) * scale;
    for (let i = 0; i < length; i++) target[t + i] = source[s + i]!;
  }
}

function copyLong(
  target: Uint8Array,
  to: Side,
  source: Uint8Array,
  from: Side,
  bytes: number,
  count: number,
): void {
  if (hasLibc()) {
    const t = addressOf(target), s = addressOf(source);
    for (let i = 0; i < count; i++) copyBytes(t + runAt(to, i), s + runAt(from, i), bytes);
    return;
  }
  for (let i = 0; i < count; i++) {
    const at = runAt(from, i);
    target.set(source.subarray(at, at + bytes), runAt(to, i));
  }
}

/** Copies `count` runs of `bytes` each, all of which lie inside their lanes. */
export function copyRuns(
  target: Lanes,
  to: Side,
  source: Lanes,
  from: Side,
  bytes: number,
  count: number,
): void {
  const bits = to.at | to.stride | from.at | from.stride | bytes;
  const wide = (bits & 7) === 0 && target.doubleWords && source.doubleWords;
  const shift = (bits & 3) === 0 && target.words && source.words ? 2 : 0;
  if (bytes > MAX_LOOPED_LANES << (wide ? 3 : shift)) {
    return copyLong(target.bytes, to, source.bytes, from, bytes, count);
  }
  const t = shift ? target.words! : target.bytes, s = shift ? source.words! : source.bytes;
  if (to.places || from.places || target.isHuge || source.isHuge) {
    copyAnywhere(t, to, s, from, bytes, count);
  } else if (wide) {
    copyWide(target.doubleWords!, to, source.doubleWords!, from, bytes >> 3, count | 0);
  } else copyNarrow(t, to, s, from, bytes >> shift, count | 0, shift);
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
  for (let done = 0; done < bytes; done += step.bytes * step.count) {
    align(toLayout, toPosition + done, fromLayout, fromPosition + done, bytes - done);
    copyRuns(to, target, from, source, step.bytes, step.count);
  }
}
