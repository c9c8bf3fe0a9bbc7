// A call that is passed a window's own memory reads the window, as a `get` would.

import type { TypedArray } from "../core/element_types.ts";
import type { Operand } from "./operands.ts";
import type { UserCall } from "./user_call.ts";

/** `low` and `high` count the bytes of `buffer`. */
type Listener = (call: UserCall, buffer: ArrayBufferLike, low: number, high: number) => void;

const listeners = new WeakMap<ArrayBufferLike, Listener>();
let hasListeners = false;

export function expose(parts: readonly (TypedArray | undefined)[], listener: Listener): void {
  for (const part of parts) if (part?.length) listeners.set(part.buffer, listener);
  hasListeners = true;
}

const isExposed = (value: unknown) => ArrayBuffer.isView(value) && listeners.has(value.buffer);

/** The buffer that a call reads is its first argument or its second. */
export const mayReadWindow = (args: readonly unknown[]): boolean =>
  hasListeners && (isExposed(args[0]) || isExposed(args[1]));

export function tellWindows(call: UserCall, operands: readonly Operand[]): void {
  for (const { base, footprint: { low, high, bytes } } of operands.flatMap(({ reads }) => reads)) {
    if (!ArrayBuffer.isView(base) || high - low !== bytes) continue;
    const { buffer, byteOffset } = base;
    listeners.get(buffer)?.(call, buffer, byteOffset + low, byteOffset + high);
  }
}
