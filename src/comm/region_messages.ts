// Messages to or from a Region: each is the ordinary call, on what stands for the Region.
// That call is passed in, since its module imports this one.

import { NEVER_WAITS_BYTES, type Received, type SendMode } from "../calls/channel.ts";
import type { ArrayType } from "../core/element_types.ts";
import type { Data } from "../memory/memory.ts";
import { type Part, type Region, selectionIn, selectionOf } from "../memory/region.ts";
import type { MpiRequest } from "../runtime/request.ts";
import type { Scattered } from "../runtime/scattered.ts";
import type { Context } from "./context.ts";
import type { RecvOptions, SendOptions, SendrecvOptions } from "./options.ts";
import { Packing } from "./packing.ts";

export function takesScattered({ hostOnly, channel }: Context): boolean {
  return hostOnly && channel.inPlace !== undefined;
}

/** What stands for a Region in a blocking message, if an earlier call has found and checked it. */
export function knownScattered(
  context: Context,
  part: unknown,
  asTarget: boolean,
): Scattered | undefined {
  return takesScattered(context) ? selectionOf(part)?.checkedScattered(asTarget) : undefined;
}

export function sendRegion<Mode extends SendMode>(
  context: Context,
  mode: Mode,
  region: Region,
  dest: number,
  options: SendOptions | undefined,
  send: (
    context: Context,
    mode: Mode,
    data: Data,
    dest: number,
    options?: SendOptions,
  ) => MpiRequest<void> | undefined,
): MpiRequest<void> | undefined {
  const packing = new Packing(context, mode, mode === "send" || mode === "ssend");
  const start = () => {
    const data = packing.source("data", selectionOf(region)!, takesScattered(context));
    return send(context, mode, data, dest, options);
  };
  return packing.run<void>(start, () => {}) as MpiRequest<void> | undefined;
}

export function receiveRegion(
  context: Context,
  blocking: boolean,
  region: Region,
  options: RecvOptions | undefined,
  receive: (context: Context, blocking: boolean, target: Data, options?: RecvOptions) => unknown,
): unknown {
  const action = blocking ? "recv" : "irecv";
  const packing = new Packing(context, action, blocking), selection = selectionOf(region)!;
  const start = () => {
    const target = packing.target("target", selection, takesScattered(context));
    return receive(context, blocking, target, options) as Received;
  };
  return packing.run(start, (received) => {
    if (!blocking && ArrayBuffer.isView(selection.base)) selection.checkBase(action, "target");
    packing.deliver(received.count);
    received.data = region;
    return received;
  });
}

/** Either side is a Region, or both are. */
export function sendrecvRegions(
  context: Context,
  data: Part,
  dest: number,
  target: Part | ArrayType,
  options: SendrecvOptions | undefined,
  sendrecv: (
    context: Context,
    data: Data,
    dest: number,
    target: Data,
    options?: SendrecvOptions,
  ) => Received,
): Received {
  const action = "sendrecv", inPlace = takesScattered(context);
  const packing = new Packing(context, action, true), filled = selectionOf(target);
  try {
    const sent = selectionIn(action, "data", data);
    // A large send is read while the receive is written.
    const overlaps = sent.footprint.bytes > NEVER_WAITS_BYTES && typeof target !== "function" &&
      sent.sharedElement(selectionIn(action, "target", target)) !== undefined;
    const incoming = filled ? packing.target("target", filled, inPlace) : target as Data;
    const outgoing = overlaps ? packing.pack([sent]) : packing.source("data", sent, inPlace);
    const received = sendrecv(context, outgoing, dest, incoming, options);
    packing.deliver(received.count);
    if (filled) received.data = target;
    return received;
  } finally {
    packing[Symbol.dispose]();
  }
}
