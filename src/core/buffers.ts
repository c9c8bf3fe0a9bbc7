import { addressOf, hasLibc } from "../../ffi/libc.ts";
import { type ElementType, lengthOf, type TypedArray } from "./element_types.ts";

/**
 * A caller's buffer that is no array to the CPU: device memory, or scattered elements. Transports
 * move it through these methods, in pieces of rising offset, and then call `finish`.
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

  /** The caller's array that it lies in, if there is one. */
  get view(): ArrayBufferView | undefined {
    return undefined;
  }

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

export function viewsAmong(...values: unknown[]): ArrayBufferView[] {
  return values.map((value) => value instanceof DeviceBuffer ? value.view : value)
    .filter((value) => ArrayBuffer.isView(value));
}

export function elementCount(buffer: Located): number {
  return onHost(buffer) ? lengthOf(buffer) : buffer.length;
}

/**
 * How many bytes `inner` starts after `outer`, or undefined if they share none. `outer` must be
 * writable. Reading `byteLength` would be slow once it had seen many kinds of array.
 */
export function overlapOffset(
  inner: TypedArray,
  outer: TypedArray,
  innerType: ElementType,
  outerType: ElementType = innerType,
): number | undefined {
  const innerBytes = lengthOf(inner) * innerType.bytes;
  const outerBytes = lengthOf(outer) * outerType.bytes;
  if (innerBytes === 0 || outerBytes === 0) return undefined;
  const byAddress = hasLibc();
  const offset = byAddress
    ? addressOf(inner) - addressOf(outer)
    : inner.byteOffset - outer.byteOffset;
  if (offset >= outerBytes || -offset >= innerBytes) return undefined;
  if (byAddress) return offset;
  const common = Math.max(inner.byteOffset, outer.byteOffset);
  return sameMemory(inner.buffer, outer.buffer, common) ? offset : undefined;
}

/** A SharedArrayBuffer that is sent twice arrives as two objects, which only a write can expose. */
function sameMemory(a: ArrayBufferLike, writable: ArrayBufferLike, byteOffset: number): boolean {
  if (a === writable) return true;
  if (!(a instanceof SharedArrayBuffer && writable instanceof SharedArrayBuffer)) return false;
  const seen = new Uint8Array(a, byteOffset, 1), written = new Uint8Array(writable, byteOffset, 1);
  const before = Atomics.load(seen, 0);
  Atomics.xor(written, 0, 1);
  const changed = Atomics.load(seen, 0) !== before;
  Atomics.xor(written, 0, 1);
  return changed;
}
