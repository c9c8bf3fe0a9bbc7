import { ByteWriter } from "./byte_writer.ts";
import { elementTypeOf } from "./element_types.ts";
import { describe } from "./errors.ts";
import { Attachment, isEnumerable, MAGIC, MAX_DEPTH, nearestKnownClass } from "./value_format.ts";
import { nodeBuffer, Tag } from "./value_format.ts";
import { pathTo } from "./value_path.ts";

/** A buffer that has grown past this is not kept for the next call. */
const LARGEST_KEPT_BYTES = 4 << 20;
/** Up to this many objects, a search of an array is faster than making a Map. */
const FEW_OBJECTS = 24;
const CARRIED = "send primitives, plain objects, arrays, Map, Set, Date, RegExp, Error or " +
  "typed arrays";

/** Rules for carrying more than a message does. */
export interface Adapter {
  /** What to write for an object, a function or a symbol. Its contents are adapted in turn. */
  standIn(value: object | symbol): unknown;
  /** The error for a part that cannot be written. `fault` follows that part's path. */
  refuse?(culprit: unknown, fault: string, advice: string): Error;
}

let idleWriter: ByteWriter | undefined;

/**
 * Turns a value into bytes for `deserialize`. They lie in a buffer that the next call reuses, since
 * a new one costs more than the rest of a small value's conversion.
 *
 * As with `structuredClone`, getters are called, and only an object's enumerable properties count.
 * An error of a class that the receiver may lack arrives as its nearest built-in base, with its
 * name and own properties.
 *
 * @throws {TypeError} If a part of the value would not arrive as it is.
 */
export function serialize(value: unknown, adapter?: Adapter): Uint8Array {
  // A getter may itself send an object, and must then find the writer taken.
  const out = idleWriter ?? new ByteWriter();
  idleWriter = undefined;
  out.length = 0;
  out.byte(MAGIC[0]);
  out.byte(MAGIC[1]);
  writeValue(out, value, adapter);
  if (out.bytes.length <= LARGEST_KEPT_BYTES) idleWriter = out;
  return out.bytes.subarray(0, out.length);
}

/** Appends a value for `readValue`. It shares no object with the values before it. */
export function writeValue(out: ByteWriter, value: unknown, adapter?: Adapter): void {
  new Serializer(out, value, adapter).run();
}

class Serializer {
  readonly #out: ByteWriter;
  readonly #root: unknown;
  readonly #adapter: Adapter | undefined;
  readonly #fewObjects: object[] = [];
  #manyObjects: Map<object, number> | undefined;
  #deferred: [Tag, object][] | undefined;

  constructor(out: ByteWriter, root: unknown, adapter: Adapter | undefined) {
    this.#out = out;
    this.#root = root;
    this.#adapter = adapter;
  }

  run(): void {
    this.#value(this.#root, 0);
    if (this.#deferred) {
      for (const [tag, object] of this.#deferred) {
        this.#contents(tag, object, 0);
      }
    }
  }

  #value(value: unknown, depth: number): void {
    const out = this.#out;
    if (this.#adapter && hasIdentity(value)) value = this.#adapter.standIn(value);
    if (typeof value === "number") out.number(value);
    else if (typeof value === "string") out.string(value);
    else if (value === null) out.byte(Tag.Null);
    else if (typeof value === "object") this.#object(value, depth);
    else if (typeof value === "boolean") out.byte(value ? Tag.True : Tag.False);
    else if (value === undefined) out.byte(Tag.Undefined);
    else if (typeof value === "bigint") {
      out.byte(Tag.BigInt);
      out.string(value.toString(16));
    } else throw this.#refuse(value, `is ${describe(value)}`, CARRIED);
  }

  #object(object: object, depth: number): void {
    const number = this.#numberOrAdd(object);
    if (number >= 0) {
      this.#out.byte(Tag.Reference);
      return this.#out.count(number);
    }
    const tag = this.#header(object);
    if (tag === undefined) return;
    if (depth < MAX_DEPTH) this.#contents(tag, object, depth + 1);
    else (this.#deferred ??= []).push([tag, object]);
  }

  /** The number of an object that was met before. Any other gets the next one, and gives -1. */
  #numberOrAdd(object: object): number {
    const many = this.#manyObjects;
    if (many) {
      const number = many.get(object);
      if (number === undefined) many.set(object, many.size);
      return number ?? -1;
    }
    const few = this.#fewObjects;
    for (let i = 0; i < few.length; i++) if (few[i] === object) return i;
    if (few.push(object) > FEW_OBJECTS) this.#manyObjects = new Map(few.map((o, i) => [o, i]));
    return -1;
  }

  /** Writes what it takes to create the object, and returns its tag if contents must follow. */
  #header(object: object): Tag | undefined {
    const prototype = Object.getPrototypeOf(object);
    if (prototype === Object.prototype) return this.#tag(Tag.Object);
    if (prototype === Array.prototype && Array.isArray(object)) {
      if (isDense(object)) return this.#tag(Tag.DenseArray);
      return this.#tag(Tag.SparseArray, object.length);
    }
    if (ArrayBuffer.isView(object)) return void this.#view(object, prototype);
    switch (prototype) {
      case null:
        return this.#tag(Tag.NullPrototypeObject);
      case Map.prototype:
        return this.#tag(Tag.Map);
      case Set.prototype:
        return this.#tag(Tag.Set);
      case Date.prototype:
        return this.#tag(Tag.Date, (object as Date).getTime());
      case RegExp.prototype:
        return this.#tag(Tag.RegExp, (object as RegExp).source, (object as RegExp).flags);
      case Attachment.prototype:
        return void this.#tag(Tag.Attachment, (object as Attachment).index);
      case Number.prototype:
      case String.prototype:
      case Boolean.prototype:
      case BigInt.prototype:
        return void this.#tag(Tag.Boxed, object.valueOf());
      case ArrayBuffer.prototype: {
        const buffer = object as ArrayBuffer;
        this.#checkAttached(buffer, buffer);
        this.#tag(Tag.ArrayBuffer, buffer.resizable ? buffer.maxByteLength : undefined);
        return void this.#out.block(new Uint8Array(buffer));
      }
    }
    if (object instanceof Error) {
      return this.#tag(Tag.Error, nearestKnownClass(object), `${object.name}`, `${object.message}`);
    }
    const advice = object instanceof SharedArrayBuffer
      ? "send a typed array over it to copy its bytes, or share it through the launch's args"
      : CARRIED;
    throw this.#refuse(object, `is ${describeInstance(object)}`, advice);
  }

  #tag(tag: Tag, ...primitives: unknown[]): Tag {
    this.#out.byte(tag);
    for (let i = 0; i < primitives.length; i++) this.#value(primitives[i], 0);
    return tag;
  }

  #view(view: ArrayBufferView, prototype: unknown): void {
    const type = elementTypeOf(view);
    if (type && prototype === type.array.prototype) this.#tag(Tag.TypedArray, type.code);
    else if (prototype === DataView.prototype) this.#tag(Tag.DataView);
    else if (prototype === nodeBuffer().prototype) this.#tag(Tag.NodeBuffer);
    else throw this.#refuse(view, `is ${describeInstance(view)}`, CARRIED);
    this.#checkAttached(view, view.buffer as ArrayBuffer);
    this.#out.block(new Uint8Array(view.buffer, view.byteOffset, view.byteLength));
  }

  #checkAttached(owner: object, buffer: ArrayBuffer): void {
    if (!buffer.detached) return;
    throw this.#refuse(
      owner,
      `is ${describe(owner)} that is detached`,
      "send it before a transfer",
    );
  }

  #contents(tag: Tag, object: object, depth: number): void {
    this.#checkNoSymbolKeys(object);
    if (tag === Tag.DenseArray) return this.#list(object as unknown[], depth);
    if (tag === Tag.Map) {
      const entries: unknown[] = [];
      (object as Map<unknown, unknown>).forEach((value, key) => entries.push(key, value));
      this.#list(entries, depth);
    } else if (tag === Tag.Set) this.#list([...object as Set<unknown>], depth);
    else if (tag === Tag.RegExp) this.#value((object as RegExp).lastIndex, depth);
    else if (tag === Tag.Error) {
      const hidden = Object.getOwnPropertyNames(object).filter((key) => !isEnumerable(object, key));
      this.#properties(object, hidden, depth);
    }
    this.#properties(object, Object.keys(object), depth);
  }

  #checkNoSymbolKeys(object: object): void {
    const symbols = Object.getOwnPropertySymbols(object);
    // Deno keeps the state of a DOMException under symbols.
    if (symbols.length === 0 || object instanceof DOMException) return;
    const key = symbols.find((symbol) => isEnumerable(object, symbol));
    if (key) throw this.#refuse(object, `has the key ${String(key)}`, "use strings as keys");
  }

  #list(values: readonly unknown[], depth: number): void {
    const { length } = values;
    this.#out.count(length);
    for (let i = 0; i < length; i++) this.#value(values[i], depth);
  }

  #properties(object: object, keys: readonly string[], depth: number): void {
    this.#out.count(keys.length);
    for (let i = 0; i < keys.length; i++) {
      const key = keys[i]!;
      this.#out.string(key);
      this.#value((object as Record<string, unknown>)[key], depth);
    }
  }

  #refuse(culprit: unknown, fault: string, advice: string): Error {
    return this.#adapter?.refuse?.(culprit, fault, advice) ?? new TypeError(
      `Cannot send the value: ${pathTo(this.#root, culprit)} ${fault}; ${advice}`,
    );
  }
}

export function hasIdentity(value: unknown): value is object | symbol {
  const type = typeof value;
  return type === "object" ? value !== null : type === "function" || type === "symbol";
}

/** Whether an array has every index and no other key. `Object.keys` would make a string of each. */
function isDense(array: readonly unknown[]): boolean {
  if (Object.values(array).length !== array.length) return false;
  // Holes and other keys can be equal in number.
  if (!array.includes(undefined)) return true;
  for (let i = 0; i < array.length; i++) if (!(i in array)) return false;
  return true;
}

export function describeInstance(object: object): string {
  const name: unknown = object.constructor?.name;
  return name && name !== "Object" ? `an instance of ${name}` : "an object with its own prototype";
}
