// A rank's stores into its own part of a window are no calls, but they leave traces. At a fence, the
// elements that another rank has touched are compared with what they were at the fence before.

import type { WindowShape } from "../calls/window_memory.ts";
import { bytesOf, copyElements, type TypedArray } from "../core/element_types.ts";
import { Selection } from "../memory/selection.ts";
import { rankState } from "../runtime/rank_state.ts";
import { fingerprint } from "./contents.ts";
import { type Interval, Intervals } from "./intervals.ts";
import type { Touch } from "./races.ts";

/** Each fence copies the part twice. */
const LARGEST_PART_BYTES = 2 ** 20;

/** In shared memory any rank may have made a store. */
export function showsStores({ isShared, lengths, type }: WindowShape, part: number): boolean {
  return !isShared && lengths.length > 1 && lengths[part]! * type.bytes <= LARGEST_PART_BYTES;
}

export class Stores {
  /** The part after the last fence, and as this rank entered the present one. */
  readonly #before: TypedArray;
  readonly #entering: TypedArray;

  /** `part` is new, and so all zeros. */
  constructor(readonly part: TypedArray, readonly type: WindowShape["type"]) {
    this.#before = new type.array(part.length);
    this.#entering = new type.array(part.length);
  }

  /** For while no rank touches the part. */
  remember(): void {
    if (this.part.length > 0) copyElements(this.#before, this.part);
  }

  enterFence(): void {
    if (this.part.length > 0) copyElements(this.#entering, this.part);
  }

  /** An element that a put has covered only in the fence. Any byte of it may have landed before. */
  #findCovered({ low, high }: Interval): number | undefined {
    const [before, entering, after] = [this.#before, this.#entering, this.part].map(bytesOf);
    for (let byte = low * this.type.bytes; byte < high * this.type.bytes; byte++) {
      const value = entering![byte];
      if (value !== before![byte] && value !== after![byte]) return byte >> this.type.shift;
    }
  }

  #fingerprint(array: TypedArray, { low, high }: Interval): number {
    return fingerprint(Selection.dense(array, this.type, low, high - low));
  }

  /** The other ranks' touches of elements that this one has stored into, each with where it begins. */
  *under(touches: readonly Touch[]): Generator<[Touch, number]> {
    // The program has transferred its buffer.
    if (this.part.length === 0) return;
    const writes = new Intervals<Touch>();
    for (const touch of touches) if (touch.manner !== "reads") writes.add(touch);
    for (const touch of touches) {
      if (touch.rank === rankState.rank || writes.find(touch, (other) => other !== touch)) continue;
      const before = this.#fingerprint(this.#before, touch),
        after = this.#fingerprint(this.part, touch);
      const { manner, low, high, found = before, left = after } = touch;
      if (manner === "reads" && before !== after) {
        let at = low;
        while (at < high - 1 && Object.is(this.#before[at], this.part[at])) at++;
        yield [touch, at];
      } else if (found !== before || left !== after) yield [touch, low];
      else if (manner === "writes") {
        const at = this.#findCovered(touch);
        if (at !== undefined) yield [touch, at];
      }
    }
  }
}
