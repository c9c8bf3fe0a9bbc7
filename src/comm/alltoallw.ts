// `alltoallw`, among all ranks or among a graph's neighbours.

import { addressOf } from "../../ffi/libc.ts";
import { Call } from "../calls/call.ts";
import { ALLTOALLV, ALLTOALLW, BARRIER } from "../calls/operations.ts";
import { Scratch } from "../calls/scratch.ts";
import { NONE, packWord } from "../calls/signature.ts";
import { type Located, onHost } from "../core/buffers.ts";
import { totalOf } from "../core/counts.ts";
import { bytesOf, UINT8 } from "../core/element_types.ts";
import type { Selection } from "../memory/selection.ts";
import { createRequest } from "../runtime/request.ts";
import { Scattered } from "../runtime/scattered.ts";
import type { Task } from "../runtime/task.ts";
import { complete } from "../runtime/wait.ts";
import type { Context } from "./context.ts";
import { areIntact, Exchange, legFrom, legInto } from "./exchange.ts";
import { Packing } from "./packing.ts";
import { checkPartLists, NO_BYTES, type PartLists, type Parts } from "./part_lists.ts";

export function alltoallw(
  context: Context,
  blocking: boolean,
  sends: Parts,
  targets: Parts,
): unknown {
  const action = blocking ? ALLTOALLW.name : ALLTOALLW.twin, { size } = context;
  context.enter(action);
  const lists = checkPartLists(action, [sends, size, "ranks"], [targets, size, "ranks"]);
  if (!context.channel.inPlace) return asBytes(context, action, blocking, lists);
  // Messages carry no signature, so the ranks also meet, which shows whether they are in one call.
  return exchangeParts(context, action, blocking, lists, undefined, undefined, () => {
    const call = new Call(BARRIER, false, UINT8, NONE);
    call.word = packWord(ALLTOALLW, blocking, UINT8, NONE, NONE);
    context.collectives.start(call);
    return call;
  });
}

/** One message for each part. Without a list of peers, part i belongs to rank i. */
export function exchangeParts(
  context: Context,
  action: string,
  blocking: boolean,
  lists: PartLists,
  dests: readonly number[] | undefined,
  sources: readonly number[] | undefined,
  meet?: () => Task,
): unknown {
  const { sends, targets, copied, kept } = lists;
  if (blocking && kept?.context === context && areIntact(kept)) {
    return void new Exchange(context, action, kept).run(true, meet?.());
  }
  const packing = new Packing(context, action, blocking);
  const start = () => {
    const incoming = targets.map((part, i) => {
      const peer = sources?.[i] ?? i;
      return part ? legInto(context, packing, `targets[${i}]`, peer, part) : { peer, ...NO_BYTES };
    });
    const outgoing = sends.map((part, i) => {
      const peer = dests?.[i] ?? i;
      return part
        ? legFrom(context, packing, `sends[${i}]`, peer, part, copied.has(i))
        : { peer, ...NO_BYTES };
    });
    const legs = { sends: outgoing, targets: incoming, context };
    if (packing.isReusable) lists.kept = legs;
    return new Exchange(context, action, legs).run(blocking, meet?.());
  };
  return packing.run(start, () => packing.deliver());
}

/** Where the channel has no messages to spare: an `alltoallv` of the parts' bytes, end to end. */
function asBytes(
  context: Context,
  action: string,
  blocking: boolean,
  { sends, targets }: PartLists,
): unknown {
  const packing = new Packing(context, action, blocking), scratch = packing.hold(new Scratch());
  const call = new Call(ALLTOALLV, blocking, UINT8, NONE);
  const sizesOf = (parts: readonly (Selection | undefined)[]) =>
    parts.map((part) => part?.footprint.bytes ?? 0);
  const sendCounts = call.sendCounts = sizesOf(sends),
    recvCounts = call.recvCounts = sizesOf(targets);
  let landings: (Located | undefined)[];
  const start = () => {
    landings = targets.map((part, i) =>
      part && packing.open(packing.target(`targets[${i}]`, part, true), part.type)
    );
    const origins = sends.map((part, i) =>
      part && packing.open(packing.source(`sends[${i}]`, part, true), part.type)
    );
    const { rank } = context, [sent, expected] = [sendCounts[rank], recvCounts[rank]];
    if (sent !== expected) {
      throw new RangeError(
        `Cannot ${action}: sends[${rank}] has ${sent} bytes, but targets[${rank}], which receives it, has ${expected}; make them equal`,
      );
    }
    call.input = scratch.array(UINT8, call.inputLength = totalOf(sendCounts));
    call.output = scratch.array(UINT8, totalOf(recvCounts));
    copyParts(origins, sendCounts, call.input as Uint8Array, true);
    call.word = packWord(ALLTOALLW, blocking, UINT8, NONE, NONE);
    call.isOwn = true;
    context.collectives.start(call);
    return blocking ? complete(call) : createRequest(call, undefined, context);
  };
  return packing.run(start, () => {
    copyParts(landings, recvCounts, call.output as Uint8Array, false);
    packing.deliver();
  });
}

function copyParts(
  parts: readonly (Located | undefined)[],
  sizes: readonly number[],
  all: Uint8Array,
  packs: boolean,
): void {
  for (let i = 0, at = 0; i < parts.length; at += sizes[i++]!) {
    const part = parts[i]!, bytes = all.subarray(at, at + sizes[i]!);
    if (bytes.length === 0) continue;
    if (onHost(part)) packs ? bytes.set(bytesOf(part)) : bytesOf(part).set(bytes);
    else if (part instanceof Scattered) part[packs ? "copyTo" : "copyFrom"](bytes, 0);
    else {
      if (packs) part.read(0, addressOf(bytes), bytes.length);
      else part.write(0, addressOf(bytes), bytes.length, false);
      part.finish();
    }
  }
}
