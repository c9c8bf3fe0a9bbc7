import { offsetsOf } from "../core/counts.ts";
import { deserialize } from "../core/deserialize.ts";
import { OBJECT } from "../core/element_types.ts";
import { describe } from "../core/errors.ts";
import { serialize } from "../core/serialize.ts";
import * as op from "../core/signature.ts";
import type { MpiRequest } from "../runtime/request.ts";
import { ANY, type Received } from "../calls/channel.ts";
import { checkIndex, checkOptions, PROC_NULL } from "./arguments.ts";
import type { Context } from "./context.ts";
import { Holds } from "./holds.ts";
import type { Message, RecvOptions, RootOptions, SendOptions } from "./options.ts";
import { enterReceive, enterSend, finished } from "./point_to_point.ts";
import { NEVER_WAITS_BYTES, receiveTag } from "./point_to_point.ts";
import { UserCall } from "./user_call.ts";

/**
 * A communicator's verbs for values: primitives, plain objects, arrays, Map, Set, Date, Error and
 * typed arrays. They are always copied. Any other value is a TypeError.
 */
export interface ObjectCommunicator {
  /** Sends a value. Values and buffers share one tag space. */
  send(value: unknown, dest: number, options?: SendOptions): void;
  /** Receives a value. */
  recv<T = unknown>(options?: RecvOptions): Omit<Message<T>, "count">;
  /** Starts sending a value, which is copied at once. */
  isend(value: unknown, dest: number, options?: SendOptions): MpiRequest<void>;
  /** Starts receiving a value. */
  irecv<T = unknown>(options?: RecvOptions): MpiRequest<Omit<Message<T>, "count">>;
  /** Gives every rank a copy of the root's value. */
  bcast<T>(value: T | undefined, options?: RootOptions): T;
  /** Gives the root every rank's value, in rank order. */
  gather<T>(value: T, options?: RootOptions): T[] | undefined;
  /** Gives every rank every rank's value, in rank order. */
  allgather<T>(value: T): T[];
  /** Gives each rank its entry of the root's values. */
  scatter<T>(values: readonly T[] | undefined, options?: RootOptions): T;
  /** Gives each rank its entry of every rank's values, in rank order. */
  alltoall<T>(values: readonly T[]): T[];
  /** Folds the values from the left, in rank order, at the root. */
  reduce<T>(value: T, combine: (left: T, right: T) => T, options?: RootOptions): T | undefined;
  /** Folds the values from the left, in rank order, on every rank. */
  allreduce<T>(value: T, combine: (left: T, right: T) => T): T;
}

/** A broadcast's first round carries the value's length, and the value too if it fits. */
const FIRST_ROUND_BYTES = 256;
const LENGTH_BYTES = 8;
const firstRound = new Uint8Array(FIRST_ROUND_BYTES);
const firstRoundLength = new Float64Array(firstRound.buffer, 0, 1);

const FROM_NOBODY: Received = { data: undefined, source: PROC_NULL, tag: ANY, count: 0 };

function toMessage<T>({ data, source, tag }: Received): Omit<Message<T>, "count"> {
  return { data: data as T, source, tag };
}

function checkCombine(action: string, combine: unknown): void {
  if (typeof combine === "function") return;
  throw new TypeError(
    `Cannot ${action}: combine is ${describe(combine)}; pass a function of two values`,
  );
}

export class Objects implements ObjectCommunicator {
  readonly #context: Context;

  constructor(context: Context) {
    this.#context = context;
  }

  send(value: unknown, dest: number, options?: SendOptions): void {
    const context = this.#context, tag = enterSend(context, "objects.send", dest, options);
    const bytes = serialize(value);
    if (dest === PROC_NULL) return;
    context.channel.send(bytes, OBJECT, bytes.length, dest, tag);
    context.countSent(bytes.length);
  }

  isend(value: unknown, dest: number, options?: SendOptions): MpiRequest<void> {
    const context = this.#context, tag = enterSend(context, "objects.isend", dest, options);
    const bytes = serialize(value);
    return context.request(new Holds(), () => {
      if (dest === PROC_NULL) return finished<void>(undefined);
      context.countSent(bytes.length);
      // The serializer reuses its buffer, so a send that may outlast this call needs a copy.
      if (bytes.length > NEVER_WAITS_BYTES) {
        return context.channel.isend(bytes.slice(), OBJECT, dest, tag, "isend");
      }
      return finished(context.channel.send(bytes, OBJECT, bytes.length, dest, tag));
    }, () => {});
  }

  recv<T = unknown>(options?: RecvOptions): Omit<Message<T>, "count"> {
    const context = this.#context, action = "objects.recv";
    const source = enterReceive(context, action, options),
      tag = receiveTag(context, action, options);
    if (source === PROC_NULL) return toMessage(FROM_NOBODY);
    return toMessage(context.channel.recv(undefined, OBJECT, 0, source, tag, action));
  }

  irecv<T = unknown>(options?: RecvOptions): MpiRequest<Omit<Message<T>, "count">> {
    const context = this.#context, action = "objects.irecv";
    const source = enterReceive(context, action, options),
      tag = receiveTag(context, action, options);
    const start = () =>
      source === PROC_NULL
        ? finished(FROM_NOBODY)
        : context.channel.irecv(undefined, OBJECT, source, tag, action);
    return context.request(new Holds(), start, toMessage<T>);
  }

  bcast<T>(value: T | undefined, options?: RootOptions): T {
    const root = this.#rootOf("objects.bcast", options);
    let bytes = root === this.#context.rank ? serialize(value) : undefined;
    const fits = (length: number) => length <= FIRST_ROUND_BYTES - LENGTH_BYTES;
    if (bytes) firstRoundLength[0] = bytes.length;
    if (bytes && fits(bytes.length)) firstRound.set(bytes, LENGTH_BYTES);
    this.#bcastBytes(firstRound, root);
    const length = firstRoundLength[0]!;
    if (fits(length)) bytes = firstRound.subarray(LENGTH_BYTES, LENGTH_BYTES + length);
    else this.#bcastBytes(bytes ??= new Uint8Array(length), root);
    return deserialize(bytes) as T;
  }

  gather<T>(value: T, options?: RootOptions): T[] | undefined {
    const root = this.#rootOf("objects.gather", options);
    return this.#collect(op.GATHER, op.GATHERV, root, serialize(value));
  }

  allgather<T>(value: T): T[] {
    return this.#collect(op.ALLGATHER, op.ALLGATHERV, op.NONE, serialize(value))!;
  }

  scatter<T>(values: readonly T[] | undefined, options?: RootOptions): T {
    const context = this.#context, root = this.#rootOf("objects.scatter", options);
    const packed = root === context.rank ? this.#pack("objects.scatter", values!) : [];
    const call = UserCall.begin(context, op.SCATTERV, false);
    [call.input, call.sendCounts] = packed;
    call.root = root;
    call.runOnHost(context, op.SCATTER, OBJECT);
    const bytes = call.output as Uint8Array;
    call.clear();
    return deserialize(bytes) as T;
  }

  alltoall<T>(values: readonly T[]): T[] {
    const [bytes, counts] = this.#pack("objects.alltoall", values);
    return this.#collect(op.ALLTOALL, op.ALLTOALLV, op.NONE, bytes, counts)!;
  }

  reduce<T>(value: T, combine: (left: T, right: T) => T, options?: RootOptions): T | undefined {
    checkCombine("objects.reduce", combine);
    const root = this.#rootOf("objects.reduce", options);
    const values = this.#collect<T>(op.REDUCE, op.GATHERV, root, serialize(value));
    return values?.reduce((left, right) => combine(left, right));
  }

  allreduce<T>(value: T, combine: (left: T, right: T) => T): T {
    checkCombine("objects.allreduce", combine);
    const values = this.#collect<T>(op.ALLREDUCE, op.ALLGATHERV, op.NONE, serialize(value))!;
    return values.reduce((left, right) => combine(left, right));
  }

  #rootOf(action: string, options: RootOptions | undefined): number {
    checkOptions(action, options);
    return checkIndex(action, "root", options?.root, this.#context.size - 1, 0);
  }

  #bcastBytes(bytes: Uint8Array, root: number): void {
    const call = UserCall.begin(this.#context, op.BCAST, false);
    call.root = root;
    call.length = bytes.length;
    call.input = call.output = bytes;
    call.runOnHost(this.#context, op.BCAST, OBJECT);
    call.clear();
  }

  /** One value per rank, serialized end to end, and the length of each. */
  #pack(action: string, values: readonly unknown[]): [Uint8Array, number[]] {
    const { size } = this.#context, advice = `pass an array of ${size}, one for each rank`;
    if (!Array.isArray(values)) {
      throw new TypeError(`Cannot ${action}: values is ${describe(values)}; ${advice}`);
    }
    if (values.length !== size) {
      throw new RangeError(`Cannot ${action}: values has ${values.length} entries; ${advice}`);
    }
    const parts = Array.from(values, (value) => serialize(value).slice());
    const counts = parts.map((part) => part.length), offsets = offsetsOf(counts);
    const packed = new Uint8Array(offsets[size]!);
    parts.forEach((part, rank) => packed.set(part, offsets[rank]));
    return [packed, counts];
  }

  /** Runs a collective that yields one value per rank, under the name of the caller's verb. */
  #collect<T>(
    name: number,
    operation: number,
    root: number,
    bytes: Uint8Array,
    sendCounts?: number[],
  ): T[] | undefined {
    const call = UserCall.begin(this.#context, operation, false);
    call.root = root;
    call.input = bytes;
    call.sendCounts = sendCounts;
    call.allocate = (length) => new Uint8Array(length);
    call.runOnHost(this.#context, name, OBJECT);
    const all = call.output as Uint8Array | undefined, counts = call.recvCounts;
    call.clear();
    if (!all) return undefined;
    const offsets = offsetsOf(counts!);
    return counts!.map((_, rank) =>
      deserialize(all.subarray(offsets[rank], offsets[rank + 1])) as T
    );
  }
}
