// How a bundle's buffers are shared out among calls: short ones of one type travel as one.

import { addressOf } from "../../../ffi/libc.ts";
import { type Located, onHost } from "../../core/buffers.ts";
import { fingerprintOfText } from "../../core/counts.ts";
import { copyElements, type ElementType, type TypedArray } from "../../core/element_types.ts";
import type { Stats } from "../../core/reports.ts";
import { currentDevice } from "../../device/device.ts";
import { failJob } from "../../runtime/job.ts";

/** From this size on, a call of its own costs a buffer less than the two copies of packing. */
const ALONE_BYTES = 32768;
/** The most that is packed for one bundle, and the most that is kept for later calls. */
const PACKED_BYTES = 32 << 20;
const KEPT_PLANS = 8;

/** What ranks must agree on. A list has no names. */
export interface Shape {
  readonly names: string[] | undefined;
  readonly types: ElementType[];
  readonly lengths: number[];
}

/** The buffers that make one call, by their indices in the bundle. */
export class Group {
  readonly members: number[] = [];
  /** Where each member starts, and last the total. */
  readonly offsets: number[] = [0];
  #array: TypedArray | undefined;
  #views: TypedArray[] = [];

  constructor(readonly type: ElementType, readonly isAlone: boolean) {}

  get length(): number {
    return this.offsets.at(-1)!;
  }

  /** Host memory to pack into. Its views are kept, since making one takes longer than a short copy. */
  get array(): TypedArray {
    if (this.#array) return this.#array;
    const array = this.#array = new this.type.array(this.length), { offsets } = this;
    this.#views = this.members.map((_, i) => array.subarray(offsets[i], offsets[i + 1]));
    return array;
  }

  get heldBytes(): number {
    return this.#array?.byteLength ?? 0;
  }

  /** Copies the members into `flat`, which is `array` or device memory, or else out of it. */
  copy(flat: Located, buffers: Located[], inwards: boolean, stats: Stats): void {
    const { members } = this, views = this.#views, isArray = onHost(flat);
    let rest: number[] | undefined;
    for (let i = 0; i < members.length; i++) {
      const buffer = buffers[members[i]!]!;
      if (!isArray || !onHost(buffer)) (rest ??= []).push(i);
      else if (inwards) copyElements(views[i]!, buffer);
      else copyElements(buffer, views[i]!);
    }
    if (rest) this.#copyOnDevice(flat, buffers, rest, inwards, stats);
  }

  #copyOnDevice(flat: Located, buffers: Located[], rest: number[], inwards: boolean, stats: Stats) {
    const { stream } = currentDevice("copy a bundle"), { offsets, type } = this;
    const addressIn = (buffer: Located) => onHost(buffer) ? addressOf(buffer) : buffer.address;
    try {
      for (const i of rest) {
        const buffer = buffers[this.members[i]!]!, own = addressIn(buffer);
        const packed = addressIn(flat) + offsets[i]! * type.bytes;
        const bytes = Math.min(buffer.length, offsets[i + 1]! - offsets[i]!) * type.bytes;
        if (bytes > 0) stream.copy(inwards ? packed : own, inwards ? own : packed, bytes);
        if (onHost(buffer) !== onHost(flat)) stats.stagedBytes += bytes;
      }
      stream.synchronize();
    } catch (error) {
      stream.drain();
      throw failJob(error);
    }
  }
}

/** It follows from the shape alone, so that ranks whose kinds of memory differ make the same calls. */
export interface Plan extends Shape {
  readonly groups: Group[];
  readonly fingerprint: number;
}

function makePlan(shape: Shape): Plan {
  const { names, types, lengths } = shape, order = [...types.keys()];
  if (names) order.sort((a, b) => names[a]! < names[b]! ? -1 : 1);
  const groups: Group[] = [], packed = new Map<ElementType, Group>();
  let room = PACKED_BYTES;
  for (const index of order) {
    const type = types[index]!, bytes = lengths[index]! * type.bytes;
    const isAlone = bytes >= ALONE_BYTES || bytes > room;
    let group = isAlone ? undefined : packed.get(type);
    if (!group) groups.push(group = new Group(type, isAlone));
    if (!isAlone) packed.set(type, group), room -= bytes;
    group.members.push(index);
    group.offsets.push(group.length + lengths[index]!);
  }
  const entries = order.map((i) => [names?.[i], types[i]!.code, lengths[i]]);
  return { ...shape, groups, fingerprint: fingerprintOfText(JSON.stringify(entries)) };
}

/** The latest first. A plan that is in use is not among them. */
const kept: Plan[] = [];

function fits(plan: Plan, { names, types, lengths }: Shape): boolean {
  if (plan.types.length !== types.length || !plan.names !== !names) return false;
  for (let i = 0; i < types.length; i++) {
    if (plan.lengths[i] !== lengths[i] || plan.types[i] !== types[i]) return false;
    if (names && plan.names![i] !== names[i]) return false;
  }
  return true;
}

/** The plan for a shape, which is the caller's until it gives it to `keepPlan`. */
export function takePlan(shape: Shape): Plan {
  if (kept.length > 0 && fits(kept[0]!, shape)) return kept.shift()!;
  const index = kept.findIndex((plan) => fits(plan, shape));
  return index < 0 ? makePlan(shape) : kept.splice(index, 1)[0]!;
}

export function keepPlan(plan: Plan): void {
  kept.unshift(plan);
  for (let i = 0, bytes = 0; i < kept.length; i++) {
    for (const group of kept[i]!.groups) bytes += group.heldBytes;
    if (i === KEPT_PLANS || bytes > PACKED_BYTES) kept.length = i;
  }
}
