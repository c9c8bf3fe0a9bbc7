import { Call } from "../calls/call.ts";
import { ANY, NEVER_WAITS_BYTES, type Received } from "../calls/channel.ts";
import * as op from "../calls/operations.ts";
import { NONE } from "../calls/signature.ts";
import { offsetsOf } from "../core/counts.ts";
import { deserialize } from "../core/deserialize.ts";
import { OBJECT } from "../core/element_types.ts";
import { checkInteger, describe } from "../core/errors.ts";
import { checkCallback, checkOptions } from "../core/options.ts";
import { serialize } from "../core/serialize.ts";
import { createRequest, type MpiRequest } from "../runtime/request.ts";
import { DONE, PlainTask, type Task } from "../runtime/task.ts";
import { complete } from "../runtime/wait.ts";
import { checkKeys, PROC_NULL } from "./arguments.ts";
import { runOwn } from "./collectives.ts";
import type { Context } from "./context.ts";
import { derive } from "./derive.ts";
import { checkDest, matchOf, SEND_KEYS, SENDRECV_KEYS, transmit } from "./messages.ts";
import type { Work } from "./object_map.ts";
import type { ChunkOptions, SendrecvOptions } from "./options.ts";
import type { Message, Pieces, RecvOptions, RootOptions, SendOptions } from "./options.ts";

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
  /**
   * Sends a value, and at the same time receives one.
   *
   * @example Pass a value round a ring
   * ```ts
   * const { data } = comm.objects.sendrecv({ from: comm.rank }, (comm.rank + 1) % comm.size);
   * ```
   */
  sendrecv<T = unknown>(
    value: unknown,
    dest: number,
    options?: SendrecvOptions,
  ): Omit<Message<T>, "count">;
  /**
   * Collective. Ranks take the root's items as they fall free, and the root gets the results in
   * order. If an item throws, no more are dealt, and every rank rejects with TASK_FAILED.
   *
   * @example
   * ```ts
   * const items = comm.rank === 0 ? [1, 2, 3, 4, 5] : undefined;
   * const squares = await comm.objects.map(items, (n) => n * n);
   * if (squares) console.log(squares);
   * ```
   */
  map<T, R>(
    items: Iterable<T> | undefined,
    work: (item: T, index: number) => R | PromiseLike<R>,
    options?: RootOptions & ChunkOptions,
  ): Promise<R[] | undefined>;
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

/** The size of the last value sent and received, for a trace. Serializing again would call getters. */
export const lastBytes = { sent: 0, received: 0 };

function pack(value: unknown): Uint8Array {
  const bytes = serialize(value);
  lastBytes.sent = bytes.length;
  return bytes;
}

function unpack<T>(bytes: Uint8Array): T {
  lastBytes.received = bytes.length;
  return deserialize(bytes) as T;
}

function toMessage<T>({ data, source, tag, count }: Received): Omit<Message<T>, "count"> {
  lastBytes.received = count;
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
    complete(this.#send("objects.send", "send", value, dest, options));
  }

  isend(value: unknown, dest: number, options?: SendOptions): MpiRequest<void> {
    const task = this.#send("objects.isend", "isend", value, dest, options);
    return createRequest(task, undefined, this.#context);
  }

  #send(
    action: string,
    mode: "send" | "isend",
    value: unknown,
    dest: number,
    options: SendOptions | undefined,
  ): Task<void> {
    const context = this.#context;
    context.enter(action);
    dest = checkDest(context, action, dest);
    const tag = Math.max(0, matchOf(context, action, options, SEND_KEYS).tag);
    let bytes = pack(value);
    if (dest === PROC_NULL) return DONE;
    // The serializer reuses its buffer, so a send that may outlast this call needs a copy.
    if (mode === "isend" && bytes.length > NEVER_WAITS_BYTES) bytes = bytes.slice();
    return transmit(context, bytes, OBJECT, bytes.length, dest, tag, mode);
  }

  recv<T = unknown>(options?: RecvOptions): Omit<Message<T>, "count"> {
    return toMessage(complete(this.#receive("objects.recv", true, options)));
  }

  irecv<T = unknown>(options?: RecvOptions): MpiRequest<Omit<Message<T>, "count">> {
    const task = this.#receive("objects.irecv", false, options);
    return createRequest(task, { finish: toMessage<T> }, this.#context, true);
  }

  #receive(action: string, blocking: boolean, options: RecvOptions | undefined): Task<Received> {
    const context = this.#context;
    context.enter(action);
    const { source, tag } = matchOf(context, action, options);
    if (source === PROC_NULL) return new PlainTask<Received>(action).resolve(FROM_NOBODY);
    return context.channel.recv(undefined, OBJECT, 0, source, tag, action, blocking);
  }

  sendrecv<T = unknown>(
    value: unknown,
    dest: number,
    options?: SendrecvOptions,
  ): Omit<Message<T>, "count"> {
    const action = "objects.sendrecv", context = this.#context;
    context.enter(action);
    const { source, tag } = matchOf(context, action, options, SENDRECV_KEYS);
    const tagOf = (name: "sendTag" | "recvTag", otherwise: number) =>
      options?.[name] === undefined
        ? otherwise
        : checkInteger(action, name, options[name], 0, context.channel.maxTag) | 0;
    const sendTag = tagOf("sendTag", Math.max(0, tag)), recvTag = tagOf("recvTag", tag);
    dest = checkDest(context, action, dest);
    let bytes = pack(value), sending = DONE;
    const mayWait = source !== PROC_NULL && bytes.length > NEVER_WAITS_BYTES;
    if (mayWait) bytes = bytes.slice();
    if (dest !== PROC_NULL) {
      const mode = mayWait ? "sendrecv" : "send";
      sending = transmit(context, bytes, OBJECT, bytes.length, dest, sendTag, mode);
    }
    const receiving = source === PROC_NULL
      ? undefined
      : context.channel.recv(undefined, OBJECT, 0, source, recvTag, action, sending.done);
    complete(sending);
    return toMessage(receiving ? complete(receiving) : FROM_NOBODY);
  }

  async map<T, R>(
    items: Iterable<T> | undefined,
    work: (item: T, index: number) => R | PromiseLike<R>,
    options?: RootOptions & ChunkOptions,
  ): Promise<R[] | undefined> {
    const action = "objects.map", context = this.#context;
    checkOptions(action, options, ["root", "chunk", "onProgress"]);
    const { root = 0, chunk, onProgress } = options ?? {};
    checkInteger(action, "root", root, 0, context.size - 1);
    if (chunk !== undefined) checkInteger(action, "chunk", chunk, 1);
    checkCallback(action, "onProgress", onProgress);
    checkCallback(action, "work", work ?? null);
    if (context.rank === root && !(Symbol.iterator in Object(items))) {
      const advice = "pass an array or another iterable at the root";
      throw new TypeError(`Cannot ${action}: items is ${describe(items)}; ${advice}`);
    }
    const all = context.rank === root ? [...items!] : undefined;
    // Before any await, so that it keeps its place among the collectives.
    const own = derive(context, { name: op.OBJECT_MAP, color: 0, detail: root })!;
    const { mapObjects } = await import("./object_map.ts");
    return await mapObjects(own, all, work as Work, { root, chunk, onProgress }) as R[];
  }

  bcast<T>(value: T | undefined, options?: RootOptions): T {
    const root = this.#rootOf("objects.bcast", options);
    let bytes = root === this.#context.rank ? pack(value) : undefined;
    const fits = (length: number) => length <= FIRST_ROUND_BYTES - LENGTH_BYTES;
    if (bytes) firstRoundLength[0] = bytes.length;
    if (bytes && fits(bytes.length)) firstRound.set(bytes, LENGTH_BYTES);
    this.#bcastBytes(firstRound, root);
    const length = firstRoundLength[0]!;
    if (fits(length)) bytes = firstRound.subarray(LENGTH_BYTES, LENGTH_BYTES + length);
    else this.#bcastBytes(bytes ??= new Uint8Array(length), root);
    return unpack(bytes);
  }

  gather<T>(value: T, options?: RootOptions): T[] | undefined {
    const root = this.#rootOf("objects.gather", options);
    return this.#collect(op.GATHER, op.GATHERV, root, pack(value));
  }

  allgather<T>(value: T): T[] {
    this.#context.enter("objects.allgather");
    return this.#collect(op.ALLGATHER, op.ALLGATHERV, NONE, pack(value))!;
  }

  scatter<T>(values: readonly T[] | undefined, options?: RootOptions): T {
    const context = this.#context, root = this.#rootOf("objects.scatter", options);
    const packed = root === context.rank ? this.#packEach("objects.scatter", values!) : [];
    const call = new Call(op.SCATTERV, true, OBJECT, root);
    call.sendCounts = packed[1];
    return unpack(runOwn(context, call, packed[0], op.SCATTER) as Uint8Array);
  }

  alltoall<T>(values: readonly T[]): T[] {
    this.#context.enter("objects.alltoall");
    const [bytes, counts] = this.#packEach("objects.alltoall", values);
    return this.#collect(op.ALLTOALL, op.ALLTOALLV, NONE, bytes, counts)!;
  }

  reduce<T>(value: T, combine: (left: T, right: T) => T, options?: RootOptions): T | undefined {
    checkCombine("objects.reduce", combine);
    const root = this.#rootOf("objects.reduce", options);
    const values = this.#collect<T>(op.REDUCE, op.GATHERV, root, pack(value));
    return values?.reduce((left, right) => combine(left, right));
  }

  allreduce<T>(value: T, combine: (left: T, right: T) => T): T {
    checkCombine("objects.allreduce", combine);
    this.#context.enter("objects.allreduce");
    const values = this.#collect<T>(op.ALLREDUCE, op.ALLGATHERV, NONE, pack(value))!;
    return values.reduce((left, right) => combine(left, right));
  }

  /** Begins a call that has a root. */
  #rootOf(action: string, options: RootOptions | undefined): number {
    this.#context.enter(action);
    if (options !== undefined && options !== null) checkKeys(action, options, op.BCAST.options);
    const { root = 0 } = options ?? {};
    return checkInteger(action, "root", root, 0, this.#context.size - 1) | 0;
  }

  #bcastBytes(bytes: Uint8Array, root: number): void {
    const call = new Call(op.BCAST, true, OBJECT, root);
    call.length = bytes.length;
    call.output = bytes;
    runOwn(this.#context, call, bytes);
  }

  /** One value per rank, serialized end to end, and the length of each. */
  #packEach(action: string, values: readonly unknown[]): [Uint8Array, number[]] {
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
    lastBytes.sent = packed.length;
    return [packed, counts];
  }

  /** Runs a collective that yields one value per rank, under the name of the caller's verb. */
  #collect<T>(
    name: op.Operation,
    operation: op.Operation,
    root: number,
    bytes: Uint8Array,
    sendCounts?: number[],
  ): T[] | undefined {
    const call = new Call(operation, true, OBJECT, root);
    call.sendCounts = sendCounts;
    const all = runOwn(this.#context, call, bytes, name) as Pieces<Uint8Array> | undefined;
    let start = 0;
    return all?.counts.map((count) => deserialize(all.data.subarray(start, start += count)) as T);
  }
}
