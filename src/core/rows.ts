// Moving the rows of a column about, whatever its element type.

import type { ElementType, TypedArray } from "./element_types.ts";

/** Rows move as integers, which keeps every bit and shows V8 three kinds of array, not twelve. */
export type Words = Int32Array | Int16Array | Int8Array;

const wordBytes = (type: ElementType) => Math.min(type.bytes, 4);

export function wordsPerRow(type: ElementType, width: number): number {
  return width * type.bytes / wordBytes(type) | 0;
}

/** The words of a column of `type`, or of bytes that will hold one. */
export function wordsOf(array: TypedArray, type: ElementType): Words {
  const view = type.bytes >= 4 ? Int32Array : type.bytes === 2 ? Int16Array : Int8Array;
  return new view(
    array.buffer as ArrayBuffer,
    array.byteOffset,
    array.byteLength / wordBytes(type),
  );
}

/** Copies the rows that `order` lists from `begin` up to `end`, to `to` from its word `at` on. */
export function gatherRows(
  to: Words,
  at: number,
  from: Words,
  span: number,
  order: Int32Array,
  begin: number,
  end: number,
): void {
  if (span === 1) { for (let i = begin; i < end; i++) to[at++] = from[order[i]!]!; }
  else if (span === 2) {
    for (let i = begin; i < end; i++) {
      const start = 2 * order[i]!;
      to[at++] = from[start]!;
      to[at++] = from[start + 1]!;
    }
  } else {
    for (let i = begin; i < end; i++) {
      const start = span * order[i]!, stop = start + span;
      if (span < 64) { for (let word = start; word < stop; word++) to[at++] = from[word]!; }
      else to.set(from.subarray(start, stop), (at += span) - span);
    }
  }
}

/**
 * Copies all rows but those that `gaps` lists in rising order, to `to` from its row `at` on. With
 * `inPlace`, `from` is the start of the same memory.
 */
export function copyAllBut(
  to: Words,
  at: number,
  from: Words,
  span: number,
  gaps: Int32Array,
  inPlace: boolean,
): void {
  if (inPlace && from.length > to.length) to = from;
  // The run before gap i moves by `at - i` rows. Those that move up must go last to first.
  const rising = Math.min(at, gaps.length + 1);
  for (let turn = 0; turn <= gaps.length; turn++) {
    const i = turn < rising ? rising - 1 - turn : turn;
    const start = i === 0 ? 0 : (gaps[i - 1]! + 1) * span;
    const stop = i === gaps.length ? from.length : gaps[i]! * span, shift = (at - i) * span;
    if (!inPlace) to.set(from.subarray(start, stop), start + shift);
    else if (shift !== 0) to.copyWithin(start + shift, start, stop);
  }
}
