import { DeviceBuffer } from "../core/buffers.ts";
import * as cursors from "../core/cursor.ts";
import { bytesOf, type ElementType, type TypedArray } from "../core/element_types.ts";
import type { Layout } from "../core/layout.ts";
import * as copying from "../core/strided_copy.ts";
import { heap } from "./heap.ts";

const { DENSE } = cursors;
const { copyLaidOut, Lanes } = copying;
const { address: HEAP } = heap;

export const heapLanes: copying.Lanes = new Lanes(new Uint8Array(heap.buffer));

/** Elements of a host array, laid out with gaps. `read` and `write` take addresses in the heap. */
export class Scattered extends DeviceBuffer {
  readonly address = 0;
  readonly lanes: copying.Lanes;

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
    copyLaidOut(heapLanes, DENSE, toAddress - HEAP, this.lanes, this.layout, byteOffset, bytes);
  }

  write(byteOffset: number, fromAddress: number, bytes: number): void {
    if (this.isLost) return;
    copyLaidOut(this.lanes, this.layout, byteOffset, heapLanes, DENSE, fromAddress - HEAP, bytes);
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
