// The five reductions, over messages. The result must be the left fold in rank order, so partial
// results are never combined in a tree: the elements are divided instead, and each is folded whole
// by one rank. Costs are for p ranks with n bytes each.

import { evenCounts, offsetsOf } from "../../core/counts.ts";
import { copyElements, type TypedArray } from "../../core/element_types.ts";
import { fillIdentity } from "../../core/reductions.ts";
import { EXSCAN, SCAN } from "../operations.ts";
import type { Steps } from "../../runtime/steps.ts";
import { setup } from "../../runtime/rank_state.ts";
import type { Task } from "../../runtime/task.ts";
import { type Call, resultRange, sourcesEnd } from "../call.ts";
import { foldInto } from "../../runtime/folds.ts";
import { allgatherEqual } from "./movement.ts";
import type { Peers } from "./peers.ts";

const { gathered_bytes, segment_bytes } = setup.tuning;
/** A smaller slice is not worth an owner's p messages. */
const SLICE_BYTES = Math.min(4096, segment_bytes);
/** Operands and results between two ranks cross in time, so each has a lane. */
const RESULTS = 1;

export function reduce(peers: Peers, call: Call): Steps {
  const bytes = call.length * call.type.bytes;
  return peers.size * bytes <= gathered_bytes ? foldGathered(peers, call) : foldSlices(peers, call);
}

/** Every rank gathers all operands and folds what it needs: log2(p) steps, p * n bytes. */
function* foldGathered(peers: Peers, call: Call): Steps {
  const { type, length, output } = call;
  const table = yield* allgatherEqual(peers, type, call.input!), reduction = call.reduction!;
  if (!output) return;
  const operands = sourcesEnd(call, peers.rank, peers.size);
  if (operands === 0) return fillIdentity(output, reduction, type);
  const row = (rank: number) => table.subarray(rank * length, (rank + 1) * length), total = row(0);
  foldInto(reduction, type, total, undefined);
  for (let rank = 1; rank < operands; rank++) foldInto(reduction, type, total, row(rank));
  copyElements(output, total.subarray(...resultRange(call, peers.rank)));
}

/**
 * Each owner folds one slice, a segment per round, and sends the result to whoever needs it: two
 * steps a round, 2n bytes per rank, and two segments of scratch.
 */
function* foldSlices(peers: Peers, call: Call): Steps {
  const { rank, size } = peers, { type, length } = call, { width } = call.reduction!;
  const owners = Math.min(size, Math.ceil(length * type.bytes / Math.max(1, SLICE_BYTES)));
  const slices = offsetsOf(evenCounts(length / width, owners)).map((units) => units * width);
  const step = Math.min(slices[1]!, width * Math.ceil((segment_bytes || 1) / type.bytes / width));
  const scratch = rank < owners ? peers.array(type, 2 * step) : undefined;
  const [first, last] = resultRange(call, rank), gets = sourcesEnd(call, rank, size) > 0;

  for (let done = 0; done < slices[1]!; done += step) {
    const segmentOf = (owner: number) => {
      const begin = Math.min(slices[owner]! + done, slices[owner + 1]!);
      return [begin, Math.min(begin + step, slices[owner + 1]!)] as const;
    };
    const tasks: Task[] = [];
    for (let distance = 1; distance < size; distance++) {
      const owner = peers.after(distance);
      if (owner >= owners) continue;
      const [begin, end] = segmentOf(owner);
      if (begin < end) tasks.push(peers.send(call.input!.subarray(begin, end), owner));
      // In place this is the segment just sent, which the owner has read before it answers.
      const from = Math.max(begin, first) - first, to = Math.min(end, last) - first;
      if (gets && from < to) {
        tasks.push(peers.recv(call.output!.subarray(from, to), owner, RESULTS));
      }
    }
    if (scratch) yield* foldSegment(peers, call, scratch, ...segmentOf(rank));
    yield* tasks;
  }
  if (!gets) fillIdentity(call.output!, call.reduction!, type);
}

function* foldSegment(
  peers: Peers,
  call: Call,
  scratch: TypedArray,
  begin: number,
  end: number,
): Steps {
  if (begin === end) return;
  const { type, operation } = call, count = end - begin;
  const total = scratch.subarray(0, count), next = scratch.subarray(count, 2 * count);
  const deliver = (dest: number): Task[] => {
    const [first, last] = resultRange(call, dest), from = Math.max(begin, first);
    if (from >= Math.min(end, last)) return [];
    const part = total.subarray(from - begin, Math.min(end, last) - begin);
    if (dest !== peers.rank) return [peers.send(part, dest, RESULTS)];
    copyElements(call.output!, part, from - first);
    return [];
  };
  for (let source = 0; source < peers.size; source++) {
    const operand = source === 0 ? total : next;
    if (source === peers.rank) copyElements(operand, call.input!.subarray(begin, end));
    else yield peers.recv(operand, source);
    if (operation === EXSCAN && source > 0) yield* deliver(source);
    foldInto(call.reduction!, type, total, source === 0 ? undefined : next);
    if (operation === SCAN) yield* deliver(source);
  }
  if (operation === SCAN || operation === EXSCAN) return;
  yield* Array.from({ length: peers.size }, (_, i) => deliver(peers.after(i + 1))).flat();
}
