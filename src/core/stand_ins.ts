// Copies, one level deep, of objects whose class the receiver may lack.

import { elementTypeOf } from "./element_types.ts";
import { define, nodeBuffer } from "./value_format.ts";

const KNOWN_PROTOTYPES: ReadonlySet<unknown> = new Set([
  null,
  ...[Object, Array, Map, Set, Date, RegExp, ArrayBuffer, Number, String, Boolean, BigInt]
    .map(({ prototype }) => prototype),
]);

/** Whether `serialize` takes this object's class as it is. Views and errors are left aside. */
export function hasKnownClass(object: object): boolean {
  return KNOWN_PROTOTYPES.has(Object.getPrototypeOf(object));
}

export function isNodeBuffer(object: object): boolean {
  return Object.getPrototypeOf(object) === nodeBuffer().prototype;
}

/** A view of `bytes`, of the built-in class that `model` has or extends. */
export function viewLike(model: ArrayBufferView, bytes: Uint8Array): ArrayBufferView {
  const { buffer, byteOffset, byteLength } = bytes, type = elementTypeOf(model);
  if (isNodeBuffer(model)) return nodeBuffer().from(buffer, byteOffset, byteLength);
  if (!type) return new DataView(buffer, byteOffset, byteLength);
  return new type.array(buffer, byteOffset, byteLength / type.bytes);
}

export function bytesOf(view: ArrayBufferView): Uint8Array {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}

/** The object as its nearest built-in class, with the enumerable fields that `read` gives. */
export function builtInCopy(
  object: object,
  read: (object: object, key: string) => unknown,
): object {
  const copy = withoutFields(object);
  for (const key of Object.keys(object)) define(copy, key, read(object, key), true);
  return copy;
}

function withoutFields(object: object): object {
  if (Array.isArray(object)) return new Array(object.length);
  if (object instanceof Map) return new Map(Map.prototype.entries.call(object));
  if (object instanceof Set) return new Set(Set.prototype.values.call(object));
  if (object instanceof Date) return new Date(object);
  return object instanceof RegExp ? new RegExp(object) : {};
}
