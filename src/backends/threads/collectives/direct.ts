// Large collectives with FFI: ranks swap addresses, work in each other's buffers, and meet again.
// Each is two synchronizations and no intermediate copy. Costs are for p ranks and n bytes.

import { fillIdentity } from "../../../core/reductions.ts";
import * as op from "../../../core/signature.ts";
import { heap } from "../../../runtime/heap.ts";
import { heapView } from "../../../runtime/heap_copy.ts";
import * as job from "../../../runtime/job.ts";
import { MAX_BOARD_RANKS, SCRATCH_HALF } from "../../../runtime/layout.ts";
import { setup } from "../../../runtime/rank_state.ts";
import { type Board, payloadOffset } from "../board.ts";
import { type Call, resultRange } from "../../../calls/call.ts";
import * as kernels from "../../../runtime/folds.ts";

const { address: HEAP, doubles } = heap;
const { beginCopy, copyAcross, endCopy, throwIfStopped } = job;
const { foldStrided, PIECE_BYTES, scratchKernelFor, scratchOffset } = kernels;
const { ALLGATHER, ALLREDUCE, ALLTOALL, BCAST, EXSCAN, GATHER, REDUCE, REDUCE_SCATTER, SCAN } = op;
/** Less is posted: at 4 KiB, going by address is 30% faster on unchanged data, but 20 to 60% slower on new data. */
export const DIRECT_BYTES: number = setup.ffi ? setup.tuning.direct_bytes : Infinity;
const NUMBERS = payloadOffset(16) >> 3;
/** Blocks this long overflow the cache, and pushing them took 20% less time than pulling. */
const PUSH_BYTES = 262144;
const PUSHED_PIECE_BYTES = 65536;

/** Each rank's input address and then its output address, in rank order. */
export type Addresses = Float64Array;

/** The size of one rank's input. */
const bytesOf = (call: Call) => call.length * call.type.bytes;

const posted: Addresses = new Float64Array(2 * MAX_BOARD_RANKS);

/** Runs a blocking call whose input and output are at these addresses. */
export function runByAddress(board: Board, call: Call, input: number, output: number): void {
  const slot = board.begin(), { rank, size } = board;
  doubles[(slot >> 3) + NUMBERS] = input;
  doubles[(slot >> 3) + NUMBERS + 1] = output;
  board.post(slot, call);
  board.waitForAll();
  for (let peer = 0; peer < size; peer++) {
    const theirs = (board.slotOf(peer) >> 3) + NUMBERS;
    posted[2 * peer] = doubles[theirs]!;
    posted[2 * peer + 1] = doubles[theirs + 1]!;
  }
  doShare(call, rank, size, posted);
  board.barrier(call);
}

/** Does this rank's share of a call. No rank's buffers are ready until all have done theirs. */
export function doShare(call: Call, rank: number, size: number, addresses: Addresses): void {
  beginCopy();
  if (call.operation === BCAST) bcast(call, rank, size, addresses);
  else if (call.reduction) reduce(call, rank, size, addresses);
  else if (call.operation === GATHER) gather(call, rank, addresses);
  else if (call.operation === ALLGATHER && bytesOf(call) >= PUSH_BYTES) {
    pushBlock(call, rank, size, addresses);
  } else pullBlocks(call, rank, size, addresses);
  endCopy();
}

/** The root writes the last n/p to each rank, and they read the rest: all copy equally much. */
function bcast(call: Call, rank: number, size: number, addresses: Addresses): void {
  const bytes = bytesOf(call), source = addresses[2 * call.root]!;
  const pulled = bytes - 64 * Math.floor(bytes / size / 64);
  if (rank !== call.root) return copyAcross(addresses[2 * rank + 1]!, source, pulled);
  for (let peer = 0; peer < size; peer++) {
    if (peer !== rank) {
      copyAcross(addresses[2 * peer + 1]! + pulled, source + pulled, bytes - pulled);
    }
  }
}

/** Each rank writes its block to the root. */
function gather(call: Call, rank: number, addresses: Addresses): void {
  const bytes = bytesOf(call);
  copyAcross(addresses[2 * call.root + 1]! + rank * bytes, addresses[2 * rank]!, bytes);
}

/** A long allgather: each rank reads its block from memory once, and writes it p times. */
function pushBlock(call: Call, rank: number, size: number, addresses: Addresses): void {
  const bytes = bytesOf(call), input = addresses[2 * rank]!;
  for (let offset = 0; offset < bytes; offset += PUSHED_PIECE_BYTES) {
    const piece = Math.min(PUSHED_PIECE_BYTES, bytes - offset);
    for (let distance = 0; distance < size; distance++) {
      const output = addresses[2 * ((rank + distance) % size) + 1]!;
      copyAcross(output + rank * bytes + offset, input + offset, piece);
    }
    throwIfStopped();
  }
}

/** Allgather and alltoall: each rank reads p blocks, starting from a different peer. */
function pullBlocks(call: Call, rank: number, size: number, addresses: Addresses): void {
  const cut = call.operation === ALLTOALL, bytes = cut ? bytesOf(call) / size : bytesOf(call);
  const offset = cut ? rank * bytes : 0, output = addresses[2 * rank + 1]!;
  for (let distance = 0; distance < size; distance++) {
    const peer = rank + distance < size ? rank + distance : rank + distance - size;
    copyAcross(output + peer * bytes, addresses[2 * peer]! + offset, bytes);
  }
}

/**
 * Each rank owns n/p of the elements. A piece at a time, it reads them from every rank into its
 * scratch, folds, and writes the result to the ranks that need it. Only the owner touches those
 * elements, and it reads before it writes, so the call may be in place.
 */
function reduce(call: Call, rank: number, size: number, addresses: Addresses): void {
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
  const scratch = scratchOffset();
  const total = scratch + (addresses[2 * rank]! + begin - HEAP - scratch + 2048 & 4032);
  const next = total + SCRATCH_HALF, kernel = scratchKernelFor(reduction, type);

  for (let offset = begin; offset < end; offset += PIECE_BYTES) {
    const piece = Math.min(PIECE_BYTES, end - offset);
    for (let peer = 0; peer < size; peer++) {
      const result = addresses[2 * peer + 1]! + offset;
      copyAcross(HEAP + (peer === 0 ? total : next), addresses[2 * peer]! + offset, piece);
      if (operation === EXSCAN) {
        if (peer === 0) {
          fillIdentity(heapView(type, next, piece / type.bytes), reduction, type.family);
        }
        copyAcross(result, HEAP + (peer === 0 ? next : total), piece);
      }
      if (peer > 0) kernel(total, piece);
      else if (size === 1 || operation === SCAN || operation === EXSCAN) {
        foldStrided(reduction, type, total, total, 0, 1, piece);
      }
      if (operation === SCAN) copyAcross(result, HEAP + total, piece);
    }
    if (operation === ALLREDUCE) {
      for (let peer = 0; peer < size; peer++) {
        copyAcross(addresses[2 * peer + 1]! + offset, HEAP + total, piece);
      }
    } else if (operation === REDUCE) {
      copyAcross(addresses[2 * call.root + 1]! + offset, HEAP + total, piece);
    } else if (operation === REDUCE_SCATTER) {
      copyAcross(addresses[2 * rank + 1]! + offset - begin, HEAP + total, piece);
    }
    throwIfStopped();
  }
}
