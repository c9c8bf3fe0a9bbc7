// Copies between a caller's array and the shared heap, bit for bit, by the cheapest route.

import { addressOf, copyBytes } from "../../ffi/libc.ts";
import * as types from "../core/element_types.ts";
import type { ElementType, TypedArray } from "../core/element_types.ts";
import { heap } from "./heap.ts";
import { setup } from "./rank_state.ts";

const { buffer, address, doubles } = heap;
const { ffi } = setup;
const { FLOAT16, FLOAT32, FLOAT64, copyElements, lengthOf } = types;
const bytes = new Uint8Array(buffer), shorts = new Uint16Array(buffer);
const ints = new Int32Array(buffer), floats = new Float32Array(buffer);
const longs = new BigInt64Array(buffer);
const views = types.ELEMENT_TYPES.map((type) =>
  new type.array(buffer, 0, buffer.byteLength / type.bytes)
);

// Up to here a loop beats both memcpy (38 ns with the array's address) and `set` (45 ns in, 117 ns
// out). Each loop sees at most three kinds of array, so V8 keeps it inline. A NaN takes the long
// way, because converting it may change its bits.
const LOOP_ELEMENTS = 8;

function loopIn(to: number, from: TypedArray, type: ElementType, start: number, count: number) {
  const source = from as Float64Array;
  let exact = true;
  if (type === FLOAT64) {
    for (let i = 0; i < count; i++) {
      if (Number.isNaN(doubles[(to >> 3) + i] = source[start + i]!)) exact = false;
    }
  } else if (type === FLOAT32) {
    for (let i = 0; i < count; i++) {
      if (Number.isNaN(floats[(to >> 2) + i] = source[start + i]!)) exact = false;
    }
  } else if (type.bytes === 4) {
    for (let i = 0; i < count; i++) ints[(to >> 2) + i] = source[start + i]!;
  } else if (type.bytes === 1) {
    for (let i = 0; i < count; i++) bytes[to + i] = source[start + i]!;
  } else if (type.bytes === 8) {
    for (let i = 0; i < count; i++) longs[(to >> 3) + i] = (from as BigInt64Array)[start + i]!;
  } else if (type === FLOAT16) exact = false;
  else for (let i = 0; i < count; i++) shorts[(to >> 1) + i] = source[start + i]!;
  return exact;
}

function loopOut(to: TypedArray, type: ElementType, start: number, from: number, count: number) {
  const target = to as Float64Array;
  let exact = true;
  if (type === FLOAT64) {
    for (let i = 0; i < count; i++) {
      if (Number.isNaN(target[start + i] = doubles[(from >> 3) + i]!)) exact = false;
    }
  } else if (type === FLOAT32) {
    for (let i = 0; i < count; i++) {
      if (Number.isNaN(target[start + i] = floats[(from >> 2) + i]!)) exact = false;
    }
  } else if (type.bytes === 4) {
    for (let i = 0; i < count; i++) target[start + i] = ints[(from >> 2) + i]!;
  } else if (type.bytes === 1) {
    for (let i = 0; i < count; i++) target[start + i] = bytes[from + i]!;
  } else if (type.bytes === 8) {
    for (let i = 0; i < count; i++) (to as BigInt64Array)[start + i] = longs[(from >> 3) + i]!;
  } else if (type === FLOAT16) exact = false;
  else for (let i = 0; i < count; i++) target[start + i] = shorts[(from >> 1) + i]!;
  return exact;
}

/** `count` elements of the heap, from byte `offset` on. */
export function heapView(type: ElementType, offset: number, count: number): TypedArray {
  return new type.array(buffer, offset, count);
}

/** Copies `count` elements of `from`, beginning at `start`, to the heap offset `to`. */
export function copyIn(
  to: number,
  from: TypedArray,
  type: ElementType,
  start: number,
  count: number,
): void {
  if (count <= LOOP_ELEMENTS && loopIn(to, from, type, start, count)) return;
  if (ffi) return copyBytes(address + to, addressOf(from) + start * type.bytes, count * type.bytes);
  const part = count === lengthOf(from) ? from : from.subarray(start, start + count);
  copyElements(views[type.code]!, part, to / type.bytes);
}

/** Copies `count` elements from the heap offset `from` into `to`, beginning at `start`. */
export function copyOut(
  to: TypedArray,
  type: ElementType,
  start: number,
  from: number,
  count: number,
): void {
  if (count <= LOOP_ELEMENTS && loopOut(to, type, start, from, count)) return;
  if (ffi) copyBytes(addressOf(to) + start * type.bytes, address + from, count * type.bytes);
  else copyElements(to, heapView(type, from, count), start);
}
