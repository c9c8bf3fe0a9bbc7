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

const FACTOR = 0x9e3779b1 | 0;

/**
 * A change to any one word changes it. The rotations keep a flipped sign from cancelling the next.
 * It is one long function so that V8 does not compile it again into each caller.
 */
export function fingerprint(selection: Selection): number {
  // The buffer has been transferred.
  if (selection.base.length === 0) return -1;
  const elements = elementsOf(selection);
  // Equal elements must be read in equal words, wherever they lie.
  const isAligned = onHost(elements) && elements.byteOffset % 4 === 0;
  const { buffer, byteOffset } = isAligned ? elements : copyOut(selection);
  const { bytes } = selection.footprint,
    words = new Int32Array(buffer, byteOffset, Math.floor(bytes / 4));
  let even = 1, odd = 2, done = 0;
  for (; done + 1 < words.length; done += 2) {
    even = Math.imul(even ^ words[done]!, FACTOR);
    even = even << 15 | even >>> 17;
    odd = Math.imul(odd ^ words[done + 1]!, FACTOR);
    odd = odd << 15 | odd >>> 17;
  }
  if (4 * done < bytes) {
    const rest = new Uint8Array(buffer, byteOffset + 4 * done, bytes - 4 * done);
    for (let i = 0; i < rest.length; i++) {
      even = Math.imul(even ^ rest[i]!, FACTOR);
      even = even << 15 | even >>> 17;
    }
  }
  return Math.imul(even, FACTOR) ^ odd;
}
