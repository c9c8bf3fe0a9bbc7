// Long `min` and `max` of floats. Libraries drop a NaN, and take -0 for 0. If a rank has either, they
// are given integers that are ordered as Math.min and Math.max order the floats.

import type { ElementType, TypedArray } from "../../../core/element_types.ts";

const wordsOf = ({ buffer, byteOffset, byteLength }: TypedArray) =>
  new Int32Array(buffer, byteOffset, byteLength / 4);

function hasUnorderedDoubles(values: Float64Array): boolean {
  for (let i = 0; i < values.length; i++) {
    if (values[i] !== values[i] || Object.is(values[i], -0)) return true;
  }
  return false;
}

function hasUnorderedSingles(bits: Int32Array): boolean {
  for (let i = 0; i < bits.length; i++) {
    if ((bits[i]! & 0x7fffffff) > 0x7f800000 || bits[i] === -0x80000000) return true;
  }
  return false;
}

export function hasUnordered(values: TypedArray, type: ElementType): boolean {
  return type.bytes === 8
    ? hasUnorderedDoubles(values as Float64Array)
    : hasUnorderedSingles(wordsOf(values));
}

/** Turns floats into their images, or images back, by inverting the magnitude of a negative one. */
export function flip(from: TypedArray, to: TypedArray, type: ElementType): void {
  const source = wordsOf(from), target = wordsOf(to), width = type.bytes / 4;
  for (let high = width - 1; high < source.length; high += width) {
    const sign = source[high]! >> 31;
    if (width === 2) target[high - 1] = source[high - 1]! ^ sign;
    target[high] = source[high]! ^ sign >>> 1;
  }
}

/** Writes the images of `values`. A NaN's is the integer that wins, which is a NaN's again. */
export function writeImages(values: TypedArray, to: TypedArray, type: ElementType, isMax: boolean) {
  flip(values, to, type);
  const target = wordsOf(to), width = type.bytes / 4;
  for (let i = 0; i < values.length; i++) {
    if (values[i] === values[i]) continue;
    target[width * i] = isMax ? -1 : 0;
    target[width * i + width - 1] = isMax ? 0x7fffffff : -0x80000000;
  }
}
