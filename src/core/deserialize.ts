import { ByteReader } from "./byte_reader.ts";
import { NUMERIC_TYPES } from "./element_types.ts";
import { createError, define, MAGIC, MAX_DEPTH, nodeBuffer, Tag } from "./value_format.ts";

/**
 * Rebuilds the value that `serialize` was given. The result shares nothing with `bytes`, which may
 * lie in shared memory.
 *
 * @throws {MpiError} MISMATCH, if the bytes came from something else.
 */
export function deserialize(bytes: Uint8Array, attachments?: readonly object[]): unknown {
  const input = new ByteReader(bytes);
  if (input.byte() !== MAGIC[0] || input.byte() !== MAGIC[1]) throw input.malformed();
  const value = readValue(input, attachments);
  if (!input.done) throw input.malformed();
  return value;
}

/** Reads the next value that `writeValue` wrote. */
export function readValue(input: ByteReader, attachments?: readonly object[]): unknown {
  return new Deserializer(input, attachments).run();
}

class Deserializer {
  readonly #input: ByteReader;
  readonly #attachments: readonly object[] | undefined;
  readonly #objects: object[] = [];
  #deferred: [Tag, object][] | undefined;

  constructor(input: ByteReader, attachments: readonly object[] | undefined) {
    this.#input = input;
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
        const object = this.#objects[input.count()];
        if (object === undefined) throw input.malformed();
        return object;
      }
    }
    const object = this.#create(tag);
    this.#objects.push(object);
    if (tag >= Tag.Boxed) return object;
    if (depth < MAX_DEPTH) this.#contents(tag, object, depth + 1);
    else (this.#deferred ??= []).push([tag, object]);
    return object;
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
    if (tag === Tag.DenseArray) {
      for (let n = this.#input.count(); n > 0; n--) (object as unknown[]).push(this.#value(depth));
      return;
    }
    if (tag === Tag.Map) {
      for (let n = this.#input.count(); n > 0; n -= 2) {
        (object as Map<unknown, unknown>).set(this.#value(depth), this.#value(depth));
      }
    } else if (tag === Tag.Set) {
      for (let n = this.#input.count(); n > 0; n--) {
        (object as Set<unknown>).add(this.#value(depth));
      }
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
