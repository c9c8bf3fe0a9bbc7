// NumPy's .npy format: a header that is a Python literal, and then the elements.
import type { ParallelFile, TypedArray } from "../../mod.ts";

const MAGIC = "\x93NUMPY";
/** NumPy itself refuses a header of more than 10000 bytes. */
const MAX_HEADER_BYTES = 1 << 14;
const SAVE_AGAIN = 'save the rows with numpy.save(path, numpy.asarray(rows, dtype="float32"))';

const TYPES: Record<string, { new (bytes: ArrayBuffer): TypedArray; BYTES_PER_ELEMENT: number }> = {
  f2: Float16Array,
  f4: Float32Array,
  f8: Float64Array,
  i1: Int8Array,
  i2: Int16Array,
  i4: Int32Array,
  i8: BigInt64Array,
  u1: Uint8Array,
  u2: Uint16Array,
  u4: Uint32Array,
  u8: BigUint64Array,
  b1: Uint8Array,
};

/** A two-dimensional array in a file. */
export interface Table {
  rows: number;
  columns: number;
  /** NumPy's name for it, such as "f4". */
  type: string;
  bigEndian: boolean;
  /** Column by column. */
  fortranOrder: boolean;
  /** Where the elements start. */
  offset: number;
}

function headerOf(file: Pick<ParallelFile, "readAt">): { literal: string; offset: number } {
  const bytes = new Uint8Array(MAX_HEADER_BYTES);
  const start = String.fromCharCode(...bytes.subarray(0, file.readAt(0, bytes)));
  if (start === "") throw new Error(`it is empty; ${SAVE_AGAIN}`);
  if (start.startsWith("PK")) throw new Error(`it is a .npz archive; ${SAVE_AGAIN}`);
  if (!MAGIC.startsWith(start.slice(0, 6))) throw new Error(`it is not a .npy file; ${SAVE_AGAIN}`);
  const version = bytes[6]!, view = new DataView(bytes.buffer);
  if (version > 3) throw new Error(`its format's version, ${version}, is unknown; ${SAVE_AGAIN}`);
  const first = version === 1 ? 10 : 12;
  const offset = first + (version === 1 ? view.getUint16(8, true) : view.getUint32(8, true));
  if (offset <= start.length) return { literal: start.slice(first, offset), offset };
  const problem = start.length < MAX_HEADER_BYTES
    ? "truncated"
    : "too long for an array of numbers";
  throw new Error(`its header is ${problem}; ${SAVE_AGAIN}`);
}

/** Reads the header, and checks that the file holds what it promises. */
export function describeTable(file: Pick<ParallelFile, "readAt" | "size">): Table {
  const { literal, offset } = headerOf(file);
  const entry = (key: string, value: RegExp) => {
    const found = new RegExp(`['"]${key}['"]\\s*:\\s*(${value.source})`).exec(literal)?.[1];
    if (found) return found;
    throw new Error(`its header has no valid ${key}; ${SAVE_AGAIN}`);
  };
  const dtype = entry("descr", /'[^']*'|"[^"]*"|\[/);
  if (dtype === "[") throw new Error(`it holds records with named fields; ${SAVE_AGAIN}`);
  const [, order, type = ""] = /^.([<>|=]?)(\w\d+).$/.exec(dtype) ?? [];
  if (!TYPES[type]) throw new Error(`its dtype ${dtype} is not supported; ${SAVE_AGAIN}`);

  const tuple = entry("shape", /\([\d\s,L]*\)/);
  const shape = tuple.match(/\d+/g)?.map(Number) ?? [];
  if (shape.length !== 2) {
    throw new Error(`its shape is ${tuple}; reshape it to two dimensions, (rows, columns)`);
  }
  const [rows, columns] = shape as [number, number];
  const found = file.size() - offset, wanted = rows * columns * TYPES[type].BYTES_PER_ELEMENT;
  if (found !== wanted) {
    throw new Error(
      `it ${found < wanted ? "is truncated" : "goes on past its array"}, with ${found} bytes of ` +
        `data where shape ${tuple} takes ${wanted}; copy or save it again`,
    );
  }
  const fortranOrder = entry("fortran_order", /True|False/) === "True";
  return { rows, columns, type, bigEndian: order === ">", fortranOrder, offset };
}

/** Reads `count` rows from row `first` on, as float32 in row-major order. */
export function readRows(
  file: Pick<ParallelFile, "readAt">,
  table: Table,
  first: number,
  count: number,
): Float32Array {
  const { rows, columns, fortranOrder } = table;
  const type = TYPES[table.type]!, width = type.BYTES_PER_ELEMENT;
  const bytes = new Uint8Array(count * columns * width);
  const read = (element: number, into: Uint8Array) => {
    if (file.readAt(table.offset + element * width, into) === into.length) return;
    throw new Error("it was truncated while it was being read; run again once it is whole");
  };
  if (fortranOrder) {
    for (let column = 0, run = count * width; column < columns; column++) {
      read(column * rows + first, bytes.subarray(column * run, (column + 1) * run));
    }
  } else read(first * columns, bytes);

  // Reversing all the bytes and then the elements swaps the bytes of each element.
  const elements = table.bigEndian
    ? new type(bytes.reverse().buffer).reverse()
    : new type(bytes.buffer);
  const floats = toFloat32(elements);
  return fortranOrder ? transposed(floats, columns, count) : floats;
}

function toFloat32(elements: TypedArray): Float32Array {
  if (elements instanceof Float32Array) return elements;
  if (!(elements instanceof BigInt64Array || elements instanceof BigUint64Array)) {
    return new Float32Array(elements);
  }
  return new Float32Array(elements.length).map((_, i) => Number(elements[i]));
}

function transposed(matrix: Float32Array, height: number, width: number): Float32Array {
  const result = new Float32Array(matrix.length);
  for (let x = 0; x < width; x++) {
    for (let y = 0; y < height; y++) result[x * height + y] = matrix[y * width + x]!;
  }
  return result;
}

/** The header that `numpy.save` gives a float32 array of one or two dimensions. */
export function float32Header(shape: readonly number[]): Uint8Array {
  const HEADER_BYTES = 128;
  const tuple = shape.length === 1 ? `${shape[0]},` : shape.join(", ");
  const text = `${MAGIC}\x01\x00${String.fromCharCode(HEADER_BYTES - 10, 0)}` +
    `{'descr': '<f4', 'fortran_order': False, 'shape': (${tuple}), }`;
  return Uint8Array.from(`${text.padEnd(HEADER_BYTES - 1)}\n`, (letter) => letter.charCodeAt(0));
}
