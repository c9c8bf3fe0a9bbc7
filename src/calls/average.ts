// "avg" is a sum whose result is divided as the call ends.

import { addressOf } from "../../ffi/libc.ts";
import { type Located, onHost } from "../core/buffers.ts";
import { lengthOf, type TypedArray } from "../core/element_types.ts";
import { Scattered } from "../runtime/scattered.ts";

function divideArray(array: TypedArray, divisor: number): void {
  const floats = array as Float64Array;
  for (let i = 0, length = lengthOf(array); i < length; i++) floats[i]! /= divisor;
}

/** No kernel divides, so device memory is taken through the host. */
export function divide(sum: Located, divisor: number): void {
  if (onHost(sum)) return divideArray(sum, divisor);
  if (sum.length === 0) return;
  const copy = sum.toArray();
  divideArray(copy, divisor);
  if (sum instanceof Scattered) return sum.copyFrom(copy, 0);
  sum.write(0, addressOf(copy), copy.byteLength, false);
  sum.finish();
}
