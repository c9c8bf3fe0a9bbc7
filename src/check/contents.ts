// Reading, writing and fingerprinting the elements of a selection in host memory.

import { onHost } from "../core/buffers.ts";
import { copyElements, copyOf, type TypedArray } from "../core/element_types.ts";
import { hostArrayOf, type Selection } from "../memory/selection.ts";
import type { Scattered } from "../runtime/scattered.ts";

function elementsOf(selection: Selection): TypedArray | Scattered {
  const array = hostArrayOf(selection.base);
  const isWhole = selection.layout.levels.length === 0 && selection.length === array.length;
  return isWhole ? array : selection.within(array);
}

export function copyOut(selection: Selection): TypedArray {
  const elements = elementsOf(selection);
  return onHost(elements) ? copyOf(elements, selection.type) : elements.toArray();
}

/** `target` has the selection's type and length. */
export function copyTo(selection: Selection, target: TypedArray): TypedArray {
  const elements = elementsOf(selection);
  if (onHost(elements)) copyElements(target, elements);
  else elements.copyTo(target, 0);
  return target;
}

export function copyIn(selection: Selection, values: TypedArray): void {
  const elements = elementsOf(selection);
  if (onHost(elements)) copyElements(elements, values);
  else elements.copyFrom(values, 0);
}

/** A change to any one word changes it. */
export function fingerprint(selection: Selection): number {
  const elements = elementsOf(selection);
  // Equal elements must be read in equal words, wherever they lie.
  const isAligned = onHost(elements) && elements.byteOffset % 4 === 0;
  const { buffer, byteOffset, byteLength } = isAligned ? elements : copyOut(selection);
  const pairs = Math.floor(byteLength / 8);
  let even = 1, odd = 2;
  if (pairs > 0) {
    const words = new Int32Array(buffer, byteOffset, 2 * pairs);
    for (let i = 0; i < words.length; i += 2) {
      even = mix(even, words[i]!);
      odd = mix(odd, words[i + 1]!);
    }
  }
  if (8 * pairs < byteLength) {
    const rest = new Uint8Array(buffer, byteOffset + 8 * pairs, byteLength - 8 * pairs);
    for (let i = 0; i < rest.length; i++) even = mix(even, rest[i]!);
  }
  return mix(mix(even, 0), odd);
}

/** The rotation keeps a flipped sign bit from cancelling the next. */
function mix(hash: number, word: number): number {
  const product = Math.imul(hash ^ word, 0x9e3779b1);
  return product << 15 | product >>> 17;
}
