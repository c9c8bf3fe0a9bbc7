// What a rank has gathered so far in a round: the fold of some ranks' inputs, or those inputs end to
// end. Each is then a record of its counts, if they vary, and its elements.

import { type Call, sourcesEnd } from "../../../calls/call.ts";
import { BY_COUNTS, EVENLY, ROOT } from "../../../calls/operations.ts";
import { totalOf } from "../../../core/counts.ts";
import { copyElements, copyOf } from "../../../core/element_types.ts";
import { fillIdentity } from "../../../core/reductions.ts";
import * as folds from "../../../runtime/folds.ts";
import { heap } from "../../../runtime/heap.ts";
import * as layout from "../../../runtime/layout.ts";
import { acceptCounts } from "./counts.ts";
import * as frames from "./frame.ts";
import { At, Frame } from "./frame.ts";
import type { Lane } from "./lane.ts";

const { CAPACITY, HEADER_BYTES: PAYLOAD, move } = frames;
const { foldAlone, SCRATCH, scratchFoldFor } = folds;
const HEAP: frames.Words = { ints: heap.words, address: heap.address };
const LEFT = SCRATCH, RIGHT = LEFT + layout.SCRATCH_HALF;
const FIRST_INT = PAYLOAD / 4;

/** What any one rank can make known to all. */
export const enum Flag {
  /** The data does not ride along, and is left to libmpi. */
  Long = 1,
  NotInPlace = 2,
  LacksCounts = 4,
  /** It has more elements than libmpi's counts can hold. */
  Huge = 8,
  /** It has a NaN or a negative zero. */
  Unordered = 16,
  /** It sends so much that, if all did, one of them might receive that many. */
  Bulky = 32,
}

export const padded = (bytes: number): number => bytes + 7 & ~7;

/** The size of a record's counts. */
export function tableBytes({ operation }: Call, size: number): number {
  return !operation.varies ? 0 : operation.cut === BY_COUNTS ? padded(4 * size) : 8;
}

/** Where each rank's block for this one is in the pile, and its length. */
const starts: number[] = [], lengths: number[] = [];

export class Pile extends Frame {
  /** Whether inputs are folded as they meet. */
  folds = false;

  clear(flags: number, tally: number): void {
    const { ints } = this;
    ints[At.Bytes] = 0;
    ints[At.Flags] = flags;
    ints[At.Tally] = tally;
  }

  get isLong(): boolean {
    return (this.ints[At.Flags]! & Flag.Long) !== 0;
  }

  /** Makes this rank's input the only record. */
  write(call: Call, table: number): void {
    const { ints } = this, { sendCounts, inputLength, type } = call;
    if (table > 0) {
      if (call.operation.cut !== BY_COUNTS) ints[FIRST_INT] = inputLength;
      else for (let i = 0; i < sendCounts!.length; i++) ints[FIRST_INT + i] = sendCounts![i]!;
    }
    if (inputLength > 0) this.put(table, call.input!, type);
    ints[At.Bytes] = table + padded(inputLength << type.shift);
  }

  /** Adds what other ranks have gathered. They are the lower ones if `isBefore`. */
  merge(call: Call, other: Frame, isBefore: boolean): void {
    const { ints } = this, ours = ints[At.Bytes]!, theirs = other.ints[At.Bytes]!;
    ints[At.Flags]! |= other.ints[At.Flags]! | (ours + theirs > CAPACITY ? Flag.Long : 0);
    ints[At.Tally]! += other.ints[At.Tally]!;
    if (this.isLong) ints[At.Bytes] = 0;
    else if (theirs === 0) return;
    else if (this.folds) {
      move(HEAP, isBefore ? RIGHT : LEFT, this, PAYLOAD, ours);
      move(HEAP, isBefore ? LEFT : RIGHT, other, PAYLOAD, ours);
      scratchFoldFor(call.reduction!, call.type)(SCRATCH, ours);
      move(this, PAYLOAD, HEAP, LEFT, ours);
    } else {
      if (isBefore) move(this, PAYLOAD + theirs, this, PAYLOAD, ours);
      move(this, isBefore ? PAYLOAD : PAYLOAD + ours, other, PAYLOAD, theirs);
      ints[At.Bytes] = ours + theirs;
    }
  }

  /** Writes the call's result. The records are in ring order, from the root's or else rank 0's. */
  read(call: Call, lane: Lane): void {
    const first = call.operation.rooted ? call.root : 0;
    if (call.operation.folds) this.#readFold(call, lane, first);
    else this.#readBlocks(call, lane, first);
  }

  #readFold(call: Call, { rank, size }: Lane, first: number): void {
    const { type, inputLength, sendCounts: cut } = call, reduction = call.reduction!;
    const start = cut === undefined ? 0 : totalOf(cut, rank), output = call.output!;
    const count = cut === undefined ? inputLength : cut[rank]!;
    if (this.folds) return this.get(start << type.shift, type, count, output, 0);
    const end = sourcesEnd(call, rank, size), bytes = padded(inputLength << type.shift);
    if (end === 0) return fillIdentity(output, reduction, type);
    if (count === 0) return;
    const rowOf = (peer: number) => (peer - first + size) % size * bytes;
    if (reduction.combine !== undefined) {
      const row = (peer: number) => copyOf(this.part(rowOf(peer), type, inputLength), type);
      const total = row(0);
      for (let peer = 1; peer < end; peer++) reduction.combine(total, row(peer));
      return copyElements(output, total.subarray(start, start + count));
    }
    move(HEAP, LEFT, this, PAYLOAD + rowOf(0), bytes);
    if (end === 1) foldAlone(reduction, type, SCRATCH, bytes);
    for (let peer = 1; peer < end; peer++) {
      move(HEAP, RIGHT, this, PAYLOAD + rowOf(peer), bytes);
      scratchFoldFor(reduction, type)(SCRATCH, bytes);
    }
    move(this, PAYLOAD, HEAP, LEFT, bytes);
    this.get(start << type.shift, type, count, output, 0);
  }

  #readBlocks(call: Call, lane: Lane, first: number): void {
    const { ints } = this, { operation, type } = call, { rank, size } = lane;
    const table = tableBytes(call, size), sources = operation.sources === ROOT ? 1 : size;
    for (let i = 0, offset = 0; i < sources; i++) {
      const counts = FIRST_INT + (offset >> 2), index = sources === 1 ? 0 : (first + i) % size;
      let total = table === 0 ? call.inputLength : ints[counts]!, start = 0, count = total;
      if (operation.cut === EVENLY) start = rank * (count = total / size | 0);
      else if (operation.cut === BY_COUNTS) {
        count = ints[counts + rank]!;
        for (let peer = total = 0; peer < size; peer++) {
          if (peer === rank) start = total;
          total += ints[counts + peer]!;
        }
      }
      starts[index] = offset + table + (start << type.shift);
      lengths[index] = count;
      offset += table + padded(total << type.shift);
    }
    if (operation.varies) acceptCounts(call, lane, lengths);
    for (let i = 0, filled = 0; i < sources; filled += lengths[i++]!) {
      this.get(starts[i]!, type, lengths[i]!, call.output!, filled);
    }
  }
}
