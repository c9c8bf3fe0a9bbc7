// The format in which `comm.objects` sends values: two magic bytes, then the value as a tag and
// what that tag calls for. A count is an unsigned LEB128 number; other numbers are little-endian.
//
// An object is a header, enough to create it, then its contents. Objects are numbered in the order
// of their headers, and a second mention is a Reference, which is how cycles survive. The contents
// of objects nested deeper than MAX_DEPTH follow the root, in order, so that a long linked list
// overflows the stack on neither side.
//
// In a value of many objects, a list of keys that recurs is a shape. It is written once, and an
// object of that shape is a Record, which holds only its values.
//
// A list is a count and then its values. In a long one, a run of numbers, of strings or of records of
// one shape has one tag. Records then go column by column, and each column is a list again. Loops
// over one kind of value take half the time of a call for each.

import { MpiError } from "./errors.ts";

/** Tells a value from another program's bytes, such as a pickle, which starts with 0x80. */
export const MAGIC = [0xd4, 0x01] as const;
/**
 * Added to the second magic byte, which every value has, even in a series. Without it, the reader
 * need not list the objects.
 */
export const HAS_REFERENCES = 1;
export const MAX_DEPTH = 200;
/** Up to this length a loop over a string beats the call into TextEncoder or TextDecoder. */
export const SHORT_STRING = 48;

/** A list has runs from this length on. */
export const LONG_LIST = 16;
/** A run's records stay in the cache, and a string that is cut from a run keeps little alive. */
export const LONGEST_RUN = 256;

export const enum Tag {
  Undefined,
  Null,
  False,
  True,
  /** A count. */
  Natural,
  /** Eight bytes. */
  Double,
  /** A string in hexadecimal, with its sign. */
  BigInt,
  /** One byte of length, then one byte per character. */
  Latin1,
  /** Four bytes of length, then UTF-8. */
  Utf8,
  /** A count, then code units, which may be lone surrogates. */
  Utf16,
  /** The object's number. */
  Reference,
  /** The number of its shape, and if that is new, a list of keys. Contents: the values. */
  Record,
  /** Contents: properties, which are a count and then a key and a value for each. */
  Object,
  NullPrototypeObject,
  /** Contents: a list. */
  DenseArray,
  /** An array with holes or other keys: its length. Contents: properties. */
  SparseArray,
  /** Contents: a list of keys, a list of values, then properties. */
  Map,
  /** Contents: a list, then properties. */
  Set,
  /** The time. Contents: properties. */
  Date,
  /** The source and the flags. Contents: `lastIndex`, then properties. */
  RegExp,
  /** The class, name and message. Contents: properties that are not enumerable, then the rest. */
  Error,
  // From here on, objects have no contents.
  /** The primitive inside. */
  Boxed,
  /** `maxByteLength` or undefined, a count, then the bytes. */
  ArrayBuffer,
  /** The code of the element type, a count, then the bytes. */
  TypedArray,
  /** A count, then the bytes. */
  DataView,
  NodeBuffer,
  /** A count: its index among the attachments. */
  Attachment,
  // From here on, runs. Each has a count first.
  /** Four bytes for each. */
  Integers,
  /** Eight bytes for each. */
  Doubles,
  /** One byte of length for each, then all as one string. */
  Strings,
  /** A shape, as for a Record, then a list for each key. */
  Records,
}

/** Stands for an object that travels beside the bytes. */
export class Attachment {
  constructor(readonly index: number) {}
}

let knownErrors: Map<string, Error> | undefined;

/** The prototypes of the error classes that every rank has, by name. */
export function errorPrototypes(): ReadonlyMap<string, Error> {
  if (knownErrors) return knownErrors;
  const classes = {
    ...Deno.errors,
    Error,
    AggregateError,
    DOMException,
    EvalError,
    MpiError,
    RangeError,
    ReferenceError,
    SuppressedError,
    SyntaxError,
    TypeError,
    URIError,
  };
  return knownErrors = new Map(Object.entries(classes).map(([name, c]) => [name, c.prototype]));
}

/** The name of the nearest of an error's classes that every rank has. */
export function nearestKnownClass(error: Error): string {
  for (let base = error; base !== null; base = Object.getPrototypeOf(base)) {
    for (const [name, prototype] of errorPrototypes()) if (prototype === base) return name;
  }
  return "Error";
}

/** An error with no stack or other property yet. */
export function createError(className: string, name: string, message: string): Error {
  if (className === "DOMException") return new DOMException(message, name);
  const prototype = errorPrototypes().get(className) ?? Error.prototype;
  const error: Error = Object.setPrototypeOf(new Error(), prototype);
  delete error.stack;
  // The sender's class may have supplied these from its prototype.
  if (error.name !== name) define(error, "name", name, false);
  if (error.message !== message) define(error, "message", message, false);
  return error;
}

export function define(object: object, key: string, value: unknown, enumerable: boolean): void {
  Object.defineProperty(object, key, { value, enumerable, writable: true, configurable: true });
}

export function isEnumerable(object: object, key: PropertyKey): boolean {
  return Object.prototype.propertyIsEnumerable.call(object, key);
}

/** Node's `Buffer`, from the global, since importing it would slow the start of every rank. */
export function nodeBuffer(): {
  prototype: unknown;
  from(buffer: ArrayBufferLike, byteOffset?: number, length?: number): Uint8Array;
} {
  return Reflect.get(globalThis, "Buffer");
}
