// Point-to-point calls: from a caller's arguments to the channel, and back to a Message. A blocking
// call is its nonblocking twin, followed by a wait.

import * as channel from "../calls/channel.ts";
import type { Envelope, Received, SendMode } from "../calls/channel.ts";
import * as buffers from "../core/buffers.ts";
import type { Located } from "../core/buffers.ts";
import * as errors from "../core/errors.ts";
import * as types from "../core/element_types.ts";
import type { ArrayType, ElementType, TypedArray } from "../core/element_types.ts";
import * as backing from "../memory/backing.ts";
import type { Data } from "../memory/memory.ts";
import { type Part, Region } from "../memory/region.ts";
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
import { knownScattered, receiveRegion, sendrecvRegions, sendRegion } from "./region_messages.ts";

const { checkData } = userData;
const { ANY, NEVER_WAITS_BYTES } = channel;
const { elementCount, onHost } = buffers;
const { elementTypeOf, lengthOf } = types;
const { checkInteger } = errors;
const { backingOf, lent } = backing;
const { createRequest, endedRequest } = requests;
const { DONE } = tasks;
const { keys } = Object;
const { complete } = waiting;
const { checkKeys, checkTarget, PROC_NULL } = checks;

/** A buffer to fill, or the type of a new one. */
export type Target = Part | ArrayType;

export const SEND_KEYS: readonly string[] = ["tag"];
const RECV_KEYS = ["source", "tag"];
export const SENDRECV_KEYS = [...RECV_KEYS, "sendTag", "recvTag"];

export function checkDest(context: Context, action: string, dest: number): number {
  return dest === PROC_NULL ? dest : checkInteger(action, "dest", dest, 0, context.size - 1) | 0;
}

/** What `matchOf` returns. A new object would be one more for every call. */
const match = { source: ANY, tag: ANY };

/** The source and tag in a call's options, or ANY. They are valid until the next call. */
export function matchOf(
  context: Context,
  action: string,
  options: RecvOptions | undefined,
  known: readonly string[] = RECV_KEYS,
): typeof match {
  match.source = match.tag = ANY;
  if (options === undefined || options === null) return match;
  const source = known === SEND_KEYS ? undefined : options.source, { tag } = options;
  const used = (source === undefined ? 0 : 1) + (tag === undefined ? 0 : 1);
  if (used === 0 || keys(options).length !== used) checkKeys(action, options, known);
  if (source !== undefined) {
    const { size } = context, fits = typeof source === "number" && (source | 0) === source;
    if (!(fits && (source >= 0 ? source < size : source === PROC_NULL))) {
      checkInteger(action, "source", source, 0, size - 1);
    }
    match.source = source | 0;
  }
  if (tag !== undefined) {
    const { maxTag } = context.channel, fits = typeof tag === "number" && (tag | 0) === tag;
    // A Message from PROC_NULL has the tag ANY.
    if (!(fits && (tag >= 0 ? tag <= maxTag : tag === ANY && options.source === PROC_NULL))) {
      checkInteger(action, "tag", tag, 0, maxTag);
    }
    match.tag = tag | 0;
  }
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

/** Returns a request if the mode is "isend" or "issend". */
export function send(
  context: Context,
  mode: Exclude<SendMode, "sendrecv">,
  data: Part,
  dest: number,
  options?: SendOptions,
): MpiRequest<void> | undefined {
  const blocking = mode === "send" || mode === "ssend";
  context.enter(mode, !blocking);
  const isRank = typeof dest === "number" && (dest | 0) === dest && dest >= 0 &&
    dest < context.size;
  if (!isRank && dest !== PROC_NULL) checkDest(context, mode, dest);
  const given = options === undefined ? ANY : matchOf(context, mode, options, SEND_KEYS).tag;
  const tag = given < 0 ? 0 : given;
  let type = elementTypeOf(data), located = data as Located;
  let count = type === undefined ? 0 : lengthOf(data as TypedArray);
  if (type === undefined || count === 0 || !context.hostOnly) {
    if (data instanceof Region) return sendRegion(context, mode, data, dest, options, send);
    located = context.locate(mode, data, type = checkData(mode, "data", data));
    count = elementCount(located);
  }
  if (dest === PROC_NULL) return blocking ? undefined : endedRequest(undefined);
  const mayWait = count * type.bytes > NEVER_WAITS_BYTES || mode === "issend";
  if (!blocking && mayWait && !isSteady(data as Data)) {
    return sendHeld(context, mode, data as Data, located, type, dest, tag);
  }
  const task = context.channel.send(located, type, count, dest | 0, tag, mode);
  context.messagesSent++;
  context.bytesSent += count * type.bytes;
  if (task === DONE) return blocking ? undefined : endedRequest(undefined);
  if (!blocking) return createRequest(task, undefined, context);
  complete(task);
}

function sendHeld(
  context: Context,
  mode: SendMode,
  data: Data,
  located: Located,
  type: ElementType,
  dest: number,
  tag: number,
): MpiRequest<void> {
  const holds = new Holds(), steady = holds.input(data, located, type);
  const start = () => transmit(context, steady, type, elementCount(steady), dest, tag, mode);
  return holds.request(context, start, () => {});
}

/** The first `count` elements of a buffer. A Region always stands for itself. */
function frontOf(target: Part, count: number): Part {
  return "subarray" in target ? target.subarray(0, count) : target;
}

function fromNobody(type: ElementType, target: Target): Received {
  const data = typeof target === "function"
    ? new type.array(0)
    : target.length === 0
    ? target
    : frontOf(target, 0);
  return { data, source: PROC_NULL, tag: ANY, count: 0 };
}

/** Puts the caller's own target, or its filled part, in place of what stood for it. */
function withTarget(received: Received, target: Part, capacity: number): Message<unknown> {
  received.data = received.count === capacity ? target : frontOf(target, received.count);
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
    if (target instanceof Region) return receiveRegion(context, blocking, target, options, receive);
    type = checkTarget(action, target);
    located = typeof target === "function" ? undefined : context.locate(action, target, type);
    capacity = located === undefined ? 0 : elementCount(located);
  }
  const standsIn = located !== undefined && located !== target;
  if (source === PROC_NULL) {
    return blocking ? fromNobody(type, target) : endedRequest(fromNobody(type, target));
  }
  if (!blocking && located !== undefined) {
    const needsHolds = standsIn ||
      (channel.exposesTargets
        ? !isSteady(target as Data)
        : lent.backings && backingOf(target as TypedArray));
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
  // Whoever passes scattered elements has seen to their overlap.
  if (onHost(data) || onHost(target) || data.view || target.view) return data;
  const offset = data.address - target.address;
  const apart = offset >= target.length * targetType.bytes || -offset >= data.length * type.bytes;
  return apart ? data : data.toArray();
}

export function sendrecv(
  context: Context,
  data: Part,
  dest: number,
  target: Target,
  options?: SendrecvOptions,
): Message<unknown> {
  const action = "sendrecv", { channel } = context;
  context.enter(action);
  const { source, tag } = matchOf(context, action, options, SENDRECV_KEYS);
  let sendTag = tag < 0 ? 0 : tag, recvTag = tag;
  if (options?.sendTag !== undefined) {
    sendTag = checkInteger(action, "sendTag", options.sendTag, 0, channel.maxTag) | 0;
  }
  if (options?.recvTag !== undefined) {
    recvTag = checkInteger(action, "recvTag", options.recvTag, 0, channel.maxTag) | 0;
  }
  dest = checkDest(context, action, dest);
  let sendType = elementTypeOf(data), type = elementTypeOf(target);
  let outgoing = data as Located, located = target as Located | undefined, count = 0, capacity = 0;
  if (
    !sendType || !type || !context.hostOnly || (count = lengthOf(data as TypedArray)) === 0 ||
    (capacity = lengthOf(target as TypedArray)) === 0
  ) {
    // Coming back here with what stands for two short Regions adds a quarter to their call.
    const from = knownScattered(context, data, false),
      to = from && knownScattered(context, target, true);
    if (from && to && from.length * from.type.bytes <= NEVER_WAITS_BYTES) {
      ({ type: sendType, length: count } = outgoing = from);
      ({ type, length: capacity } = located = to);
    } else if (data instanceof Region || target instanceof Region) {
      return sendrecvRegions(context, data, dest, target, options, sendrecv);
    } else {
      sendType = checkData(action, "data", data);
      type = checkTarget(action, target);
      count = elementCount(located = outgoing = context.locate(action, data, sendType));
      if (target !== data) {
        located = typeof target === "function" ? undefined : context.locate(action, target, type);
      }
      capacity = located ? elementCount(located) : 0;
    }
  }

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
  if (source === PROC_NULL) {
    complete(sending);
    return fromNobody(type, target);
  }
  const receiving = channel.recv(located, type, capacity, source, recvTag, action, sending.done);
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
