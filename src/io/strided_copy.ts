// Copies equal runs of bytes between two strides, in the widest lanes that their alignment allows.

/** A loop takes 3 ns a lane of any width, and making a view to call `set` with about 80 ns. */
const MAX_LOOPED_LANES = 24;

/** Some bytes, also seen as wider integers if they start on one. Floats could change a NaN's bits. */
export class Lanes {
  readonly words: Int32Array | undefined;
  readonly doubleWords: BigInt64Array | undefined;

  constructor(readonly bytes: Uint8Array) {
    const { buffer, byteOffset, length } = bytes;
    if (byteOffset % 4 === 0) this.words = new Int32Array(buffer, byteOffset, length >>> 2);
    if (byteOffset % 8 === 0) {
      this.doubleWords = new BigInt64Array(buffer, byteOffset, length >>> 3);
    }
  }
}

/** One side of a copy, in bytes. */
export interface Side {
  readonly lanes: Lanes;
  readonly at: number;
  readonly stride: number;
}

function copyNarrow(to: Side, from: Side, bytes: number, count: number, shift: 0 | 2): void {
  const target = shift ? to.lanes.words! : to.lanes.bytes;
  const source = shift ? from.lanes.words! : from.lanes.bytes;
  const length = bytes >> shift, toStride = to.stride >> shift, fromStride = from.stride >> shift;
  for (
    let t = to.at >> shift, s = from.at >> shift;
    count > 0;
    count--, t += toStride, s += fromStride
  ) {
    for (let i = 0; i < length; i++) target[t + i] = source[s + i]!;
  }
}

/** Apart from `copyNarrow`, because V8 leaves bigints unboxed only where it has seen nothing else. */
function copyWide(to: Side, from: Side, bytes: number, count: number): void {
  const target = to.lanes.doubleWords!, source = from.lanes.doubleWords!;
  const length = bytes >> 3, toStride = to.stride >> 3, fromStride = from.stride >> 3;
  for (let t = to.at >> 3, s = from.at >> 3; count > 0; count--, t += toStride, s += fromStride) {
    for (let i = 0; i < length; i++) target[t + i] = source[s + i]!;
  }
}

/** Copies `count` runs of `bytes` each. Both sides lie within 2 GiB. */
export function copyRuns(to: Side, from: Side, bytes: number, count: number): void {
  const places = to.at | to.stride | from.at | from.stride | bytes;
  const wide = places % 8 === 0 && to.lanes.doubleWords && from.lanes.doubleWords;
  const shift = wide ? 3 : places % 4 === 0 && to.lanes.words && from.lanes.words ? 2 : 0;
  if (bytes >> shift > MAX_LOOPED_LANES) {
    for (let index = 0; index < count; index++) {
      const at = from.at + index * from.stride;
      to.lanes.bytes.set(from.lanes.bytes.subarray(at, at + bytes), to.at + index * to.stride);
    }
  } else if (shift === 3) copyWide(to, from, bytes, count | 0);
  else copyNarrow(to, from, bytes, count | 0, shift);
}
