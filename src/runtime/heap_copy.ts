// Copies between a caller's array and the shared heap, bit for bit, by the cheapest route.
//
// Short ones go through `set`, which takes 15 ns for every kind of array, optimized or not. A call
// through FFI takes 150 ns until V8's last tier has compiled it, and a loop over elements has to be
// compiled again for each new kind of array.

import * as libc from "../../ffi/libc.ts";
import { ELEMENT_TYPES, type ElementType, type TypedArray } from "../core/element_types.ts";
import { heap } from "./heap.ts";
import * as layout from "./layout.ts";
import { setup } from "./rank_state.ts";

const { buffer, address, copyShort } = heap;
const { ffi } = setup;
const { addressOf, copyBytes } = libc;
const { LANDING_BYTES } = layout;
const { set } = Uint8Array.prototype;
const LANDING = layout.workspace(setup.thread) + layout.LANDING | 0;

/** Into or out of shared memory, `set` is no memcpy, and beyond this many bytes it shows. */
const SET_BYTES = ffi ? 1024 : Infinity;

const wholeViews = ELEMENT_TYPES.map((type) => heapView(type, 0, buffer.byteLength / type.bytes));
/** Views of the landing, by element type and length. Making one each time would take 30 ns. */
const landingViews = new Array<TypedArray | undefined>(16 * (LANDING_BYTES + 1)).fill(undefined);

/** `count` elements of the heap, from byte `offset` on. */
export function heapView(type: ElementType, offset: number, count: number): TypedArray {
  return new type.array(buffer, offset, count);
}

/** Copies an array of `count` elements to the heap offset `to`. */
export function copyIn(to: number, from: TypedArray, type: ElementType, count: number): void {
  const bytes = count << type.shift;
  if (bytes <= SET_BYTES) set.call(wholeViews[type.code], from as Uint8Array, to >> type.shift);
  else copyBytes(address + to, addressOf(from), bytes);
}

/** The same for part of an array, beginning at `start`. */
export function copyPartIn(
  to: number,
  from: TypedArray,
  type: ElementType,
  start: number,
  count: number,
): void {
  if (ffi) copyBytes(address + to, addressOf(from) + start * type.bytes, count * type.bytes);
  else copyIn(to, from.subarray(start, start + count), type, count);
}

/** Copies `count` elements from the heap offset `from` into `to`, beginning at `start`. */
export function copyOut(
  to: TypedArray,
  type: ElementType,
  start: number,
  from: number,
  count: number,
): void {
  const bytes = count << type.shift;
  if (bytes <= LANDING_BYTES) {
    const landing = copyShort(LANDING, from, bytes);
    const view = landingViews[count << 4 | type.code] ??= new type.array(buffer, landing, count);
    set.call(to, view as Uint8Array, start);
  } else if (bytes <= SET_BYTES) set.call(to, heapView(type, from, count) as Uint8Array, start);
  else copyBytes(addressOf(to) + start * type.bytes, address + from, bytes);
}
