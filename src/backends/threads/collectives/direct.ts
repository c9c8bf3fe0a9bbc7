// Long collectives in which every rank does a share of the work, in all ranks' buffers. Each is two
// meetings and no intermediate copy. Costs are for p ranks and n bytes.

import { type Call, resultRange } from "../../../calls/call.ts";
import * as op from "../../../calls/operations.ts";
import { fillIdentity } from "../../../core/reductions.ts";
import * as folds from "../../../runtime/folds.ts";
import { heap } from "../../../runtime/heap.ts";
import { heapView } from "../../../runtime/heap_copy.ts";
import * as job from "../../../runtime/job.ts";
import { SCRATCH_HALF } from "../../../runtime/layout.ts";
import { setup } from "../../../runtime/rank_state.ts";
import { rounds } from "../board.ts";
import * as mapping from "../mapping.ts";
import { BY_ADDRESS, FINISHED, POSTED } from "../slots.ts";
import { payloadOf } from "./posted.ts";
import type { Polled, Seat } from "./seat.ts";

const { address: HEAP, doubles } = heap;
const { beginCopy, endCopy, throwIfStopped } = job;
const { advertise, copyMapped, mapAdvertised, retract, unmapAll } = mapping;
const { foldAlone, PIECE_BYTES, SCRATCH, scratchFoldFor } = folds;
const { claim, collect, mark, post } = rounds;
const { ALLGATHER, ALLREDUCE, BCAST, EXSCAN, GATHER, REDUCE, REDUCE_SCATTER, SCAN } = op;
/** Blocks this long overflow the cache, and pushing them took 20% less time than pulling. */
const PUSH_BYTES = 262144;
const PUSHED_PIECE_BYTES = 65536;

/** Each rank's input address and then its output address, in rank order. */
const addresses = new Float64Array(2 * setup.threads);

/** The size of one rank's input. */
const bytesOf = (call: Call) => call.inputLength * call.type.bytes;

/** Whether sharing the work beats each rank's reading its own blocks. */
export function hasShares(call: Call): boolean {
  const { operation } = call;
  return operation.folds || operation === BCAST || operation === GATHER ||
    (operation === ALLGATHER && bytesOf(call) >= PUSH_BYTES);
}

export function* inShares(seat: Seat, call: Call): Polled {
  const { rank, size, lane } = seat;
  let payload, first;
  while ((payload = claim(lane, 16, seat.glances)) === 0) yield;
  const input = doubles[payload >> 3] = advertise(call.input!);
  const output = doubles[(payload >> 3) + 1] = call.output ? advertise(call.output) : 0;
  post(lane, BY_ADDRESS, call.word, call.detail, call.length);
  while ((first = collect(lane, 0, size, POSTED, seat.glances)) === 0) yield;
  for (let peer = 0; peer < size; peer++) {
    addresses[2 * peer] = mapAdvertised(doubles[payloadOf(first, peer) >> 3]!);
    addresses[2 * peer + 1] = mapAdvertised(doubles[(payloadOf(first, peer) >> 3) + 1]!);
  }
  beginCopy();
  if (call.operation.folds) reduce(call, rank, size);
  else if (call.operation === BCAST) bcast(call, rank, size);
  else if (call.operation === GATHER) gather(call, rank);
  else pushBlock(call, rank, size);
  endCopy();
  unmapAll();
  // No rank's buffers are ready until all have done their shares.
  mark(lane, FINISHED);
  while (collect(lane, 0, size, FINISHED, seat.glances) === 0) yield;
  retract(input);
  retract(output);
}

/** The root writes the last n/p to each rank, and they read the rest: all copy equally much. */
function bcast(call: Call, rank: number, size: number): void {
  const bytes = bytesOf(call), source = addresses[2 * call.root]!;
  const pulled = bytes - 64 * Math.floor(bytes / size / 64);
  if (rank !== call.root) return copyMapped(addresses[2 * rank + 1]!, source, pulled);
  for (let peer = 0; peer < size; peer++) {
    if (peer !== rank) {
      copyMapped(addresses[2 * peer + 1]! + pulled, source + pulled, bytes - pulled);
    }
  }
}

/** Each rank writes its block to the root. */
function gather(call: Call, rank: number): void {
  const bytes = bytesOf(call);
  copyMapped(addresses[2 * call.root + 1]! + rank * bytes, addresses[2 * rank]!, bytes);
}

/** A long allgather: each rank reads its block from memory once, and writes it p times. */
function pushBlock(call: Call, rank: number, size: number): void {
  const bytes = bytesOf(call), input = addresses[2 * rank]!;
  for (let offset = 0; offset < bytes; offset += PUSHED_PIECE_BYTES) {
    const piece = Math.min(PUSHED_PIECE_BYTES, bytes - offset);
    for (let distance = 0; distance < size; distance++) {
      const output = addresses[2 * ((rank + distance) % size) + 1]!;
      copyMapped(output + rank * bytes + offset, input + offset, piece);
    }
    throwIfStopped();
  }
}

/**
 * Each rank owns n/p of the elements. A piece at a time, it reads them from every rank into its
 * scratch, folds, and writes the result to the ranks that need it. Only the owner touches those
 * elements, and it reads before it writes, so the call may be in place.
 */
function reduce(call: Call, rank: number, size: number): void {
  const { type, operation } = call, reduction = call.reduction!, bytes = bytesOf(call);
  let begin: number, end: number;
  if (operation === REDUCE_SCATTER) {
    [begin, end] = resultRange(call, rank).map((element) => element * type.bytes) as [
      number,
      number,
    ];
  } else {
    const slice = 64 * Math.ceil(bytes / size / 64);
    begin = Math.min(bytes, rank * slice);
    end = Math.min(bytes, begin + slice);
  }
  // memcpy is up to 20 times slower on some processors when the target is just past the source,
  // modulo a page. Half a page from the caller's array is safe in both directions.
  const total = SCRATCH + (addresses[2 * rank]! + begin - HEAP - SCRATCH + 2048 & 4032);
  const next = total + SCRATCH_HALF, fold = scratchFoldFor(reduction, type);

  for (let offset = begin; offset < end; offset += PIECE_BYTES) {
    const piece = Math.min(PIECE_BYTES, end - offset);
    for (let peer = 0; peer < size; peer++) {
      const result = addresses[2 * peer + 1]! + offset;
      copyMapped(HEAP + (peer === 0 ? total : next), addresses[2 * peer]! + offset, piece);
      if (operation === EXSCAN) {
        if (peer === 0) {
          fillIdentity(heapView(type, next, piece / type.bytes), reduction, type);
        }
        copyMapped(result, HEAP + (peer === 0 ? next : total), piece);
      }
      if (peer > 0) fold(total, piece);
      else if (size === 1 || operation === SCAN || operation === EXSCAN) {
        foldAlone(reduction, type, total, piece);
      }
      if (operation === SCAN) copyMapped(result, HEAP + total, piece);
    }
    if (operation === ALLREDUCE) {
      for (let peer = 0; peer < size; peer++) {
        copyMapped(addresses[2 * peer + 1]! + offset, HEAP + total, piece);
      }
    } else if (operation === REDUCE) {
      copyMapped(addresses[2 * call.root + 1]! + offset, HEAP + total, piece);
    } else if (operation === REDUCE_SCATTER) {
      copyMapped(addresses[2 * rank + 1]! + offset - begin, HEAP + total, piece);
    }
    throwIfStopped();
  }
}
