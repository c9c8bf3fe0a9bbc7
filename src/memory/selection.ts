import { addressOf, hasLibc } from "../../ffi/libc.ts";
import { checkAttached } from "../core/attached.ts";
import { type ElementType, lengthOf, type TypedArray } from "../core/element_types.ts";
import { type Footprint, footprintOf, repeatedOffset, sharedOffset } from "../core/footprint.ts";
import type { Layout } from "../core/layout.ts";
import { Scattered } from "../runtime/scattered.ts";
import { addressOfMemory, checkLive, type Data, hostViewOf } from "./memory.ts";

const { isView } = ArrayBuffer;

/** What the library knows of a Region: some elements of a buffer, which they lie inside. */
export class Selection {
  readonly length: number;
  readonly layout: Layout;
  #isTarget = false;
  #array: TypedArray | undefined;
  #elements: TypedArray | Scattered | undefined;
  /** The last one found to share nothing with it. A step of a solver asks about the same pair. */
  #apartFrom: WeakRef<Selection> | undefined;

  constructor(readonly base: Data, readonly type: ElementType, readonly footprint: Footprint) {
    this.length = footprint.bytes / type.bytes;
    this.layout = footprint.layout;
  }

  /** `count` elements that follow one another, by default all. */
  static dense(base: Data, type: ElementType, start = 0, count: number = base.length): Selection {
    const layout = { base: start * type.bytes, runBytes: count * type.bytes, levels: [] };
    return new Selection(base, type, footprintOf(layout));
  }

  /** Throws if the base has been freed or transferred, or has shrunk, since it was made. */
  checkBase(action: string, name: string): void {
    const { base, type } = this;
    if (!isView(base)) return checkLive(base, action);
    if (lengthOf(base) * type.bytes >= this.footprint.high) return;
    checkAttached(action, `the base of ${name}`, base);
    throw new RangeError(
      `Cannot ${action}: ${name} reaches element ${
        this.footprint.high / type.bytes - 1
      }, but its base has shrunk to ${base.length}; make a new Region`,
    );
  }

  checkTarget(action: string, name: string): void {
    if (this.#isTarget) return;
    const offset = repeatedOffset(this.footprint, this.type.bytes);
    if ((this.#isTarget = offset === undefined)) return;
    throw new RangeError(
      `Cannot ${action}: ${name} names element ${
        offset! / this.type.bytes
      } of its base twice; such a Region can only be read`,
    );
  }

  /** Its elements, if they have no gaps. */
  get stretch(): Data {
    const { base, length } = this, start = this.footprint.low / this.type.bytes;
    if (length === base.length) return base;
    return isView(base) ? this.within(base) as TypedArray : base.subarray(start, start + length);
  }

  /** Where its base starts: in the process if addresses can be had, and otherwise in its buffer. */
  get origin(): number {
    return hasLibc() ? addressOfData(this.base) : hostArrayOf(this.base).byteOffset;
  }

  /** Its elements, given the base as a host array. They are an array too if they have no gaps. */
  within(array: TypedArray): TypedArray | Scattered {
    if (this.#array === array) return this.#elements!;
    const { type, length, layout, footprint: { low, high } } = this;
    this.#array = array;
    return this.#elements = layout.levels.length === 0
      ? new type.array(array.buffer, array.byteOffset + low, length)
      : new Scattered(array, type, length, layout, high);
  }

  /** What `within` has made of a base that is an array, if that can be used again with no more checks. */
  checkedScattered(asTarget: boolean): Scattered | undefined {
    const elements = this.#elements as Scattered;
    const isReady = this.#array === this.base && !isView(elements) && (this.#isTarget || !asTarget);
    return isReady && !elements.isLost ? elements : undefined;
  }

  /** An element of its base that the other covers too, if there is one. */
  sharedElement(other: Selection): number | undefined {
    if (this.#apartFrom?.deref() === other) return undefined;
    const isOneBase = this.base === other.base;
    if (
      !isOneBase && !hasLibc() && hostArrayOf(this.base).buffer !== hostArrayOf(other.base).buffer
    ) return undefined;
    const shift = isOneBase ? 0 : other.origin - this.origin;
    const unit = Math.min(this.type.bytes, other.type.bytes);
    const offset = sharedOffset(this.footprint, other.footprint, shift, unit);
    if (offset !== undefined) return Math.floor(offset / this.type.bytes);
    if (this.layout.levels[0]?.places || other.layout.levels[0]?.places) {
      this.#apartFrom = new WeakRef(other);
    }
  }
}

/** The array of a buffer that is not on a device. */
export function hostArrayOf(data: Data): TypedArray {
  return isView(data) ? data : hostViewOf(data);
}

export function addressOfData(data: Data): number {
  return isView(data) ? addressOf(data) : addressOfMemory(data);
}
