import { DeviceBuffer } from "../core/buffers.ts";
import * as cursors from "../core/cursor.ts";
import { bytesOf, type ElementType, type TypedArray } from "../core/element_types.ts";
import type { Layout } from "../core/layout.ts";
import * as copying from "../core/strided_copy.ts";
import { heap } from "./heap.ts";

const { DENSE } = cursors;
const { copyLaidOut, copyRuns, Lanes } = copying;
const { address: HEAP } = heap;

export const heapLanes: copying.Lanes = new Lanes(new Uint8Array(heap.buffer));

/** A whole layout as the arguments of one `copyRuns`. */
interface Plane {
  readonly spread: copying.Side;
  readonly packed: copying.Side & { at: number };
  readonly count: number;
  readonly groups: number;
  readonly bytes: number;
}

function planeOf({ base, runBytes, levels: [row, plane, more] }: Layout): Plane | undefined {
  if (!row || more) return undefined;
  const { count, stride, places } = row, groups = plane?.count ?? 1;
  const spread = { at: base, stride, leap: plane?.stride ?? 0, places, first: 0 };
  const packed = { at: 0, stride: runBytes, leap: count * runBytes, places: undefined, first: 0 };
  return { spread, packed, count, groups, bytes: groups * count * runBytes };
}

/** Elements of a host array, laid out with gaps. `read` and `write` take addresses in the heap. */
export class Scattered extends DeviceBuffer {
  readonly address = 0;
  readonly lanes: copying.Lanes;
  /** Set if it is one plane of runs. Copying all of that needs no cursor, which saves 50 ns. */
  readonly #plane: Plane | undefined;

  /** The layout reaches no further into `array` than byte `end`. */
  constructor(
    readonly array: TypedArray,
    readonly type: ElementType,
    readonly length: number,
    readonly layout: Layout,
    end: number,
  ) {
    super();
    this.lanes = new Lanes(new Uint8Array(array.buffer, array.byteOffset, end));
    this.#plane = planeOf(layout);
  }

  override get view(): ArrayBufferView {
    return this.array;
  }

  /** Whether the array has been transferred or has shrunk. Nothing is copied then. */
  get isLost(): boolean {
    return this.lanes.bytes.length === 0;
  }

  read(byteOffset: number, toAddress: number, bytes: number): void {
    if (this.isLost) return;
    const plane = this.#plane, at = toAddress - HEAP | 0;
    if (plane?.bytes === bytes) {
      const { spread, packed, count, groups } = plane;
      packed.at = at;
      copyRuns(heapLanes, packed, this.lanes, spread, packed.stride, count, groups);
    } else copyLaidOut(heapLanes, DENSE, at, this.lanes, this.layout, byteOffset, bytes);
  }

  write(byteOffset: number, fromAddress: number, bytes: number): void {
    if (this.isLost) return;
    const plane = this.#plane, at = fromAddress - HEAP | 0;
    if (plane?.bytes === bytes) {
      const { spread, packed, count, groups } = plane;
      packed.at = at;
      copyRuns(this.lanes, spread, heapLanes, packed, packed.stride, count, groups);
    } else copyLaidOut(this.lanes, this.layout, byteOffset, heapLanes, DENSE, at, bytes);
  }

  /** Fills an array from its bytes, beginning at `byteOffset`. */
  copyTo(target: TypedArray, byteOffset: number): void {
    const to = new Lanes(bytesOf(target));
    if (this.isLost) return;
    copyLaidOut(to, DENSE, 0, this.lanes, this.layout, byteOffset, to.bytes.length);
  }

  /** The reverse of `copyTo`. */
  copyFrom(source: TypedArray, byteOffset: number): void {
    const from = new Lanes(bytesOf(source));
    if (this.isLost) return;
    copyLaidOut(this.lanes, this.layout, byteOffset, from, DENSE, 0, from.bytes.length);
  }

  override toArray(): TypedArray {
    const copy = new this.type.array(this.length);
    this.copyTo(copy, 0);
    return copy;
  }

  settle(): void {}

  finish(): void {}
}
