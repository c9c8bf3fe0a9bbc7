// The rest of a long collective, once all ranks are known to have made the same call. Nothing can
// then keep one from joining in, so libmpi's blocking calls are safe.

import { blockOf } from "../../../calls/basic/peers.ts";
import { Call, callOn, cutOf } from "../../../calls/call.ts";
import type { Channel } from "../../../calls/channel.ts";
import * as op from "../../../calls/operations.ts";
import { Scratch } from "../../../calls/scratch.ts";
import { offsetsOf, totalOf } from "../../../core/counts.ts";
import { FLOAT64, INT32, INT64, type TypedArray } from "../../../core/element_types.ts";
import { fillIdentity } from "../../../core/reductions.ts";
import type { Steps } from "../../../runtime/steps.ts";
import { isExtreme, type MpiCollectives } from "../collectives/component.ts";
import { MAX_COUNT } from "../datatypes.ts";
import { acceptCounts } from "./counts.ts";
import { flip, writeImages } from "./extremes.ts";
import type { Lane } from "./lane.ts";
import { Flag } from "./pile.ts";

/** A rank's place in a communicator, as its algorithms need it. */
export interface Seat {
  readonly lane: Lane;
  readonly channel: Channel;
  readonly library: MpiCollectives;
  /** Lets the next call begin. The present one must start no collective of libmpi afterwards. */
  release(): void;
}

type Blocks = readonly (readonly [peer: number, block: TypedArray])[];

/** Sends and receives blocks as messages, under a tag that the basic collectives do not use. */
export function* swapBlocks(seat: Seat, call: Call, sends: Blocks, receives: Blocks): Steps {
  const { channel, lane } = seat, tag = -2 - (lane.round & 0x3fffffff);
  const tasks = [
    ...receives.map(([peer, block]) => channel.recvPart(call, block, peer, tag)),
    ...sends.map(([peer, block]) => channel.sendPart(call, block, peer, tag)),
  ];
  seat.release();
  yield* tasks;
}

/** Whether it is a `min` or `max` of floats that libmpi would be given. */
export function needsImages({ library }: Seat, { operation, reduction, type }: Call): boolean {
  return operation.folds && type.family === "float" && isExtreme(reduction!) &&
    library.reduces(reduction!, type);
}

/** Runs one of libmpi's collectives on counts, as a step of `call`. */
function* onCounts(
  seat: Seat,
  call: Call,
  operation: op.Operation,
  input: readonly number[] | undefined,
  results: number,
): Steps<number[]> {
  const round = new Call(operation, call.blocking, FLOAT64, call.root);
  const output = round.output = new Float64Array(results);
  round.input = input && Float64Array.from(input);
  round.length = round.inputLength = input?.length ?? 0;
  round.word = call.word;
  seat.library.start(round);
  yield round;
  return Array.from(output);
}

function* learnCounts(seat: Seat, call: Call): Steps {
  const { size } = seat.lane, { operation, input } = call;
  const lengths = operation === op.ALLGATHERV
    ? onCounts(seat, call, op.ALLGATHER, [call.inputLength], size)
    : operation === op.ALLTOALLV
    ? onCounts(seat, call, op.ALLTOALL, call.sendCounts, size)
    : onCounts(seat, call, op.SCATTER, input && cutOf(call, size), 1);
  acceptCounts(call, seat.lane, yield* lengths);
}

const blocksOf = (array: TypedArray, counts: readonly number[]): Blocks => {
  const offsets = offsetsOf(counts);
  return counts.map((_, peer) => [peer, blockOf(array, offsets, peer)]);
};

/** Whether any rank receives more than libmpi's counts can hold, now that each knows its own. */
function* anyReceivesHuge(seat: Seat, call: Call): Steps<boolean> {
  const own = totalOf(call.recvCounts!);
  const all = yield* onCounts(seat, call, op.ALLGATHER, [own], seat.lane.size);
  return all.some((total) => total > MAX_COUNT);
}

/** Carries out the rest of a call, and ends it. */
export type Remainder = () => void;

export function remainderOf(seat: Seat, call: Call, flags: number, tally: number): Remainder {
  const needsSteps = tally !== 0 || (flags & (Flag.LacksCounts | Flag.Huge | Flag.Unordered)) !== 0;
  if (needsSteps) return () => call.follow(inSteps(seat, call, flags, tally));
  return () => {
    seat.library.start(call, (flags & Flag.NotInPlace) === 0);
    seat.release();
  };
}

function* inSteps(seat: Seat, call: Call, flags: number, tally: number): Steps {
  const { operation, root } = call, { rank } = seat.lane;
  if (flags & Flag.LacksCounts || tally !== 0) yield* learnCounts(seat, call);
  if (operation.cut === op.BY_COUNTS && !operation.folds) {
    const mayBeHuge = operation === op.ALLTOALLV && flags & Flag.LacksCounts && flags & Flag.Bulky;
    if (flags & Flag.Huge || (mayBeHuge && (yield* anyReceivesHuge(seat, call)))) {
      using scratch = new Scratch();
      scratch.protectInput(call, rank);
      const { input, output, sendCounts, recvCounts } = call;
      const receives: Blocks = recvCounts ? blocksOf(output!, recvCounts) : [[root, output!]];
      return yield* swapBlocks(seat, call, input ? blocksOf(input, sendCounts!) : [], receives);
    }
  }
  if (flags & Flag.Unordered) return yield* onImages(seat, call);
  const inner = callOn(call, call.input, call.output);
  seat.library.start(inner);
  seat.release();
  yield inner;
}

function* onImages(seat: Seat, call: Call): Steps {
  const { type, output, reduction } = call, integers = type.bytes === 8 ? INT64 : INT32;
  using scratch = new Scratch();
  const images = scratch.array(integers, call.inputLength);
  writeImages(call.input!, images, type, reduction!.name === "max");
  const results = output && new integers.array(output.buffer, output.byteOffset, output.length);
  const inner = Object.assign(callOn(call, images, results), { type: integers });
  seat.library.start(inner);
  seat.release();
  yield inner;
  if (!output) return;
  if (call.operation === op.EXSCAN && seat.lane.rank === 0) fillIdentity(output, reduction!, type);
  else flip(output, output, type);
}
