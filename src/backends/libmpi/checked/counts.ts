// The counts of the v-collectives, which each rank may give or leave out.

import { type Call, cutOf } from "../../../calls/call.ts";
import { ALLGATHERV, ROOT } from "../../../calls/operations.ts";
import { wrongBlockError } from "../../../calls/signature.ts";
import { totalOf } from "../../../core/counts.ts";
import { lengthOf } from "../../../core/element_types.ts";
import { failTogether } from "../../../runtime/job.ts";
import type { Lane } from "./lane.ts";

export function checkBlock(
  call: Call,
  lane: Lane,
  expected: number,
  source: number,
  given: number,
) {
  if (expected === given) return;
  const [receiver, sender] = [lane.worldRank(lane.rank), lane.worldRank(source)];
  throw failTogether(wrongBlockError(call, [receiver, expected], [sender, given]));
}

/** Holds the caller's counts to the lengths of the blocks that come, or else takes those. */
export function acceptCounts(call: Call, lane: Lane, lengths: readonly number[]): void {
  const { recvCounts, output } = call;
  if (call.operation.sources === ROOT) {
    if (output === undefined) call.makeOutput(lengths[0]!);
    else checkBlock(call, lane, lengthOf(output), call.root, lengths[0]!);
  } else if (recvCounts === undefined) {
    call.makeOutput(totalOf(call.recvCounts = lengths.slice(0, lane.size)));
  } else {
    for (let i = 0; i < lane.size; i++) checkBlock(call, lane, recvCounts[i]!, i, lengths[i]!);
  }
}

function hashOf(source: number, dest: number, count: number): number {
  let hash = Math.imul(source + 1, 0x9e3779b1) ^ Math.imul(dest + 1, 0x85ebca6b);
  hash = Math.imul(hash ^ hash >>> 15 ^ count, 0x2c1b3c6d) + (count / 2 ** 32 | 0);
  hash = Math.imul(hash ^ hash >>> 13, 0x297a2d39);
  return hash ^ hash >>> 16;
}

/**
 * A hash of each block that this rank sends, less one of each that it expects. Over all ranks these
 * add up to 0 if the counts agree, which checks them without sending them.
 */
export function tallyOf(call: Call, { rank, size }: Lane): number {
  const { operation, recvCounts, output } = call;
  let tally = 0;
  if (call.input !== undefined) {
    const cut = operation === ALLGATHERV ? undefined : cutOf(call, size);
    for (let peer = 0; peer < size; peer++) {
      tally = tally + hashOf(rank, peer, cut === undefined ? call.inputLength : cut[peer]!) | 0;
    }
  }
  if (operation.sources === ROOT) {
    return output === undefined ? tally : tally - hashOf(call.root, rank, lengthOf(output)) | 0;
  }
  for (let peer = 0; recvCounts !== undefined && peer < size; peer++) {
    tally = tally - hashOf(peer, rank, recvCounts[peer]!) | 0;
  }
  return tally;
}
