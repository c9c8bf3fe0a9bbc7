// What stands for the Regions of one call. Where the channel can take elements as they lie, that is
// a `Scattered`. Elsewhere it is a dense copy, of the base's kind, which is unpacked at the end.

import { addressOf } from "../../ffi/libc.ts";
import { shrunkError } from "../calls/channel.ts";
import { Scratch } from "../calls/scratch.ts";
import { type Located, onHost } from "../core/buffers.ts";
import { DENSE } from "../core/cursor.ts";
import { bytesOf, type ElementType, type TypedArray } from "../core/element_types.ts";
import { copyLaidOut, Lanes } from "../core/strided_copy.ts";
import { kindOf } from "../cuda/policy.ts";
import { currentDevice, drainDevices, streamInUse } from "../device/device.ts";
import type { Marker } from "../device/stream.ts";
import { queueLaidOut } from "../device/strided_copy.ts";
import { type Data, Memory, retain } from "../memory/memory.ts";
import { addressOfData, hostArrayOf, type Selection } from "../memory/selection.ts";
import { failJob } from "../runtime/job.ts";
import { followRequest, type MpiRequest } from "../runtime/request.ts";
import { Scattered } from "../runtime/scattered.ts";
import type { Context } from "./context.ts";

/** A dense buffer whose elements belong in some selections of one base, which was `found` there. */
interface Delivery {
  readonly dense: Data;
  readonly found: Located;
  readonly selections: readonly Selection[];
  /** When the device has filled it. A call that writes nothing to it does not wait for that. */
  readonly filled?: Marker;
}

export class Packing implements Disposable {
  readonly #context: Context;
  readonly #action: string;
  readonly #blocking: boolean;
  #releases: (() => void)[] | undefined;
  #deliveries: Delivery[] | undefined;
  #scratch: Scratch | undefined;
  /** The last buffer looked up. The Regions of a call mostly share one. */
  #base: Data | undefined;
  #found: Located | undefined;
  /** Whether every buffer has been a typed array. */
  #isPlain = true;

  constructor(context: Context, action: string, blocking: boolean) {
    this.#context = context;
    this.#action = action;
    this.#blocking = blocking;
  }

  /** Whether all that it has handed out so far would serve another blocking call on the same arrays. */
  get isReusable(): boolean {
    return this.#blocking && this.#context.hostOnly && this.#isPlain && !this.#releases &&
      !this.#deliveries;
  }

  /** Where a buffer is. A nonblocking call keeps its block from reuse. */
  locate(base: Data, type: ElementType): Located {
    if (base === this.#base) return this.#found!;
    const found = this.#found = this.#context.locate(this.#action, base, type);
    if (!this.#blocking) (this.#releases ??= []).push(retain(base));
    this.#base = base;
    this.#isPlain &&= found === base;
    return found;
  }

  /** The same for one transfer. A buffer on a device keeps that transfer's state, so none is shared. */
  open(data: Data, type: ElementType): Located {
    if (data instanceof Scattered) return data;
    if (data === this.#base && !onHost(this.#found!)) this.#base = undefined;
    return this.locate(data, type);
  }

  /** What to pass for elements that are read. Those with gaps stay where they are if `inPlace`. */
  source(name: string, selection: Selection, inPlace: boolean): Data {
    selection.checkBase(this.#action, name);
    return this.#asItLies(selection, inPlace) ?? this.pack([selection]);
  }

  /** The same for elements that are written. A copy starts with their values if `keeps`. */
  target(name: string, selection: Selection, inPlace: boolean, keeps = false): Data {
    selection.checkBase(this.#action, name);
    selection.checkTarget(this.#action, name);
    const lying = this.#asItLies(selection, inPlace);
    if (lying !== undefined) return lying;
    const dense = keeps ? this.pack([selection]) : this.standIn([selection]);
    const filled = keeps && !isOnHost(dense) ? streamInUse()?.markIfBusy() : undefined;
    this.unpackLater(dense, this.locate(selection.base, selection.type), [selection], filled);
    return dense;
  }

  #asItLies(selection: Selection, inPlace: boolean): Data | undefined {
    const { base, type } = selection, hasGaps = selection.layout.levels.length > 0;
    if (hasGaps && !inPlace) return undefined;
    // A request must not depend on an array that could shrink.
    if (!this.#blocking && ArrayBuffer.isView(base) && (base.buffer as ArrayBuffer).resizable) {
      return undefined;
    }
    if (!hasGaps) return selection.stretch;
    const found = this.locate(base, type);
    return onHost(found) ? selection.within(found) as TypedArray : undefined;
  }

  /** Room for the elements of some selections of one base, until the call ends. */
  standIn(selections: readonly Selection[]): Data {
    const { base, type } = selections[0]!, found = this.locate(base, type);
    const length = selections.reduce((sum, { length }) => sum + length, 0);
    if (found === base) return (this.#scratch ??= this.hold(new Scratch())).array(type, length);
    return this.hold(Memory.alloc(type.array, length, { kind: kindOf(found) }));
  }

  /** Disposes of a temporary when the call ends. */
  hold<T extends Disposable>(temporary: T): T {
    (this.#releases ??= []).push(() => temporary[Symbol.dispose]());
    return temporary;
  }

  /** A copy of their elements, end to end. On a device it is queued on `cuda.stream`. */
  pack(selections: readonly Selection[]): Data {
    const { base, type } = selections[0]!, dense = this.standIn(selections);
    move({ dense, found: this.locate(base, type), selections }, Infinity, true);
    return dense;
  }

  unpackLater(
    dense: Data,
    found: Located,
    selections: readonly Selection[],
    filled?: Marker,
  ): void {
    (this.#deliveries ??= []).push({ dense, found, selections, filled });
  }

  /** Unpacks the first `count` elements of each copy, the latest first, since it may lie in an earlier one. */
  deliver(count = Infinity): void {
    for (let delivery; (delivery = this.#deliveries?.pop());) move(delivery, count, false);
  }

  /**
   * Makes the call, or starts it if it is nonblocking, and lets go of everything when it has ended.
   * `finish` gives its result.
   */
  run<V>(start: () => V | MpiRequest<V>, finish: (value: V) => unknown): unknown {
    let isUnderWay = false;
    try {
      const started = start();
      if (this.#blocking) return finish(started as V);
      isUnderWay = true;
      return followRequest(started as MpiRequest<V>, {
        finish,
        release: () => this[Symbol.dispose](),
      });
    } finally {
      if (!isUnderWay) this[Symbol.dispose]();
    }
  }

  [Symbol.dispose](): void {
    for (let release; (release = this.#releases?.pop());) release();
  }
}

const isOnHost = (data: Data) =>
  ArrayBuffer.isView(data) || data.kind === "mpi:alloc_mem" || data.kind === "cuda:host";

/** Copies at most `count` elements into the dense buffer if it `packs`, and otherwise out of it. */
function move(delivery: Delivery, count: number, packs: boolean): void {
  const { dense, found, selections } = delivery;
  if (!onHost(found) || !isOnHost(dense)) {
    try {
      delivery.filled?.wait();
      return moveOnDevice(delivery, count, packs);
    } catch (error) {
      drainDevices();
      // Other ranks may be waiting for a call that CUDA has kept this rank from making.
      throw failJob(error);
    }
  }
  for (const { footprint, type } of selections) {
    const shrunk = shrunkError(found, footprint.high / type.bytes);
    if (shrunk) throw shrunk;
  }
  const spread = new Lanes(bytesOf(found));
  const packed = new Lanes(bytesOf(hostArrayOf(dense)));
  let done = 0;
  for (const { layout, length, type } of selections) {
    const at = done * type.bytes, bytes = Math.min(length, count - done) * type.bytes;
    if (packs) copyLaidOut(packed, DENSE, at, spread, layout, 0, bytes);
    else copyLaidOut(spread, layout, 0, packed, DENSE, at, bytes);
    done += length;
  }
}

function moveOnDevice({ dense, found, selections }: Delivery, count: number, packs: boolean): void {
  const device = currentDevice("copy a Region"),
    address = onHost(found) ? addressOf(found) : found.address;
  // Work that was put on `cuda.stream` after a request began must not delay its end.
  const stream = packs ? device.stream : device.transferStream;
  if (!packs && !onHost(found)) found.settle();
  let done = 0;
  for (const { layout, length, type } of selections) {
    const spread = { address, layout, position: 0 };
    const packed = { address: addressOfData(dense), layout: DENSE, position: done * type.bytes };
    const bytes = Math.min(length, count - done) * type.bytes;
    queueLaidOut(stream, packs ? packed : spread, packs ? spread : packed, bytes);
    done += length;
  }
  if (!packs) stream.synchronize();
}
