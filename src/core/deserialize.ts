import { ByteReader } from "./byte_reader.ts";
import { NUMERIC_TYPES } from "./element_types.ts";
import { createError, define, LONG_LIST, LONGEST_RUN, MAGIC, MAX_DEPTH } from "./value_format.ts";
import { HAS_REFERENCES, nodeBuffer, Tag } from "./value_format.ts";

/**
 * Rebuilds the value that `serialize` was given. The result shares nothing with `bytes`, which may
 * lie in shared memory.
 *
 * @throws {MpiError} MISMATCH, if the bytes came from something else.
 */
export function deserialize(bytes: Uint8Array, attachments?: readonly object[]): unknown {
  const input = new ByteReader(bytes);
  if (input.byte() !== MAGIC[0]) throw input.malformed();
  const value = readValue(input, attachments);
  if (!input.done) throw input.malformed();
  return value;
}

/** Reads the next value that `writeValue` wrote. */
export function readValue(input: ByteReader, attachments?: readonly object[]): unknown {
  const flags = input.byte() - MAGIC[1];
  if (flags !== 0 && flags !== HAS_REFERENCES) throw input.malformed();
  return new Deserializer(input, attachments, flags ? [] : undefined).run();
}

interface Shape {
  readonly keys: readonly string[];
  /** Has every key as its own, so that in a copy even "__proto__" may be assigned. */
  readonly blank: Record<string, unknown>;
}

function shapeOf(keys: readonly string[]): Shape {
  // An object from JSON.parse, and each copy of it, has all its fields inside it. Keys that are
  // assigned one by one go to a second array after the fourth, and later to a hash table.
  const blank = JSON.parse(`{${keys.map((key) => `${JSON.stringify(key)}:0`)}}`);
  // The object's own strings are interned, and so are faster as keys.
  const own = Object.keys(blank);
  if (own.every((key, i) => key === keys[i])) return { keys: own, blank };
  // A Proxy may order its keys anyhow, and V8 15 can parse an escaped key as a backslash.
  return { keys, blank: Object.fromEntries(keys.map((key) => [key, 0])) };
}

/**
 * Sets field `place` of a run of records. A store that has only ever seen one key is three times as
 * fast as one that has seen several, so the first places have a store each.
 */
function fillField(
  rows: Record<string, unknown>[],
  start: number,
  place: number,
  key: string,
  column: readonly unknown[],
): void {
  for (let i = 0; i < column.length; i++) {
    const row = rows[start + i]!, value = column[i];
    if (place === 0) row[key] = value;
    else if (place === 1) row[key] = value;
    else if (place === 2) row[key] = value;
    else if (place === 3) row[key] = value;
    else if (place === 4) row[key] = value;
    else if (place === 5) row[key] = value;
    else row[key] = value;
  }
}

class Deserializer {
  /** Keeps compiled code through a full collection, as in `Serializer`. */
  static readonly kept: Deserializer = new Deserializer(
    new ByteReader(new Uint8Array()),
    undefined,
  );

  readonly #input: ByteReader;
  readonly #attachments: readonly object[] | undefined;
  readonly #objects: object[] | undefined;
  #shapes: Shape[] | undefined;
  #deferred: [Tag, object][] | undefined;

  constructor(input: ByteReader, attachments: readonly object[] | undefined, objects?: object[]) {
    this.#input = input;
    this.#objects = objects;
    this.#attachments = attachments;
  }

  run(): unknown {
    const root = this.#value(0);
    if (this.#deferred) {
      for (const [tag, object] of this.#deferred) {
        this.#contents(tag, object, 0);
      }
    }
    return root;
  }

  #value(depth: number): unknown {
    const input = this.#input;
    const tag: Tag = input.byte();
    switch (tag) {
      case Tag.Undefined:
        return undefined;
      case Tag.Null:
        return null;
      case Tag.False:
        return false;
      case Tag.True:
        return true;
      case Tag.Natural:
        return input.count();
      case Tag.Double:
        return input.double();
      case Tag.BigInt: {
        const digits = this.#string();
        return digits.startsWith("-") ? -BigInt(`0x${digits.slice(1)}`) : BigInt(`0x${digits}`);
      }
      case Tag.Latin1:
        return input.latin1();
      case Tag.Utf8:
        return input.utf8();
      case Tag.Utf16:
        return input.utf16();
      case Tag.Reference: {
        const object = this.#objects?.[input.count()];
        if (object === undefined) throw input.malformed();
        return object;
      }
      case Tag.Record:
        return this.#record(depth + 1);
    }
    const object = this.#create(tag);
    this.#objects?.push(object);
    if (tag >= Tag.Boxed) return object;
    if (depth < MAX_DEPTH) this.#contents(tag, object, depth + 1);
    else (this.#deferred ??= []).push([tag, object]);
    return object;
  }

  #record(depth: number): object {
    const { keys, blank } = this.#shape(), record = { ...blank };
    this.#objects?.push(record);
    for (let i = 0; i < keys.length; i++) record[keys[i]!] = this.#value(depth);
    return record;
  }

  #records(list: unknown[], start: number, count: number, depth: number): void {
    const { keys, blank } = this.#shape(), rows = list as Record<string, unknown>[];
    for (let i = 0; i < count; i++) {
      const row = rows[start + i] = { ...blank };
      this.#objects?.push(row);
    }
    const column = new Array<unknown>(count).fill(null);
    for (let k = 0; k < keys.length; k++) {
      if (this.#list(column, depth) !== count) throw this.#input.malformed();
      fillField(rows, start, k, keys[k]!, column);
    }
  }

  #shape(): Shape {
    const shapes = this.#shapes ??= [], number = this.#input.count();
    if (number > shapes.length) throw this.#input.malformed();
    return shapes[number] ??= shapeOf(this.#newList(0).map(String));
  }

  /** Reads a list into the start of an array, and returns its length. */
  #list(list: unknown[], depth: number): number {
    const input = this.#input, length = input.count();
    for (let at = 0; at < length;) {
      if (length >= LONG_LIST && input.peek()! >= Tag.Integers) at += this.#run(list, at, depth);
      else list[at++] = this.#value(depth);
    }
    return length;
  }

  #newList(depth: number): unknown[] {
    const list: unknown[] = [];
    this.#list(list, depth);
    return list;
  }

  #run(list: unknown[], start: number, depth: number): number {
    const input = this.#input, tag: Tag = input.byte(), count = input.count();
    if (tag > Tag.Records || count > LONGEST_RUN) throw input.malformed();
    if (tag === Tag.Records) this.#records(list, start, count, depth + 1);
    else if (tag === Tag.Strings) input.strings(list, start, count, () => this.#string());
    else input.numbers(list, start, count, tag === Tag.Integers);
    return count;
  }

  #string(): string {
    const text = this.#value(0);
    if (typeof text !== "string") throw this.#input.malformed();
    return text;
  }

  #create(tag: Tag): object {
    const input = this.#input;
    switch (tag) {
      case Tag.Object:
        return {};
      case Tag.NullPrototypeObject:
        return Object.create(null);
      case Tag.DenseArray:
        return [];
      case Tag.SparseArray:
        return new Array(this.#value(0));
      case Tag.Map:
        return new Map();
      case Tag.Set:
        return new Set();
      case Tag.Date:
        return new Date(this.#value(0) as number);
      case Tag.RegExp:
        return new RegExp(this.#string(), this.#string());
      case Tag.Error:
        return createError(this.#string(), this.#string(), this.#string());
      case Tag.Boxed:
        return Object(this.#value(0));
      case Tag.ArrayBuffer:
        return input.block(this.#value(0) as number | undefined);
      case Tag.TypedArray: {
        const type = NUMERIC_TYPES[this.#value(0) as number];
        if (!type) break;
        const buffer = input.block();
        return new type.array(buffer, 0, buffer.byteLength / type.bytes);
      }
      case Tag.DataView:
        return new DataView(input.block());
      case Tag.NodeBuffer:
        return nodeBuffer().from(input.block());
      case Tag.Attachment: {
        const attached = this.#attachments?.[this.#value(0) as number];
        if (attached) return attached;
      }
    }
    throw input.malformed();
  }

  #contents(tag: Tag, object: object, depth: number): void {
    if (tag === Tag.Object) return this.#assignProperties(object as Record<string, unknown>, depth);
    if (tag === Tag.DenseArray) return void this.#list(object as unknown[], depth);
    if (tag === Tag.Map) {
      const keys = this.#newList(depth), values = this.#newList(depth);
      for (let i = 0; i < keys.length; i++) {
        (object as Map<unknown, unknown>).set(keys[i], values[i]);
      }
    } else if (tag === Tag.Set) {
      for (const member of this.#newList(depth)) (object as Set<unknown>).add(member);
    } else if (tag === Tag.RegExp) (object as RegExp).lastIndex = this.#value(depth) as number;
    else if (tag === Tag.Error) this.#defineProperties(object, false, depth);
    this.#defineProperties(object, true, depth);
  }

  /** Assigning is many times faster than defining, and on a plain object differs for one key. */
  #assignProperties(object: Record<string, unknown>, depth: number): void {
    for (let n = this.#input.count(); n > 0; n--) {
      const key = this.#string();
      const value = this.#value(depth);
      if (key === "__proto__") define(object, key, value, true);
      else object[key] = value;
    }
  }

  #defineProperties(object: object, enumerable: boolean, depth: number): void {
    for (let n = this.#input.count(); n > 0; n--) {
      define(object, this.#string(), this.#value(depth), enumerable);
    }
  }
}
