// NumPy's .npy format: a header that is a Python literal, and then the elements.

import {
  bytesOf,
  type ElementType,
  NUMERIC_TYPES,
  type TypedArray,
  UINT8,
} from "../core/element_types.ts";

const MAGIC = "\x93NUMPY";
/** NumPy itself refuses a header of more than 10,000 bytes. */
const MAX_HEADER_BYTES = 1 << 14;
const HEADER_ALIGNMENT = 64;
const SAVE_AGAIN = "save an array of floats or integers with numpy.save";

export interface NpyHeader {
  readonly type: ElementType;
  readonly shape: readonly number[];
  readonly bigEndian: boolean;
  /** The first index runs fastest. */
  readonly fortranOrder: boolean;
  /** Where the elements start. */
  readonly offset: number;
}

/** NumPy's name for a type, such as "f4". */
function dtypeOf({ family, bytes }: ElementType): string {
  return `${family === "float" ? "f" : family === "signed" ? "i" : "u"}${bytes}`;
}

export function productOf(extents: readonly number[]): number {
  return extents.reduce((product, extent) => product * extent, 1);
}

/** The header that `numpy.save` writes, byte for byte. */
export function formatHeader(type: ElementType, shape: readonly number[]): Uint8Array {
  const descr = `${type.bytes === 1 ? "|" : "<"}${dtypeOf(type)}`;
  const tuple = shape.length === 1 ? `${shape[0]},` : shape.join(", ");
  // NumPy leaves room for the first extent to grow to 21 digits.
  const room = " ".repeat(shape.length > 0 ? 21 - `${shape[0]}`.length : 0);
  const literal = `{'descr': '${descr}', 'fortran_order': False, 'shape': (${tuple}), }${room}`;
  const bytes = (Math.floor((literal.length + 11) / HEADER_ALIGNMENT) + 1) * HEADER_ALIGNMENT;
  const length = String.fromCharCode((bytes - 10) & 255, (bytes - 10) >> 8);
  const text = `${MAGIC}\x01\x00${length}${literal}`.padEnd(bytes - 1) + "\n";
  return Uint8Array.from(text, (letter) => letter.charCodeAt(0));
}

interface Readable {
  size(): number;
  readAt(position: number, into: Uint8Array): number;
}

function readLiteral(file: Readable): { literal: string; offset: number } {
  const bytes = new Uint8Array(MAX_HEADER_BYTES), view = new DataView(bytes.buffer);
  const start = new TextDecoder("latin1").decode(bytes.subarray(0, file.readAt(0, bytes)));
  if (start === "") throw new Error(`it is empty; ${SAVE_AGAIN}`);
  if (start.startsWith("PK")) throw new Error(`it is a .npz archive; ${SAVE_AGAIN}`);
  if (bytes[0] !== 0x93 || !MAGIC.startsWith(start.slice(1, 6), 1)) {
    throw new Error(`it is not a .npy file; ${SAVE_AGAIN}`);
  }
  const version = bytes[6]!;
  if (version > 3) throw new Error(`its format's version, ${version}, is unknown; ${SAVE_AGAIN}`);
  const first = version === 1 ? 10 : 12;
  const offset = first + (version === 1 ? view.getUint16(8, true) : view.getUint32(8, true));
  if (offset <= start.length) return { literal: start.slice(first, offset), offset };
  if (offset > file.size()) throw new Error("its header is truncated; copy or save it again");
  throw new Error(`its header is too long for an array of numbers; ${SAVE_AGAIN}`);
}

/** Checks too that the file holds what the header promises. An error says only what is wrong. */
export function readHeader(file: Readable): NpyHeader {
  const { literal, offset } = readLiteral(file);
  const entry = (key: string, value: RegExp) => {
    const found = new RegExp(`['"]${key}['"]\\s*:\\s*(${value.source})`).exec(literal)?.[1];
    if (found) return found;
    throw new Error(`its header has no valid ${key}; ${SAVE_AGAIN}`);
  };
  const descr = entry("descr", /'[^']*'|"[^"]*"|\[/);
  if (descr === "[") throw new Error("it holds records with named fields; save each field alone");
  const [, order, dtype] = /^.([<>|=]?)(\w\d+).$/.exec(descr) ?? [];
  const type = dtype === "b1" ? UINT8 : NUMERIC_TYPES.find((type) => dtypeOf(type) === dtype);
  if (!type) throw new Error(`its dtype ${descr} has no typed array; ${SAVE_AGAIN}`);

  // Python 2 wrote an L after a long integer.
  const tuple = entry("shape", /\([\d\s,L]*\)/), shape = tuple.match(/\d+/g)?.map(Number) ?? [];
  const found = file.size() - offset, wanted = productOf(shape) * type.bytes;
  if (found !== wanted) {
    const [fault, advice] = found < wanted
      ? ["is truncated", "copy or save it again"]
      : ["goes on past its array", "save one array to a file"];
    throw new Error(
      `it ${fault}, with ${found} bytes of data where shape ${tuple} takes ${wanted}; ${advice}`,
    );
  }
  const fortranOrder = entry("fortran_order", /True|False/) === "True";
  return { type, shape, bigEndian: order === ">", fortranOrder, offset };
}

/** Turns a block of `count` as the file has it into a row-major one in this machine's order. */
export function fromFileOrder(data: TypedArray, header: NpyHeader, count: readonly number[]) {
  // Reversing all the bytes and then the elements swaps the bytes of each element.
  if (header.bigEndian) {
    bytesOf(data).reverse();
    words(data).reverse();
  }
  if (!header.fortranOrder || count.length < 2) return data;
  const result = new header.type.array(data.length);
  const source = words(data) as Uint8Array, target = words(result) as Uint8Array;
  const strides = count.map((_, axis) => productOf(count.slice(0, axis)));
  let next = 0;
  const copy = (axis: number, from: number) => {
    const extent = count[axis]!, stride = strides[axis]!;
    if (axis < count.length - 1) {
      for (let i = 0; i < extent; i++) copy(axis + 1, from + i * stride);
    } else for (let i = 0; i < extent; i++) target[next++] = source[from + i * stride]!;
  };
  if (data.length > 0) copy(0, 0);
  return result;
}

/** The elements as integers, which unlike floats keep a NaN's bits when they are copied. */
function words({ buffer, byteOffset, length, BYTES_PER_ELEMENT }: TypedArray): TypedArray {
  const type = NUMERIC_TYPES.find((type) => dtypeOf(type) === `u${BYTES_PER_ELEMENT}`)!;
  return new type.array(buffer, byteOffset, length);
}
