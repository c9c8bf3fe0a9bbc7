// Collectives that only move data, on the device: each rank copies the blocks that are meant for it
// straight from the others' inputs, one after the other into its output.

import { elementCount } from "../../core/buffers.ts";
import { offsetsOf, totalOf } from "../../core/counts.ts";
import * as op from "../operations.ts";
import { wrongBlockError } from "../signature.ts";
import { failTogether } from "../../runtime/job.ts";
import type { Steps } from "../../runtime/steps.ts";
import { shifted } from "./device_work.ts";
import type { Meeting } from "./meeting.ts";
import type { CudaCall, Party, Place } from "./plan.ts";

/** Elements of another rank's input. */
export interface Block {
  readonly source: number;
  readonly place: Place;
  readonly count: number;
}

/** Learns from every rank where this one's block starts in its input, and its length. */
function* exchangeCuts(meeting: Meeting, sendCounts: readonly number[] | undefined) {
  const counts = sendCounts ?? new Array<number>(meeting.size).fill(0), firsts = offsetsOf(counts);
  const cuts = Float64Array.from(counts.flatMap((count, dest) => [firsts[dest]!, count]));
  return yield* meeting.alltoall(cuts);
}

/** The blocks that make up this rank's result, in order. */
export function* blocksFor(meeting: Meeting, call: CudaCall, parties: Party[]): Steps<Block[]> {
  const { rank, size } = meeting, { operation, root } = call;
  const block = (source: number, first: number, count: number) => {
    return { source, place: shifted(parties[source]!.input, first * call.type.bytes), count };
  };
  const whole = (source: number) => block(source, 0, parties[source]!.inputLength);
  const share = (source: number) => {
    const count = parties[source]!.inputLength / size;
    return block(source, rank * count, count);
  };
  const fromEach = (take: (source: number) => Block) => parties.map((_, source) => take(source));
  switch (operation) {
    case op.BCAST:
      return [whole(root)];
    case op.GATHER:
    case op.GATHERV:
      return rank === root ? fromEach(whole) : [];
    case op.ALLGATHER:
    case op.ALLGATHERV:
      return fromEach(whole);
    case op.ALLTOALL:
      return fromEach(share);
    case op.SCATTER:
      return [share(root)];
    default: {
      const cuts = yield* exchangeCuts(meeting, call.sendCounts);
      const cut = (source: number) => block(source, cuts[2 * source]!, cuts[2 * source + 1]!);
      return operation === op.SCATTERV ? [cut(root)] : fromEach(cut);
    }
  }
}

/** Checks the blocks against what the caller expects, and gives the call an output if it has none. */
export function prepareOutput(meeting: Meeting, call: CudaCall, blocks: Block[]): void {
  if (blocks.length === 0) return;
  const { operation } = call, { channel } = meeting;
  const scatters = operation.result === "target";
  if (scatters && !call.output) call.makeOutput(blocks[0]!.count);
  const expected = scatters ? [elementCount(call.output!)] : call.recvCounts;
  const wrong = expected ? blocks.findIndex(({ count }, i) => count !== expected[i]) : -1;
  if (wrong >= 0) {
    const { source, count } = blocks[wrong]!;
    throw failTogether(wrongBlockError(
      call,
      [channel.worldRank(meeting.rank), expected![wrong]!],
      [channel.worldRank(source), count],
    ));
  }
  if (!operation.givesCounts) return;
  call.recvCounts = blocks.map(({ count }) => count);
  if (!call.output) call.makeOutput(totalOf(call.recvCounts));
}
