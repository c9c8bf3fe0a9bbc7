// Receiving, so that nothing is written past a target. A message that has arrived is measured
// before it is taken. Only a nonblocking receive that comes first has to be posted blind.

import { addressOf } from "../../../../ffi/libc.ts";
import type { Handle } from "../../../../ffi/mpi/library.ts";
import { viewAt } from "../../../../ffi/mpi/memory.ts";
import { elementCount, type Located, onHost, viewsAmong } from "../../../core/buffers.ts";
import { deserialize } from "../../../core/deserialize.ts";
import {
  bytesOf,
  type ElementType,
  OBJECT,
  type TypedArray,
  UINT8,
} from "../../../core/element_types.ts";
import { MpiError } from "../../../core/errors.ts";
import { rankState } from "../../../runtime/rank_state.ts";
import {
  ANY,
  describeMatch,
  type Envelope,
  filledPart,
  type Received,
  truncatedError,
} from "../../../calls/channel.ts";
import { datatypeOf, PAGE_BYTES, pageType, withCount } from "../datatypes.ts";
import { lend, stageIn } from "../device.ts";
import * as lib from "../library.ts";
import {
  abi,
  answer,
  bytesIn,
  check,
  message,
  MPI,
  mpi,
  raw,
  request,
  status,
} from "../library.ts";
import { EMPTY_TARGET, guardFor } from "./guards.ts";
import { GUARDS_TARGETS } from "./network.ts";
import { cancelReceive, LibraryTask, track, wasCancelled } from "../requests.ts";
import { type Reserve, returnReserve, takeReserve } from "./reserve.ts";

export const sourceFor = (source: number): number => source === ANY ? MPI.ANY_SOURCE : source;
export const tagFor = (tag: number): number => tag === ANY ? MPI.ANY_TAG : tag;

/** What the `status` slot describes. */
export function envelope(): Envelope {
  const { source, tag } = abi.status, { ints, pointer } = status;
  return { source: ints[source]!, tag: ints[tag]!, byteLength: bytesIn(pointer) };
}

/** Claims a message that has arrived, into the `message` and `status` slots. */
export function claim(comm: Handle, source: number, tag: number): boolean {
  const [from, tagged] = [sourceFor(source), tagFor(tag)];
  check(
    mpi.MPI_Improbe(from, tagged, comm, answer.pointer, message.pointer, status.pointer),
    "recv",
  );
  return answer.ints[0] !== 0;
}

/** Finishes the receive of the message that was claimed last, blocking in libmpi. */
export function receiveClaimed(target: Located | undefined, type: ElementType): Received {
  const from = envelope(), count = from.byteLength / type.bytes;
  if (target && onHost(target) && count <= elementCount(target) && (count | 0) === count) {
    check(takeNow(target, count, datatypeOf(type)), "recv");
    return {
      data: filledPart(target, elementCount(target), count),
      source: from.source,
      tag: from.tag,
      count,
    };
  }
  const receive = new Receive(target, type, from.source, from.tag, "recv");
  receive.take(from, takeNow);
  receive.ended(0);
  return receive.result();
}

type Taker = (landing: TypedArray, count: number, datatype: Handle) => number;

const takeNow: Taker = (landing, count, datatype) =>
  mpi.MPI_Mrecv(raw(landing), count, datatype, message.pointer, status.pointer);

const takeLater: Taker = (landing, count, datatype) =>
  mpi.MPI_Imrecv(raw(landing), count, datatype, message.pointer, request.pointer);

export class Receive extends LibraryTask<Received> {
  readonly #target: Located | undefined;
  readonly #type: ElementType;
  readonly #source: number;
  readonly #tag: number;
  /** The user's call, or the collective of which this is a part. */
  readonly #verb: string | { describe(): string };
  /** Where libmpi writes: the target, or a stand-in for it, or else the reserve. */
  #landing: TypedArray | undefined;
  #reserve: Reserve | undefined;
  #staged = false;
  #cancelling = false;
  #postedOn: Handle | undefined;
  /** Known from the start if the message was claimed. */
  #from: Envelope | undefined;

  constructor(
    target: Located | undefined,
    type: ElementType,
    source: number,
    tag: number,
    verb: string | { describe(): string },
  ) {
    super();
    this.#target = target;
    this.#type = type;
    this.#source = source;
    this.#tag = tag;
    this.#verb = verb;
  }

  get isPartOfCollective(): boolean {
    return typeof this.#verb !== "string";
  }

  describe(): string {
    if (typeof this.#verb !== "string") return this.#verb.describe();
    return `${this.#verb}(${describeMatch(this.#source, this.#tag)})`;
  }

  override buffers(): ArrayBufferView[] {
    return viewsAmong(this.#target);
  }

  /** Whether libmpi could give it a message with that tag. */
  mayTake(comm: Handle, tag: number): boolean {
    return this.#postedOn === comm && (this.#tag === ANY || this.#tag === tag);
  }

  start(comm: Handle): this {
    if (claim(comm, this.#source, this.#tag)) this.take(envelope(), takeLater);
    else check(this.#post(this.#postedOn = comm), "recv");
    return track(0, this);
  }

  /** Starts on the message that was claimed last. One that cannot be delivered is still taken. */
  take(from: Envelope, taker: Taker): void {
    this.#from = from;
    const type = this.#refusal(from) ? UINT8 : this.#type, length = from.byteLength / type.bytes;
    const landing = this.#landing = this.#target && !this.#refusal(from)
      ? this.#landingFor(this.#target, length, true)
      : new type.array(length);
    const code = withCount(length, type, (count, datatype) => taker(landing, count, datatype));
    check(code, "recv");
  }

  #landingFor(target: Located, length: number, mayLend: boolean): TypedArray {
    if (onHost(target)) return target;
    const lent = mayLend ? lend(target) : undefined;
    this.#staged = lent === undefined;
    return lent ?? new this.#type.array(length);
  }

  #post(comm: Handle): number {
    const [source, tag] = [sourceFor(this.#source), tagFor(this.#tag)];
    const post = (landing: TypedArray, count: number, datatype: Handle) =>
      mpi.MPI_Irecv(raw(landing), count, datatype, source, tag, comm, request.pointer);
    const target = this.#target, type = this.#type;
    if (!target) {
      const { start, bytes } = this.#reserve = takeReserve();
      return post(start, bytes / PAGE_BYTES, pageType());
    }
    const length = elementCount(target), guarded = GUARDS_TARGETS;
    const landing = this.#landing = this.#landingFor(target, length, !guarded);
    if (guarded) {
      const array = length > 0 ? landing : EMPTY_TARGET;
      return post(array, 1, guardFor(addressOf(array), length * type.bytes || 1));
    }
    return withCount(length, type, (count, datatype) => post(landing, count, datatype));
  }

  override cancel(): boolean {
    if (this.#from || this.#cancelling) return false;
    this.#cancelling = true;
    if (!cancelReceive(this)) return false;
    this.#release(0);
    return true;
  }

  ended(code: number): void {
    const from = this.#from ?? envelope();
    let received: Received | undefined, failure: unknown;
    try {
      received = this.#deliver(from, code);
    } catch (error) {
      failure = error;
    }
    this.#release(from.byteLength);
    if (received) this.resolve(received);
    else this.reject(failure);
  }

  #release(usedBytes: number): void {
    if (this.#reserve) returnReserve(this.#reserve, usedBytes);
    if (this.#target && !onHost(this.#target)) this.#target.finish();
  }

  #capacity(): number {
    if (this.#target) return elementCount(this.#target);
    return (this.#reserve?.bytes ?? Infinity) / this.#type.bytes;
  }

  #refusal(from: Envelope): MpiError | undefined {
    return refusalOf(from, this.#type, this.#capacity());
  }

  /** For a message that outgrew all the room there was, whose length the library need not know. */
  #truncation(from: Envelope): MpiError {
    const capacity = this.#capacity();
    if (!GUARDS_TARGETS && from.byteLength > capacity * this.#type.bytes) {
      return truncatedError(from, this.#type, capacity);
    }
    const found = `it has more than the ${capacity} elements that the target holds`;
    return refuse(
      "TRUNCATED",
      from,
      `${found}; pass a longer target, or ${this.#type.name} itself`,
    );
  }

  #deliver(from: Envelope, code: number): Received {
    if (code !== 0) {
      if (lib.errorClass(code) === MPI.ERR_TRUNCATE) throw this.#truncation(from);
      throw lib.libraryError(code, `complete ${this.describe()}`);
    }
    if (this.#cancelling && wasCancelled()) {
      throw new MpiError("CANCELLED", `The request ${this.describe()} was cancelled`);
    }
    const refusal = this.#refusal(from);
    if (refusal) throw refusal;
    const { source, tag, byteLength } = from, type = this.#type, target = this.#target;
    const count = byteLength / type.bytes;
    if (target) {
      if (this.#staged && !onHost(target)) stageIn(target, this.#landing!, byteLength);
      return { data: filledPart(target, elementCount(target), count), source, tag, count };
    }
    let data = this.#landing;
    if (!data) {
      bytesOf(data = new type.array(count)).set(viewAt(this.#reserve!.address, byteLength));
    }
    return { data: type === OBJECT ? deserialize(data as Uint8Array) : data, source, tag, count };
  }
}

/** Why a message cannot be delivered to a target of `capacity` elements, if so. */
export function refusalOf(
  from: Envelope,
  type: ElementType,
  capacity: number,
): MpiError | undefined {
  if (from.byteLength % type.bytes !== 0) {
    const found = `its ${from.byteLength} bytes are no whole number of ${type.name} elements`;
    return refuse("MISMATCH", from, `${found}; use one type on both sides`);
  }
  if (from.byteLength > capacity * type.bytes) return truncatedError(from, type, capacity);
}

function refuse(code: "MISMATCH" | "TRUNCATED", from: Envelope, reason: string): MpiError {
  const message = `Cannot receive the message from rank ${from.source} with tag ${from.tag}`;
  return new MpiError(code, `${message}: ${reason}`, { rank: rankState.rank });
}
