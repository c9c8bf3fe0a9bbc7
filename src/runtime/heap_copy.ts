// Copies between a caller's array and the shared heap, bit for bit, by the cheapest route.

import * as libc from "../../ffi/libc.ts";
import * as types from "../core/element_types.ts";
import type { ElementType, TypedArray } from "../core/element_types.ts";
import { heap } from "./heap.ts";
import { setup } from "./rank_state.ts";

const { buffer, address, doubles } = heap;
const { ffi } = setup;
const { addressOf, copyBytes, copyFromArray, copyToArray } = libc;
const { FLOAT32, FLOAT64, INT32, INT64, UINT8, copyElements, lengthOf } = types;
const { isNaN } = Number;
const bytes = new Uint8Array(buffer), ints = new Int32Array(buffer);
const floats = new Float32Array(buffer), longs = new BigInt64Array(buffer);
const views = types.ELEMENT_TYPES.map((type) =>
  new type.array(buffer, 0, buffer.byteLength / type.bytes)
);

// Up to here a loop beats both memcpy (25 ns) and `set` (45 ns in, 117 ns out), if it only ever sees
// one kind of array. A NaN takes the long way, because converting it may change its bits.
const LOOP_ELEMENTS = 8;

function loopIn(to: number, from: TypedArray, type: ElementType, start: number, count: number) {
  const source = from as Float64Array, at = to >> type.shift;
  if (type === FLOAT64) {
    for (let i = 0; i < count; i++) if (isNaN(doubles[at + i] = source[start + i]!)) return false;
  } else if (type === FLOAT32) {
    for (let i = 0; i < count; i++) if (isNaN(floats[at + i] = source[start + i]!)) return false;
  } else if (type === INT32) { for (let i = 0; i < count; i++) ints[at + i] = source[start + i]!; }
  else if (type === UINT8) { for (let i = 0; i < count; i++) bytes[at + i] = source[start + i]!; }
  else if (type !== INT64) return false;
  else for (let i = 0; i < count; i++) longs[at + i] = (from as BigInt64Array)[start + i]!;
  return true;
}

function loopOut(to: TypedArray, type: ElementType, start: number, from: number, count: number) {
  const target = to as Float64Array, at = from >> type.shift;
  if (type === FLOAT64) {
    for (let i = 0; i < count; i++) if (isNaN(target[start + i] = doubles[at + i]!)) return false;
  } else if (type === FLOAT32) {
    for (let i = 0; i < count; i++) if (isNaN(target[start + i] = floats[at + i]!)) return false;
  } else if (type === INT32) { for (let i = 0; i < count; i++) target[start + i] = ints[at + i]!; }
  else if (type === UINT8) { for (let i = 0; i < count; i++) target[start + i] = bytes[at + i]!; }
  else if (type !== INT64) return false;
  else for (let i = 0; i < count; i++) (to as BigInt64Array)[start + i] = longs[at + i]!;
  return true;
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
  if (ffi && start === 0) return copyFromArray(address + to, from, count * type.bytes);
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
  if (ffi && start === 0) copyToArray(to, address + from, count * type.bytes);
  else if (ffi) copyBytes(addressOf(to) + start * type.bytes, address + from, count * type.bytes);
  else copyElements(to, heapView(type, from, count), start);
}
