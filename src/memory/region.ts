import {
  type ArrayType,
  copyElements,
  type ElementType,
  type TypedArray,
} from "../core/element_types.ts";
import { checkInteger, describe } from "../core/errors.ts";
import { footprintOf } from "../core/footprint.ts";
import { type Layout, stridedLayout, type Subarray, subarrayLayout } from "../core/layout.ts";
import { checkIntegers, checkSubarray } from "../core/layout_checks.ts";
import { checkOptions } from "../core/options.ts";
import { currentDevice } from "../device/device.ts";
import { queueLaidOut } from "../device/strided_copy.ts";
import { Scattered } from "../runtime/scattered.ts";
import { checkData } from "./data.ts";
import { checkLive, type Data, foundKindOf, Memory } from "./memory.ts";
import { addressOfData, hostArrayOf, Selection } from "./selection.ts";

/** What a call can read or fill: a whole buffer, or a Region of one. */
export type Part = Data | Region;

/** A buffer of type `D`, or a Region of the same elements. */
export type PartOf<D> = D | Region<D & TypedArray>;

/** What a Region stands for, or undefined for any other value. */
export let selectionOf: (value: unknown) => Selection | undefined;

const ACTION = "make a Region";

/**
 * Some elements of a buffer, in a fixed order: MPI's derived datatype. Every call that takes a buffer
 * takes one, and the other side may be dense or cut differently. Making one copies no data.
 *
 * @example Pass a matrix's last column to the next rank's first
 * ```ts
 * const matrix = new Float64Array(100 * 8);
 * const column = (offset: number) => Region.strided(matrix, { offset, count: [100], strides: [8] });
 * comm.sendrecv(column(7), (comm.rank + 1) % comm.size, column(0));
 * ```
 */
export class Region<T extends TypedArray = TypedArray> {
  /** The element type, such as `Float64Array`. */
  readonly type: ArrayType<T>;
  /** The number of elements. */
  readonly length: number;
  readonly #selection: Selection;

  static {
    selectionOf = (value) =>
      typeof value === "object" && value !== null && #selection in value
        ? value.#selection
        : undefined;
  }

  private constructor(base: Data, type: ElementType, layout: Layout) {
    if (layout === undefined) {
      throw new TypeError("Cannot construct a Region; call Region.subarray, strided or indexed");
    }
    const footprint = footprintOf(layout), { low, high, bytes } = footprint;
    if (low < 0 || high > base.length * type.bytes) {
      throw new RangeError(
        `Cannot ${ACTION}: it reaches element ${
          (low < 0 ? low : high - type.bytes) / type.bytes
        }, but the base has ${base.length} elements; pass a layout that lies inside it`,
      );
    }
    if (bytes > Number.MAX_SAFE_INTEGER) {
      throw new RangeError(`Cannot ${ACTION}: it has 2^53 bytes or more; pass smaller counts`);
    }
    this.#selection = new Selection(base, type, footprint);
    this.type = type.array as ArrayType as ArrayType<T>;
    this.length = this.#selection.length;
  }

  /** A block of the row-major array that `base` holds. */
  static subarray<T extends TypedArray>(base: T | Memory<T>, block: Subarray): Region<T> {
    const type = checkBase(base), { shape } = checkSubarray(ACTION, block, type);
    const length = shape.reduce((a, b) => a * b, 1);
    if (length > base.length) {
      throw new RangeError(
        `Cannot ${ACTION}: the shape [${
          shape.join(", ")
        }] has ${length} elements, but the base has ${base.length}; pass the base's own shape`,
      );
    }
    return new Region(base, type, subarrayLayout(0, type.bytes, block, 1));
  }

  /**
   * Element (i, j, ...) is `base[offset + i * strides[0] + j * strides[1] + ...]`, and the last index
   * runs fastest. Strides count elements, and may be negative.
   */
  static strided<T extends TypedArray>(
    base: T | Memory<T>,
    layout: { offset?: number; count: readonly number[]; strides: readonly number[] },
  ): Region<T> {
    const type = checkBase(base), { bytes } = type;
    checkOptions(ACTION, layout, ["offset", "count", "strides"], "the layout");
    const offset = checkInteger(ACTION, "offset", layout?.offset ?? 0, 0);
    const count = checkIntegers(ACTION, "count", layout?.count, 0);
    const strides = checkIntegers(ACTION, "strides", layout.strides, Number.MIN_SAFE_INTEGER);
    if (strides.length !== count.length) {
      throw new RangeError(
        `Cannot ${ACTION}: strides has ${strides.length} entries and count ${count.length}; pass one for each dimension`,
      );
    }
    const inBytes = strides.map((stride) => stride * bytes);
    return new Region(base, type, stridedLayout(offset * bytes, bytes, count, inBytes));
  }

  /** `width` elements (default 1) from each `index * width` on. It keeps a copy of the indices. */
  static indexed<T extends TypedArray>(
    base: T | Memory<T>,
    indices: ArrayLike<number>,
    options?: { width?: number },
  ): Region<T> {
    const type = checkBase(base);
    checkOptions(ACTION, options, ["width"]);
    const bytes = checkInteger(ACTION, "width", options?.width ?? 1, 1) * type.bytes;
    if (typeof indices !== "object" || !Number.isInteger(indices?.length)) {
      throw new TypeError(
        `Cannot ${ACTION}: indices is ${describe(indices)}; pass an array of integers`,
      );
    }
    const count = indices.length, places = new Float64Array(count);
    for (let i = 0; i < count; i++) {
      const index = indices[i]!;
      places[i] = Number.isInteger(index) && index >= 0
        ? index
        : checkInteger(ACTION, `indices[${i}]`, index, 0);
    }
    const levels = count === 0 ? [] : [{ count, stride: bytes, bytes, places }];
    return new Region(base, type, { base: 0, runBytes: count && bytes, levels });
  }

  /** A copy of its elements, in system memory. */
  toArray(): T {
    const selection = this.#selection, { base, length } = selection;
    selection.checkBase("copy from a Region", "the Region");
    if (isOnDevice(base) && length > 0) {
      using packed = Memory.alloc(this.type, length, { kind: "cuda:device" });
      copyOnDevice(Selection.dense(packed, selection.type), selection, length);
      return packed.toArray();
    }
    const copy = new this.type(length);
    if (length === 0) return copy;
    const elements = selection.within(hostArrayOf(base));
    if (elements instanceof Scattered) elements.copyTo(copy, 0);
    else copyElements(copy, elements);
    return copy;
  }

  /** Fills its first elements from a source of the same type, which may overlap it. */
  copyFrom(source: Part): this {
    const action = "copy into a Region", selection = this.#selection, { base, type } = selection;
    selection.checkBase(action, "the Region");
    selection.checkTarget(action, "the Region");
    const from = selectionIn(action, "the source", source), { length } = from;
    if (from.type !== type) {
      throw new TypeError(
        `Cannot ${action}: the source holds ${from.type.name} elements; pass ${type.name} elements`,
      );
    }
    if (length > this.length) {
      throw new RangeError(
        `Cannot ${action}: the source has ${length} elements and the target ${this.length}; pass a shorter source`,
      );
    }
    if (length === 0) return this;
    if (isOnDevice(base)) {
      using packed = Memory.alloc(this.type, length, { kind: "cuda:device" });
      const dense = Selection.dense(packed, type);
      if (isOnDevice(from.base)) copyOnDevice(dense, from, length);
      else packed.copyFrom(source instanceof Region ? source.toArray() : source);
      copyOnDevice(selection, dense, length);
      return this;
    }
    const isApart = ArrayBuffer.isView(source) && selection.sharedElement(from) === undefined;
    const values = !ArrayBuffer.isView(source)
      ? source.toArray()
      : isApart
      ? source
      : new type.array(length);
    if (ArrayBuffer.isView(source) && !isApart) copyElements(values, source);
    const elements = selection.within(hostArrayOf(base));
    if (elements instanceof Scattered) elements.copyFrom(values, 0);
    else copyElements(elements, values);
    return this;
  }
}

/** The elements of any part, checked. */
export function selectionIn(action: string, name: string, part: unknown): Selection {
  const selection = selectionOf(part) ??
    Selection.dense(part as Data, checkData(action, name, part));
  selection.checkBase(action, name);
  return selection;
}

function checkBase(base: Data): ElementType {
  if (!ArrayBuffer.isView(base) && !(base instanceof Memory)) {
    throw new TypeError(
      `Cannot ${ACTION}: the base is ${describe(base)}; pass a typed array or a Memory`,
    );
  }
  if (base instanceof Memory) checkLive(base, ACTION);
  return checkData(ACTION, "the base", base);
}

/** Whether a buffer is of a CUDA kind, and so must be copied in the order of `cuda.stream`. */
export function isOnDevice(data: Data): boolean {
  return data instanceof Memory && foundKindOf(data).startsWith("cuda:");
}

/** Copies after the earlier work on `cuda.stream`, and waits. */
function copyOnDevice(to: Selection, from: Selection, length: number): void {
  const { stream } = currentDevice("copy a Region");
  const spotOf = ({ base, layout }: Selection) => ({
    address: addressOfData(base),
    layout,
    position: 0,
  });
  // CUDA may copy between two host ranges at once, ahead of a kernel that is writing one of them.
  stream.synchronize();
  queueLaidOut(stream, spotOf(to), spotOf(from), length * to.type.bytes);
  stream.synchronize();
}
