// How every collective begins: with frames that bear the call's signature, and its data if that is
// short. On p ranks none sends more than log2(p) + 1 of them, except in a gatherv.

import { type Call, overlapsBadly } from "../../../calls/call.ts";
import * as op from "../../../calls/operations.ts";
import { overlapOffset } from "../../../core/buffers.ts";
import { copyElements, lengthOf, type TypedArray } from "../../../core/element_types.ts";
import { totalOf } from "../../../core/counts.ts";
import { lacksCounts } from "../collectives/counts.ts";
import { MAX_COUNT } from "../datatypes.ts";
import { acceptCounts, checkBlock, tallyOf } from "./counts.ts";
import { hasUnordered } from "./extremes.ts";
import { At, CAPACITY, type Frame } from "./frame.ts";
import type { Lane } from "./lane.ts";
import { needsImages, type Remainder, remainderOf, type Seat, swapBlocks } from "./long.ts";
import { Flag, padded, type Pile, tableBytes } from "./pile.ts";
import { wire } from "./wire.ts";

const { ALL, ROOT } = op;

/** Yields each rank whose frame it needs, and returns what remains to be done, if anything does. */
export type Rounds = Generator<number, Remainder | undefined, Frame>;

/** Up to these sizes an input rides along. Without a root, a round first costs little more. */
const ROOTED_BYTES = 4096, UNROOTED_BYTES = 2048;

function pass(lane: Lane, pile: Frame, dest: number): void {
  wire.draft.frame.become(pile);
  lane.tell(dest);
}

/** Whether the result does not depend on the order of folding, or is allowed to. */
function foldsInAnyOrder({ library, lane }: Seat, { operation, reduction, type }: Call): boolean {
  if (!operation.folds || operation.sources !== ALL || lane.size === 1) return false;
  if (reduction!.family === "user") return false;
  const rounds = type.family === "float" &&
    (reduction!.name === "sum" || reduction!.name === "prod");
  return !rounds || lane.size === 2 || library.reduces(reduction!, type);
}

/** Whether this rank's input rides along. Where lengths cannot vary, all ranks say the same. */
export function isShort(seat: Seat, call: Call, folds = foldsInAnyOrder(seat, call)): boolean {
  const { operation } = call, { size } = seat.lane, bytes = call.inputLength * call.type.bytes;
  if (bytes > (operation.rooted ? ROOTED_BYTES : UNROOTED_BYTES)) return false;
  const records = folds || operation.sources === ROOT || operation.varies ? 1 : size;
  return records * (tableBytes(call, size) + padded(bytes)) <= CAPACITY;
}

/** Empties the pile, and notes in it what the others must know should the call be long. */
function declare(seat: Seat, call: Call, pile: Pile, isLong: boolean): void {
  const { operation, input, output, type } = call;
  let flags = isLong ? Flag.Long : 0;
  if (operation.varies) {
    if (lacksCounts(call)) flags |= Flag.LacksCounts;
    if (call.inputLength * seat.lane.size > MAX_COUNT) flags |= Flag.Bulky;
    if (Math.max(call.inputLength, output ? lengthOf(output) : 0) > MAX_COUNT) flags |= Flag.Huge;
  } else if (isLong) {
    const overlaps = input && output && overlapOffset(input, output, type) !== undefined;
    if (!overlaps || overlapsBadly(call, seat.lane.rank)) flags |= Flag.NotInPlace;
    if (needsImages(seat, call) && hasUnordered(input!, type)) flags |= Flag.Unordered;
  }
  pile.clear(flags, operation.varies ? tallyOf(call, seat.lane) : 0);
}

export function roundsFor(seat: Seat, call: Call, pile: Pile): Rounds {
  const { operation } = call, { lane } = seat;
  if (operation === op.GATHERV) return gatherBlocks(seat, call);
  const rides = isShort(seat, call, pile.folds = foldsInAnyOrder(seat, call));
  const fromRoot = operation.sources === ROOT && (rides || operation.varies);
  if (fromRoot) pile.clear(rides ? 0 : Flag.Long, 0);
  else declare(seat, call, pile, !rides);
  if (rides && !(fromRoot && lane.rank !== call.root)) {
    pile.write(call, tableBytes(call, lane.size));
  }
  if (fromRoot) return downTree(seat, call, pile);
  if (rides && operation.sources !== ALL) return upRanks(lane, call, pile);
  return operation.toRoot && rides ? upTree(lane, call, pile) : amongAll(seat, call, pile);
}

/** Recursive doubling. Beyond a power of two, the first ranks pair up, and one speaks for both. */
function* amongAll(seat: Seat, call: Call, pile: Pile): Rounds {
  const { lane } = seat, { rank, size } = lane;
  const seats = 1 << 31 - Math.clz32(size), pairs = size - seats, isPaired = rank < 2 * pairs;
  if (isPaired && rank % 2 === 0) {
    pass(lane, pile, rank + 1);
    pile.become(yield rank + 1);
  } else {
    if (isPaired) pile.merge(call, yield rank - 1, true);
    const place = isPaired ? rank >> 1 : rank - pairs;
    for (let bit = 1; bit < seats; bit <<= 1) {
      const other = place ^ bit, peer = other < pairs ? 2 * other + 1 : other + pairs;
      pass(lane, pile, peer);
      pile.merge(call, yield peer, other < place);
    }
    if (isPaired) pass(lane, pile, rank - 1);
  }
  if (pile.isLong) return remainderOf(seat, call, pile.ints[At.Flags]!, pile.ints[At.Tally]!);
  if (call.operation.carriesData) pile.read(call, lane);
}

/** For the scans: each step doubles how many of the ranks before it a rank has heard from. */
function* upRanks(lane: Lane, call: Call, pile: Pile): Rounds {
  const { rank, size } = lane;
  for (let distance = 1; distance < size; distance <<= 1) {
    if (rank + distance < size) pass(lane, pile, rank + distance);
    if (rank >= distance) pile.merge(call, yield rank - distance, true);
  }
  return void pile.read(call, lane);
}

/** A binomial tree towards the root. No rank waits for one nearer to it. */
function* upTree(lane: Lane, call: Call, pile: Pile): Rounds {
  const { rank, size } = lane, place = (rank - call.root + size) % size;
  for (let bit = 1; bit < size; bit <<= 1) {
    if (place & bit) return void pass(lane, pile, (rank - bit + size) % size);
    if (place + bit < size) pile.merge(call, yield (rank + bit) % size, false);
  }
  pile.read(call, lane);
}

/** The same tree from the root, which alone may know whether a scatter is long. */
function* downTree(seat: Seat, call: Call, pile: Pile): Rounds {
  const { lane } = seat, { rank, size } = lane, place = (rank - call.root + size) % size;
  const span = place === 0 ? 1 << 32 - Math.clz32(size - 1) : place & -place;
  if (place !== 0) pile.become(yield (rank - span + size) % size);
  for (let bit = span >> 1; bit > 0; bit >>= 1) {
    if (place + bit < size) pass(lane, pile, (rank + bit) % size);
  }
  if (!pile.isLong) {
    return place === 0 && call.operation === op.BCAST ? undefined : void pile.read(call, lane);
  }
  lane.endRound();
  lane.beginRound(call);
  declare(seat, call, pile, true);
  return yield* amongAll(seat, call, pile);
}

/**
 * Each rank speaks to the root, as in libmpi's own gatherv. It cannot know whether the others'
 * blocks are long, so a long one goes as a message.
 */
function* gatherBlocks(seat: Seat, call: Call): Rounds {
  const { lane } = seat, { rank, size } = lane, { root, type, inputLength, recvCounts } = call;
  const input = call.input!, rides = (count: number) => count * type.bytes <= ROOTED_BYTES;
  if (rank !== root) {
    const { frame } = wire.draft, isLong = !rides(inputLength);
    // A count that an int cannot hold takes both fields.
    frame.ints[At.Tally] = inputLength % 2 ** 31;
    frame.ints[At.Flags] = inputLength / 2 ** 31;
    frame.ints[At.Bytes] = isLong ? 0 : inputLength << type.shift;
    if (!isLong && inputLength > 0) frame.put(0, input, type);
    lane.tell(root);
    return isLong ? () => call.follow(swapBlocks(seat, call, [[root, input]], [])) : undefined;
  }
  // The root's own block goes first, so that it may have been anywhere in the output.
  const placeOwn = () => {
    if (inputLength > 0) copyElements(call.output!, input, totalOf(call.recvCounts!, rank));
  };
  if (recvCounts !== undefined) placeOwn();
  const lengths: number[] = [], early: TypedArray[] = [];
  for (let peer = 0, start = 0; peer < size; start += lengths[peer++]!) {
    const frame = peer === rank ? undefined : yield peer;
    const count = frame ? frame.ints[At.Tally]! + frame.ints[At.Flags]! * 2 ** 31 : inputLength;
    lengths.push(count);
    if (recvCounts !== undefined) checkBlock(call, lane, recvCounts[peer]!, peer, count);
    if (!frame || !rides(count)) continue;
    if (recvCounts !== undefined) frame.get(0, type, count, call.output!, start);
    else early[peer] = frame.part(0, type, count).slice();
  }
  if (recvCounts === undefined) {
    acceptCounts(call, lane, lengths);
    placeOwn();
  }
  const long: [number, TypedArray][] = [];
  for (let peer = 0, start = 0; peer < size; start += lengths[peer++]!) {
    if (peer < early.length && early[peer]) copyElements(call.output!, early[peer]!, start);
    if (peer === rank || rides(lengths[peer]!)) continue;
    long.push([peer, call.output!.subarray(start, start + lengths[peer]!)]);
  }
  return long.length > 0 ? () => call.follow(swapBlocks(seat, call, [], long)) : undefined;
}
