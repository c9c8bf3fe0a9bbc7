// Point-to-point calls: from a caller's arguments to the channel, and back to a Message. A blocking
// call is its nonblocking twin, followed by a wait.

import * as channel from "../calls/channel.ts";
import type { Envelope, Received, SendMode } from "../calls/channel.ts";
import * as buffers from "../core/buffers.ts";
import type { Located } from "../core/buffers.ts";
import * as types from "../core/element_types.ts";
import type { ArrayType, ElementType, TypedArray } from "../core/element_types.ts";
import { backingOf } from "../memory/backing.ts";
import type { Data } from "../memory/memory.ts";
import type { Completion } from "../runtime/pending.ts";
import * as userData from "../memory/data.ts";
import * as requests from "../runtime/request.ts";
import type { MpiRequest } from "../runtime/request.ts";
import * as tasks from "../runtime/task.ts";
import type { Task } from "../runtime/task.ts";
import * as waiting from "../runtime/wait.ts";
import * as checks from "./arguments.ts";
import type { Context } from "./context.ts";
import { Holds, isSteady } from "./holds.ts";
import type { Message, RecvOptions, SendOptions, SendrecvOptions } from "./options.ts";

const { checkData } = userData;
const { ANY } = channel;
const { elementCount, onHost } = buffers;
const { elementTypeOf, lengthOf } = types;
const { createRequest } = requests;
const { DONE, PlainTask } = tasks;
const { complete } = waiting;
const { checkIndex, checkKeys, checkTarget, PROC_NULL } = checks;

/** A buffer to fill, or the type of a new one. */
export type Target = Data | ArrayType;

/** No channel makes a send of this size wait. */
export const NEVER_WAITS_BYTES = 4096;

const SEND_KEYS = ["tag"], RECV_KEYS = ["source", "tag"];
const SENDRECV_KEYS = [...RECV_KEYS, "sendTag", "recvTag"];

export function checkDest(context: Context, action: string, dest: number): number {
  return dest === PROC_NULL ? dest : checkIndex(action, "dest", dest, context.size - 1);
}

export function sendTagOf(context: Context, action: string, options?: SendOptions): number {
  if (options === undefined || options === null) return 0;
  checkKeys(action, options, SEND_KEYS);
  const { tag } = options;
  return tag === undefined ? 0 : checkIndex(action, "tag", tag, context.channel.maxTag);
}

/** What `matchOf` returns. A new object would be one more for every receive. */
const match = { source: ANY, tag: ANY };

/** The source and tag that a receive's options ask for. They are valid until the next call. */
export function matchOf(
  context: Context,
  action: string,
  options: RecvOptions | undefined,
  keys: readonly string[] = RECV_KEYS,
): typeof match {
  let source: number | undefined, tag: number | undefined;
  if (options !== undefined && options !== null) {
    checkKeys(action, options, keys);
    source = options.source;
    tag = options.tag;
  }
  if (source === undefined) match.source = ANY;
  else if (source === PROC_NULL) match.source = PROC_NULL;
  else match.source = checkIndex(action, "source", source, context.size - 1);
  // A Message from PROC_NULL has no tag.
  match.tag = tag === undefined || (tag === ANY && source === PROC_NULL)
    ? ANY
    : checkIndex(action, "tag", tag, context.channel.maxTag);
  return match;
}

/** Starts a send whose arguments have been checked, and counts it. */
export function transmit(
  context: Context,
  data: Located,
  type: ElementType,
  count: number,
  dest: number,
  tag: number,
  mode: SendMode,
): Task<void> {
  const task = context.channel.send(data, type, count, dest, tag, mode);
  context.messagesSent++;
  context.bytesSent += count * type.bytes;
  return task;
}

/** Returns a request if the mode is "isend". */
export function send(
  context: Context,
  mode: "send" | "ssend" | "isend",
  data: Data,
  dest: number,
  options?: SendOptions,
): MpiRequest<void> | undefined {
  const blocking = mode !== "isend";
  context.enter(mode, !blocking);
  dest = checkDest(context, mode, dest);
  const tag = sendTagOf(context, mode, options);
  let type = elementTypeOf(data), located = data as Located;
  let count = type === undefined ? 0 : lengthOf(data as TypedArray);
  if (type === undefined || count === 0 || !context.hostOnly) {
    located = context.locate(mode, data, type = checkData(mode, "data", data));
    count = elementCount(located);
  }
  if (dest === PROC_NULL) return blocking ? undefined : createRequest(DONE);
  if (!blocking && count * type.bytes > NEVER_WAITS_BYTES && !isSteady(data)) {
    const holds = new Holds(), steady = holds.input(data, located, type);
    const start = () => transmit(context, steady, type, count, dest, tag, mode);
    return holds.request(context, start, () => {});
  }
  const task = transmit(context, located, type, count, dest, tag, mode);
  if (!blocking) return createRequest(task, undefined, context);
  if (task !== DONE) complete(task);
}

function fromNobody(type: ElementType, target: Target): Task<Received> {
  const data = typeof target === "function"
    ? new type.array(0)
    : target.length === 0
    ? target
    : target.subarray(0, 0);
  return new PlainTask<Received>("nothing").resolve({
    data,
    source: PROC_NULL,
    tag: ANY,
    count: 0,
  });
}

/** Puts the caller's own target, or its filled part, in place of what stood for it. */
function withTarget(received: Received, target: Data, capacity: number): Message<unknown> {
  received.data = received.count === capacity ? target : target.subarray(0, received.count);
  return received;
}

/** Returns a Message, or unless `blocking`, a request for one. */
export function receive(
  context: Context,
  blocking: boolean,
  target: Target,
  options?: RecvOptions,
): unknown {
  const action = blocking ? "recv" : "irecv";
  context.enter(action, !blocking);
  const { source, tag } = matchOf(context, action, options), { channel } = context;
  let type = elementTypeOf(target), located = target as Located | undefined;
  let capacity = type === undefined ? 0 : lengthOf(target as TypedArray);
  if (type === undefined || capacity === 0 || !context.hostOnly) {
    type = checkTarget(action, target);
    located = typeof target === "function" ? undefined : context.locate(action, target, type);
    capacity = located === undefined ? 0 : elementCount(located);
  }
  const standsIn = located !== undefined && located !== target;
  if (source === PROC_NULL) {
    return blocking ? fromNobody(type, target).value : createRequest(fromNobody(type, target));
  }
  if (!blocking && located !== undefined) {
    const needsHolds = standsIn ||
      (channel.exposesTargets ? !isSteady(target as Data) : backingOf(target as TypedArray));
    if (needsHolds) return receiveHeld(context, target as Data, located, type, source, tag);
  }
  const task = channel.recv(located, type, capacity, source, tag, action, blocking);
  if (!blocking) return createRequest(task, undefined, context, true);
  const received = complete(task);
  return standsIn ? withTarget(received, target as Data, capacity) : received;
}

function receiveHeld(
  context: Context,
  target: Data,
  located: Located,
  type: ElementType,
  source: number,
  tag: number,
): MpiRequest {
  const holds = new Holds(), capacity = elementCount(located);
  const steady = holds.output(target, located, type);
  const finish: Completion<Received>["finish"] = (received) => {
    holds.deliver(steady, received.count);
    return withTarget(received, target, capacity);
  };
  const start = () => context.channel.recv(steady, type, capacity, source, tag, "irecv", false);
  return holds.request(context, start, finish, true);
}

/** A large send is read while the receive is written, so the two must not share memory. */
function apartFrom(target: Located, targetType: ElementType, data: Located, type: ElementType) {
  if (onHost(data) && onHost(target)) {
    const overlaps = buffers.overlapOffset(data, target, type, targetType) !== undefined;
    return overlaps ? types.copyOf(data, type) : data;
  }
  if (onHost(data) || onHost(target)) return data;
  const offset = data.address - target.address;
  const apart = offset >= target.length * targetType.bytes || -offset >= data.length * type.bytes;
  return apart ? data : data.toArray();
}

export function sendrecv(
  context: Context,
  data: Data,
  dest: number,
  target: Target,
  options?: SendrecvOptions,
): Message<unknown> {
  const action = "sendrecv", { channel } = context;
  context.enter(action);
  const { source, tag } = matchOf(context, action, options, SENDRECV_KEYS);
  let sendTag = options?.sendTag, recvTag = options?.recvTag;
  if (sendTag === undefined) sendTag = tag < 0 ? 0 : tag;
  else sendTag = checkIndex(action, "sendTag", sendTag, channel.maxTag);
  recvTag = recvTag === undefined ? tag : checkIndex(action, "recvTag", recvTag, channel.maxTag);
  dest = checkDest(context, action, dest);
  const sendType = checkData(action, "data", data), type = checkTarget(action, target);
  let outgoing = context.locate(action, data, sendType), located: Located | undefined = outgoing;
  if (target !== data) {
    located = typeof target === "function" ? undefined : context.locate(action, target, type);
  }
  const count = elementCount(outgoing), capacity = located ? elementCount(located) : 0;

  let sending = DONE;
  if (dest !== PROC_NULL) {
    const mayWait = source !== PROC_NULL && count * sendType.bytes > NEVER_WAITS_BYTES;
    if (mayWait && located) outgoing = apartFrom(located, type, outgoing, sendType);
    sending = transmit(
      context,
      outgoing,
      sendType,
      count,
      dest,
      sendTag,
      mayWait ? action : "send",
    );
  }
  const receiving = source === PROC_NULL
    ? fromNobody(type, target)
    : channel.recv(located, type, capacity, source, recvTag, action, sending.done);
  if (sending !== DONE) complete(sending);
  const received = complete(receiving);
  return located && located !== target ? withTarget(received, target as Data, capacity) : received;
}

export function probe(
  context: Context,
  action: "probe" | "iprobe",
  options?: RecvOptions,
): Envelope | undefined {
  context.enter(action);
  const { source, tag } = matchOf(context, action, options);
  if (source === PROC_NULL) return { source, tag: ANY, byteLength: 0 };
  return context.channel[action](source, tag);
}
