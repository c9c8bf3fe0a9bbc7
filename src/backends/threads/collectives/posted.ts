// Reading what the ranks have posted in a round. `first` is always rank 0's slot.
//
// A payload is a rank's whole input. If that is cut by counts, it follows a table of where each
// rank's block ends. A long input stays where it is, and its address and length stand in for it.

import type { Call } from "../../../calls/call.ts";
import * as op from "../../../calls/operations.ts";
import { wrongBlockError } from "../../../calls/signature.ts";
import { elementCount } from "../../../core/buffers.ts";
import { lengthOf } from "../../../core/element_types.ts";
import { heap } from "../../../runtime/heap.ts";
import * as heapCopy from "../../../runtime/heap_copy.ts";
import { failTogether } from "../../../runtime/job.ts";
import * as layout from "../../../runtime/layout.ts";
import * as slots from "../slots.ts";
import type { Seat } from "./seat.ts";

const { words, doubles } = heap;
const { BY_COUNTS, EVENLY } = op;
const { copyOut } = heapCopy;
const { LANE_BYTES, MAX_RANKS } = layout;
const { COUNT, PAYLOAD } = slots;

export function payloadOf(first: number, rank: number): number {
  return words[first + rank * LANE_BYTES + PAYLOAD >> 2]!;
}

export function writeTable(payload: number, counts: readonly number[]): void {
  for (let rank = 0, end = 0; rank < counts.length; rank++) {
    doubles[(payload >> 3) + rank] = end += counts[rank]!;
  }
}

/** For each source, where in its input this rank's block starts, and its length. See `survey`. */
export const blocks = { starts: new Float64Array(MAX_RANKS), lengths: new Float64Array(MAX_RANKS) };
const { starts, lengths } = blocks;

/**
 * Finds this rank's blocks, checks them against what it was told, and gives the call an output if
 * it has none. Says whether they are all in the payloads. `table` is the size of one in bytes.
 */
export function survey(
  seat: Seat,
  call: Call,
  first: number,
  begin: number,
  end: number,
  table: number,
): boolean {
  const { rank, size } = seat, { operation, recvCounts: expected } = call;
  const counts = operation.givesCounts && expected === undefined ? new Array(size) : undefined;
  let total = 0, allPosted = true;
  for (let peer = begin; peer < end; peer++) {
    const slot = first + peer * LANE_BYTES, payload = words[slot + PAYLOAD >> 2]!;
    let start = 0, length = words[slot + COUNT >> 2]!;
    if (length < 0) {
      allPosted = false;
      length = doubles[(payload + table >> 3) + 1]!;
    }
    if (operation.cut === EVENLY) start = rank * (length /= size);
    else if (operation.cut === BY_COUNTS) {
      if (rank > 0) start = doubles[(payload >> 3) + rank - 1]!;
      length = doubles[(payload >> 3) + rank]! - start;
    }
    starts[peer] = start;
    total += lengths[peer] = length;
    // As an integer, or the user's code would get an array of doubles to index with.
    if (counts !== undefined) counts[peer] = length < 2 ** 30 ? length | 0 : length;
    else if (expected !== undefined && expected[peer] !== length) {
      refuseBlock(seat, call, peer, expected[peer]!);
    }
  }
  if (counts !== undefined) call.recvCounts = counts;
  if (call.output === undefined) call.makeOutput(total);
  else if (operation.result === "target" && elementCount(call.output) !== total) {
    refuseBlock(seat, call, begin, elementCount(call.output));
  }
  return allPosted;
}

function refuseBlock({ channel, rank }: Seat, call: Call, peer: number, expected: number): never {
  const [receiver, sender] = [channel.worldRank(rank), channel.worldRank(peer)];
  throw failTogether(wrongBlockError(call, [receiver, expected], [sender, lengths[peer]!]));
}

/** Folds the payloads of the ranks before `end` by a user's operation. The result starts at element `start`. */
export function combinePosts(call: Call, first: number, end: number, start: number): void {
  const { type, length } = call, output = call.output!;
  if (length === 0) return;
  const total = new type.array(length), next = end > 1 ? new type.array(length) : total;
  copyOut(total, type, 0, payloadOf(first, 0), length);
  for (let peer = 1; peer < end; peer++) {
    copyOut(next, type, 0, payloadOf(first, peer), length);
    call.reduction!.combine!(total, next);
  }
  (output as Uint8Array).set(total.subarray(start, start + lengthOf(output)) as Uint8Array);
}
