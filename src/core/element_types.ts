/** The twelve kinds of typed array. */
export type TypedArray =
  | Int8Array
  | Uint8Array
  | Uint8ClampedArray
  | Int16Array
  | Uint16Array
  | Int32Array
  | Uint32Array
  | BigInt64Array
  | BigUint64Array
  | Float16Array
  | Float32Array
  | Float64Array;

/** An element type, named by its constructor, such as `Float64Array`. */
export interface ArrayType<T extends TypedArray = TypedArray> {
  /** Makes a zeroed array. */
  new (length: number): T;
  /** The size of one element. */
  readonly BYTES_PER_ELEMENT: number;
}

interface ViewType extends ArrayType {
  new (buffer: ArrayBufferLike, byteOffset: number, length: number): TypedArray;
}

/** What the library knows about one kind of element. There is one instance per kind. */
export interface ElementType {
  /** The index in `ELEMENT_TYPES`, which is how a type travels between ranks. */
  readonly code: number;
  readonly name: string;
  readonly array: ViewType;
  readonly bytes: number;
  /** The base-2 logarithm of `bytes`. */
  readonly shift: number;
  readonly family: "signed" | "unsigned" | "clamped" | "float";
}

const types: ElementType[] = [];

function define(array: ViewType, family: ElementType["family"], name = array.name): ElementType {
  const bytes = array.BYTES_PER_ELEMENT, shift = 31 - Math.clz32(bytes);
  const type = { code: types.length, name, array, bytes, shift, family };
  types.push(type);
  return type;
}

export const INT8 = define(Int8Array, "signed");
export const UINT8 = define(Uint8Array, "unsigned");
export const UINT8_CLAMPED = define(Uint8ClampedArray, "clamped");
export const INT16 = define(Int16Array, "signed");
export const UINT16 = define(Uint16Array, "unsigned");
export const INT32 = define(Int32Array, "signed");
export const UINT32 = define(Uint32Array, "unsigned");
export const INT64 = define(BigInt64Array, "signed");
export const UINT64 = define(BigUint64Array, "unsigned");
export const FLOAT16 = define(Float16Array, "float");
export const FLOAT32 = define(Float32Array, "float");
export const FLOAT64 = define(Float64Array, "float");
/** The twelve types that a user's buffer can have. */
export const NUMERIC_TYPES: readonly ElementType[] = [...types];
/** The bytes of a serialized value: a type of its own, so that it never passes for a buffer. */
export const OBJECT = define(Uint8Array, "unsigned", "object");
export const ELEMENT_TYPES: readonly ElementType[] = types;

// A call site that has seen many kinds of array reads `.length` in 44 ns and `.constructor` in
// 23 ns. V8 inlines these getters whatever the kind.
const prototype = Object.getPrototypeOf(Int8Array.prototype);
const tagGetter = Object.getOwnPropertyDescriptor(prototype, Symbol.toStringTag)!.get!;
const lengthGetter = Object.getOwnPropertyDescriptor(prototype, "length")!.get!;

/** `array.length`, at the same cost for every kind of array. Bound, it is nothing for V8 to compile. */
export const lengthOf: (array: TypedArray) => number = Function.prototype.call.bind(lengthGetter);

/** The element type of a typed array, or undefined for any other value. */
export function elementTypeOf(value: unknown): ElementType | undefined {
  switch (tagGetter.call(value)) {
    case "Float64Array":
      return FLOAT64;
    case "Float32Array":
      return FLOAT32;
    case "Uint8Array":
      return UINT8;
    case "Int32Array":
      return INT32;
    case "Uint32Array":
      return UINT32;
    case "BigInt64Array":
      return INT64;
    case "BigUint64Array":
      return UINT64;
    case "Int16Array":
      return INT16;
    case "Uint16Array":
      return UINT16;
    case "Float16Array":
      return FLOAT16;
    case "Int8Array":
      return INT8;
    case "Uint8ClampedArray":
      return UINT8_CLAMPED;
  }
}

const byConstructor = new Map<unknown, ElementType>(NUMERIC_TYPES.map((t) => [t.array, t]));

/** The element type that a constructor such as `Float64Array` names, or undefined. */
export function elementTypeNamedBy(constructor: unknown): ElementType | undefined {
  return byConstructor.get(constructor);
}

/** The bytes of an array, without a copy. */
export function bytesOf(array: TypedArray): Uint8Array {
  return new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
}

/** Copies `source` into `target`, an array of the same type, from element `offset` on. */
export function copyElements(target: TypedArray, source: TypedArray, offset = 0): void {
  (target as Uint8Array).set(source as Uint8Array, offset);
}

/** A copy in a buffer of its own. Unlike `slice`, it copies a Node `Buffer` too. */
export function copyOf(array: TypedArray, type: ElementType): TypedArray {
  const copy = new type.array(lengthOf(array));
  copyElements(copy, array);
  return copy;
}
