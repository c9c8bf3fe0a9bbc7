// Point-to-point calls: from a caller's arguments to the channel, and back to a Message.

import { elementCount, type Located, onHost, overlapOffset } from "../core/buffers.ts";
import { type ArrayType, copyOf, type ElementType } from "../core/element_types.ts";
import type { Data } from "../memory/memory.ts";
import type { MpiRequest } from "../runtime/request.ts";
import { PlainTask, type Task } from "../runtime/task.ts";
import { complete } from "../runtime/wait.ts";
import { ANY, type Envelope, type Received } from "../calls/channel.ts";
import { checkData, checkDest, checkIndex, checkOptions } from "./arguments.ts";
import { checkSource, checkTarget, PROC_NULL } from "./arguments.ts";
import type { Context } from "./context.ts";
import { Holds } from "./holds.ts";
import type { Message, RecvOptions, SendOptions, SendrecvOptions } from "./options.ts";

/** A buffer to fill, or the type of a new one. */
export type Target = Data | ArrayType;

/** No channel makes a send of this size wait. */
export const NEVER_WAITS_BYTES = 4096;

export const finished = <T>(value: T): Task<T> => new PlainTask<T>("nothing").resolve(value);

/** Begins a send, and returns its tag. */
export function enterSend(context: Context, action: string, dest: number, options?: SendOptions) {
  context.enter(action);
  checkDest(action, dest, context.size);
  checkOptions(action, options);
  return checkIndex(action, "tag", options?.tag, context.channel.maxTag, 0);
}

/** Begins a receive or probe, and returns its source. */
export function enterReceive(context: Context, action: string, options?: RecvOptions): number {
  context.enter(action);
  checkOptions(action, options);
  return checkSource(action, options?.source, context.size);
}

export function receiveTag(context: Context, action: string, options?: RecvOptions): number {
  return checkIndex(action, "tag", options?.tag, context.channel.maxTag, ANY);
}

export function send(
  context: Context,
  action: "send" | "ssend",
  data: Data,
  dest: number,
  options?: SendOptions,
): void {
  const tag = enterSend(context, action, dest, options), type = checkData(action, "data", data);
  const located = context.locate(action, data, type), count = elementCount(located);
  if (dest === PROC_NULL) return;
  if (action === "send") context.channel.send(located, type, count, dest, tag);
  else complete(context.channel.isend(located, type, dest, tag, action));
  context.countSent(count * type.bytes);
}

export function isend(
  context: Context,
  data: Data,
  dest: number,
  options?: SendOptions,
): MpiRequest<void> {
  const tag = enterSend(context, "isend", dest, options), type = checkData("isend", "data", data);
  const holds = new Holds(), located = holds.input(data, context.locate("isend", data, type), type);
  return context.request(holds, () => {
    if (dest === PROC_NULL) return finished<void>(undefined);
    const task = context.channel.isend(located, type, dest, tag, "isend");
    context.countSent(elementCount(located) * type.bytes);
    return task;
  }, () => {});
}

function locateTarget(context: Context, action: string, target: Target, type: ElementType) {
  return typeof target === "function" ? undefined : context.locate(action, target, type);
}

const capacityOf = (target: Located | undefined) => target ? elementCount(target) : 0;

function fromNobody(type: ElementType): Received {
  return { data: new type.array(0), source: PROC_NULL, tag: ANY, count: 0 };
}

/** Puts the caller's own target, or its filled part, in a channel's result. */
function toMessage(received: Received, target: Target, located?: Located): Message<unknown> {
  if (located === undefined) return received;
  const { count } = received;
  received.data = count === elementCount(located) ? target : (target as Data).subarray(0, count);
  return received;
}

export function recv(context: Context, target: Target, options?: RecvOptions): Message<unknown> {
  const source = enterReceive(context, "recv", options), tag = receiveTag(context, "recv", options);
  const type = checkTarget("recv", target), located = locateTarget(context, "recv", target, type);
  const received = source === PROC_NULL
    ? fromNobody(type)
    : context.channel.recv(located, type, capacityOf(located), source, tag, "recv");
  return toMessage(received, target, located);
}

export function irecv(
  context: Context,
  target: Target,
  options?: RecvOptions,
): MpiRequest<Message<unknown>> {
  const source = enterReceive(context, "irecv", options);
  const tag = receiveTag(context, "irecv", options), type = checkTarget("irecv", target);
  const holds = new Holds(), located = locateTarget(context, "irecv", target, type);
  const buffer = located && holds.output(target as Data, located, type);
  const start = () =>
    source === PROC_NULL
      ? finished(fromNobody(type))
      : context.channel.irecv(buffer, type, source, tag, "irecv");
  return context.request(holds, start, (received) => {
    holds.deliver(buffer, received.count);
    return toMessage(received, target, located);
  });
}

/** A large send is read while the receive is written, so the two must not share memory. */
function apartFrom(target: Located | undefined, data: Located, type: ElementType): Located {
  if (target === undefined) return data;
  if (onHost(data) && onHost(target)) {
    return overlapOffset(data, target) === undefined ? data : copyOf(data, type);
  }
  if (onHost(data) || onHost(target)) return data;
  const offset = data.address - target.address;
  const apart = offset >= target.length * target.type.bytes || -offset >= data.length * type.bytes;
  return apart ? data : data.toArray();
}

export function sendrecv(
  context: Context,
  data: Data,
  dest: number,
  target: Target,
  options?: SendrecvOptions,
): Message<unknown> {
  const action = "sendrecv", source = enterReceive(context, action, options), { channel } = context;
  const tag = receiveTag(context, action, options);
  const sendTag = checkIndex(action, "sendTag", options?.sendTag, channel.maxTag, Math.max(tag, 0));
  const recvTag = checkIndex(action, "recvTag", options?.recvTag, channel.maxTag, tag);
  checkDest(action, dest, context.size);
  const sendType = checkData(action, "data", data), type = checkTarget(action, target);
  const outgoing = context.locate(action, data, sendType), count = elementCount(outgoing);
  const located = target === data ? outgoing : locateTarget(context, action, target, type);

  let receiving: Task<Received> | undefined;
  if (dest !== PROC_NULL) {
    if (source === PROC_NULL || count * sendType.bytes <= NEVER_WAITS_BYTES) {
      channel.send(outgoing, sendType, count, dest, sendTag);
    } else {
      const apart = apartFrom(located, outgoing, sendType);
      const sending = channel.isend(apart, sendType, dest, sendTag, action);
      receiving = channel.irecv(located, type, source, recvTag, action);
      complete(sending);
    }
    context.countSent(count * sendType.bytes);
  }
  if (source === PROC_NULL) return toMessage(fromNobody(type), target, located);
  const received = receiving
    ? complete(receiving)
    : channel.recv(located, type, capacityOf(located), source, recvTag, action);
  return toMessage(received, target, located);
}

export function probe(
  context: Context,
  action: "probe" | "iprobe",
  options?: RecvOptions,
): Envelope | undefined {
  const source = enterReceive(context, action, options), tag = receiveTag(context, action, options);
  if (source === PROC_NULL) return { source, tag: ANY, byteLength: 0 };
  return context.channel[action](source, tag);
}
