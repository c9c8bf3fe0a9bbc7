import { addressOf, hasLibc } from "../../ffi/libc.ts";
import { type ElementType, lengthOf, type TypedArray } from "./element_types.ts";

/**
 * A caller's buffer that the CPU must not touch. Transports move it through these methods, in
 * pieces of rising offset, and then call `finish`.
 */
export abstract class DeviceBuffer {
  abstract readonly type: ElementType;
  abstract readonly length: number;
  abstract readonly address: number;
  /** Returns once earlier work on the buffer is over, so that another rank may use its address. */
  abstract settle(): void;
  /** Copies bytes out to a host address. They are there when it returns. */
  abstract read(byteOffset: number, toAddress: number, bytes: number): void;
  /** Copies bytes in from an address, which is free again when it returns. */
  abstract write(byteOffset: number, fromAddress: number, bytes: number, onDevice: boolean): void;
  /** Completes the writes and releases whatever the transfer held. */
  abstract finish(): void;

  /** A copy in host memory. */
  toArray(): TypedArray {
    const copy = new this.type.array(this.length);
    this.read(0, addressOf(copy), copy.byteLength);
    this.finish();
    return copy;
  }
}

/** A buffer whose whereabouts are known: host memory is always a typed array. */
export type Located = TypedArray | DeviceBuffer;

/** Tells the two apart more cheaply than `instanceof`, which walks a typed array's prototypes. */
export const onHost = ArrayBuffer.isView as unknown as (buffer: Located) => buffer is TypedArray;

export function elementCount(buffer: Located): number {
  return onHost(buffer) ? lengthOf(buffer) : buffer.length;
}

/** How many bytes `inner` starts after `outer`, or undefined if the two share no byte. */
export function overlapOffset(inner: TypedArray, outer: TypedArray): number | undefined {
  const innerBytes = inner.byteLength, outerBytes = outer.byteLength;
  if (innerBytes === 0 || outerBytes === 0) return undefined;
  // With FFI, two buffer objects can lie over the same memory.
  const offset = hasLibc()
    ? addressOf(inner) - addressOf(outer)
    : inner.buffer === outer.buffer
    ? inner.byteOffset - outer.byteOffset
    : Infinity;
  return offset < outerBytes && -offset < innerBytes ? offset : undefined;
}
