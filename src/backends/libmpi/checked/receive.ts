// A message is announced by a frame with its type and length, so it is checked before any of it is
// written. Short data is in that frame, and long data follows under a tag of its own.

import { describeMatch, type Envelope, filledPart, type Received } from "../../../calls/channel.ts";
import { truncatedError, wrongTypeError } from "../../../calls/channel.ts";
import { type Located, onHost, viewsAmong } from "../../../core/buffers.ts";
import { deserialize } from "../../../core/deserialize.ts";
import * as types from "../../../core/element_types.ts";
import type { ElementType, TypedArray } from "../../../core/element_types.ts";
import { lend, stageIn } from "../device.ts";
import { libraryError } from "../library.ts";
import { LibraryTask, Transfer } from "../requests.ts";
import type { Line, Place } from "./line.ts";
import { type Consignment, fetch } from "./transfers.ts";

const { copyElements, copyOf, OBJECT } = types;

/** A message whose frame has come. */
export interface Arrival extends Consignment {
  readonly source: number;
  readonly tag: number;
  /** A short message's elements. */
  data: TypedArray | undefined;
}

export function envelopeOf({ source, tag, type, count }: Arrival): Envelope {
  return { source, tag, byteLength: count * type.bytes };
}

/** Takes a message that nobody will receive off its sender's hands, and describes it. */
export function discard(arrival: Arrival): string {
  const { source, tag, type, count } = arrival;
  const what = type === OBJECT ? "an object" : `${type.name}[${count}]`;
  const description = `${what} from rank ${source} with tag ${tag}`;
  if (arrival.data === undefined) {
    const landing = new type.array(count);
    fetch(new Transfer({ describe: () => description }, landing), arrival, landing);
  }
  return description;
}

export class Receive extends LibraryTask<Received> {
  declare readonly source: number;
  declare readonly tag: number;
  declare readonly target: Located | undefined;
  declare readonly type: ElementType;
  declare readonly capacity: number;
  /** The user's call, or the collective of which this is a part. */
  declare readonly verb: string | { describe(): string };
  /** Where it waits, until it is matched. */
  declare line: Line<Receive> | undefined;
  declare waiting: Place<Receive> | undefined;
  /** A long message that is on its way, and where libmpi writes it. */
  declare arrival: Arrival | undefined;
  declare landing: TypedArray | undefined;
  declare isDirect: boolean;

  constructor(
    target: Located | undefined,
    type: ElementType,
    capacity: number,
    source: number,
    tag: number,
    verb: string | { describe(): string },
  ) {
    super();
    this.source = source;
    this.tag = tag;
    this.target = target;
    this.type = type;
    this.capacity = capacity;
    this.verb = verb;
    this.line =
      this.waiting =
      this.arrival =
      this.landing =
        undefined;
    this.isDirect = false;
  }

  describe(): string {
    if (typeof this.verb !== "string") return this.verb.describe();
    return `${this.verb}(${describeMatch(this.source, this.tag)})`;
  }

  override buffers(): ArrayBufferView[] {
    return viewsAmong(this.target);
  }

  override cancel(): boolean {
    if (this.waiting === undefined || typeof this.verb !== "string") return false;
    this.line!.remove(this.waiting);
    this.waiting = undefined;
    if (this.target && !onHost(this.target)) this.target.finish();
    return true;
  }

  #accepts({ type, count }: Arrival): boolean {
    return type === this.type && (this.target === undefined || count <= this.capacity);
  }

  /** A message that is refused is taken all the same. `isLent` says that its data is a frame's. */
  take(arrival: Arrival, isLent: boolean): void {
    this.waiting = undefined;
    if (arrival.data !== undefined) return this.#deliver(arrival, arrival.data, isLent);
    const { target } = this;
    const direct = target && this.#accepts(arrival) && (onHost(target) ? target : lend(target));
    this.isDirect = !!direct;
    this.arrival = arrival;
    fetch(this, arrival, this.landing = direct || new arrival.type.array(arrival.count));
  }

  ended(code: number): void {
    if (code !== 0) this.reject(libraryError(code, `complete ${this.describe()}`));
    else this.#deliver(this.arrival!, this.landing!, false);
    this.landing = undefined;
  }

  #deliver(arrival: Arrival, elements: TypedArray, isLent: boolean): void {
    const { target, type, capacity } = this, { source, tag, count } = arrival;
    let data: unknown;
    try {
      if (arrival.type !== type) throw wrongTypeError(envelopeOf(arrival), arrival.type, type);
      if (target === undefined) {
        if (type === OBJECT) data = deserialize(elements as Uint8Array);
        else data = isLent ? copyOf(elements, type) : elements;
      } else {
        if (count > capacity) throw truncatedError(envelopeOf(arrival), type, capacity);
        if (this.isDirect || count === 0) { /* There is nothing left to copy. */ }
        else if (onHost(target)) copyElements(target, elements);
        else stageIn(target, elements, count * type.bytes);
        data = filledPart(target, capacity, count);
      }
    } catch (error) {
      if (target && !onHost(target)) target.finish();
      return void this.reject(error);
    }
    if (target !== undefined && !onHost(target)) target.finish();
    this.resolve({ data, source, tag, count });
  }
}
