import { type Access, runsOf } from "../core/layout.ts";
import { copyRuns, Lanes } from "../core/strided_copy.ts";

/** An aggregator's copy of a part of the file, with a record of which bytes the ranks have given. */
export class AggregationBuffer {
  readonly #lanes: Lanes;
  /** One bit for each byte. Counting bytes would not do, since ranks may overlap. */
  readonly #given: Int32Array;
  #from = 0;

  /** `bits` is whole words, with room for one bit per byte. It is empty if nothing will be given. */
  constructor(readonly bytes: Uint8Array, bits: Uint8Array) {
    this.#lanes = new Lanes(bytes);
    this.#given = new Lanes(bits).words!;
  }

  /** Starts afresh, with `bytes[0]` standing for an offset in the file. */
  moveTo(offset: number): void {
    this.#from = offset;
    this.#given.fill(0);
  }

  /** Copies between the window and `packed`, which holds exactly the bytes of an access inside it. */
  copy(access: Access, packed: Uint8Array, intoWindow: boolean): void {
    const lanes = new Lanes(packed);
    for (const { offset, at, bytes, count, stride } of runsOf(access)) {
      const start = offset - this.#from;
      const spread = { at: start, stride, leap: 0 };
      const dense = { at, stride: bytes, leap: 0 };
      if (intoWindow) {
        copyRuns(this.#lanes, spread, lanes, dense, bytes, count, 1);
        this.#mark(start | 0, stride | 0, bytes | 0, count | 0);
      } else copyRuns(lanes, dense, this.#lanes, spread, bytes, count, 1);
    }
  }

  /** The stretches that have been given, each as long as possible. */
  *stretches(): Generator<{ offset: number; bytes: Uint8Array }> {
    for (let start = this.#find(0, true); start < this.bytes.length;) {
      const end = this.#find(start, false);
      yield { offset: this.#from + start, bytes: this.bytes.subarray(start, end) };
      start = this.#find(end, true);
    }
  }

  #mark(start: number, stride: number, bytes: number, count: number): void {
    const given = this.#given;
    for (; count > 0; count--, start += stride) {
      const last = start + bytes - 1;
      let mask = -1 << start;
      for (let word = start >> 5; word < last >> 5; word++, mask = -1) given[word]! |= mask;
      given[last >> 5]! |= mask & -1 >>> 31 - (last & 31);
    }
  }

  /** The first byte from `start` on that has, or has not, been given; else the window's length. */
  #find(start: number, isGiven: boolean): number {
    const [given, flip] = [this.#given, isGiven ? 0 : -1];
    for (let word = start >> 5, mask = -1 << start; word < given.length; word++, mask = -1) {
      const bits = (given[word]! ^ flip) & mask;
      if (bits !== 0) return 32 * word + 31 - Math.clz32(bits & -bits);
    }
    return this.bytes.length;
  }
}
