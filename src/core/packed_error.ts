// Whatever was thrown, as bytes for another thread or rank. It is carried as any value is, except
// that nothing is refused: a part that cannot be read or carried becomes text.

import { deserialize } from "./deserialize.ts";
import { summarize } from "./errors.ts";
import { serialize } from "./serialize.ts";
import { builtInCopy, bytesOf, viewLike } from "./stand_ins.ts";
import { createError, define, isEnumerable, nearestKnownClass } from "./value_format.ts";

export type PackedError = Uint8Array;

/** Getters can make new objects without end. */
const MAX_OBJECTS = 100_000;

/** The error that came first: one thrown by a disposal on the way out only hides it. */
export function unwrapSuppressed(error: unknown): unknown {
  try {
    for (let depth = 0; error instanceof SuppressedError && depth < MAX_OBJECTS; depth++) {
      error = error.suppressed;
    }
  } catch {
    // The one that cannot be looked into will have to do.
  }
  return error;
}

/** It never throws, given room on the stack. */
export function packError(error: unknown): PackedError {
  const standIns = new Map<unknown, unknown>();
  const standIn = (value: object | symbol) => {
    if (standIns.size >= MAX_OBJECTS && !standIns.has(value)) return "[left out]";
    if (!standIns.has(value)) standIns.set(value, harmlessCopy(value));
    return standIns.get(value);
  };
  try {
    return serialize(error, { standIn }).slice();
  } catch {
    return serialize(new Error(summarize(error))).slice();
  }
}

export function unpackError(packed: PackedError): unknown {
  return deserialize(packed);
}

function read(object: object, key: string): unknown {
  try {
    return Reflect.get(object, key);
  } catch (error) {
    return `[reading it threw ${summarize(error)}]`;
  }
}

function asText(value: unknown): string {
  try {
    return typeof value === "string" ? value : Deno.inspect(value);
  } catch {
    return "[unreadable]";
  }
}

function harmlessCopy(value: object | symbol): unknown {
  if (typeof value !== "object") return asText(value);
  try {
    if (value instanceof Error) return copyError(value);
    if (ArrayBuffer.isView(value)) return viewLike(value, bytesOf(value));
    if (value instanceof ArrayBuffer) return value.slice();
    const copy = builtInCopy(value, read);
    return isHollow(value, copy) ? asText(value) : copy;
  } catch {
    return asText(value);
  }
}

/** Whether an instance, such as a URL, kept all its state from the copy. */
function isHollow(original: object, copy: object): boolean {
  const prototype = Object.getPrototypeOf(original);
  return prototype !== null && prototype !== Object.prototype &&
    Object.getPrototypeOf(copy) === Object.prototype && Object.keys(copy).length === 0;
}

function copyError(error: Error): Error {
  const name = asText(read(error, "name")), message = asText(read(error, "message") ?? "");
  // By name, because it may come from another copy of the library.
  const copy = createError(name === "MpiError" ? name : nearestKnownClass(error), name, message);
  for (const key of Object.getOwnPropertyNames(error)) {
    const value = key === "name" ? name : key === "message" ? message : read(error, key);
    define(copy, key, value, isEnumerable(error, key));
  }
  // A class may supply these through getters.
  for (const key of ["code", "cause", "stack"]) {
    if (key in error && !(key in copy)) define(copy, key, read(error, key), key === "code");
  }
  if (typeof copy.stack === "string") define(copy, "stack", fromUserFrame(copy.stack), false);
  return copy;
}

/** Drops the library's frames from the top of a stack, if one of the user's lies below them. */
function fromUserFrame(stack: string): string {
  const folders = ["../", "../../ffi/"].map((path) => new URL(path, import.meta.url).href);
  const isLibrary = (frame: string) => folders.some((folder) => frame.includes(folder));
  const isBuiltIn = (frame: string) => /[ (](ext|node):|\((<anonymous>|native)\)$/.test(frame);
  const lines = stack.split("\n");
  // The message may quote a stack of its own.
  const top = lines.findLastIndex((line) => !/^\s+at /.test(line)) + 1;
  const user = lines.findIndex((line, i) => i >= top && !isLibrary(line) && !isBuiltIn(line));
  if (user < 0 || !lines.slice(top, user).some(isLibrary)) return stack;
  return lines.toSpliced(top, user - top).join("\n");
}
