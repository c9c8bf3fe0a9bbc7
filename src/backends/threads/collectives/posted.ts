// Collectives whose data is posted on the board: copied in once, and read there by whoever needs
// it. A call that fits one slot is one round, with no allocation; a longer one takes a round per
// slotful. Costs are for p ranks, with n bytes from each.

import { copyElements, type TypedArray } from "../../../core/element_types.ts";
import { fillIdentity } from "../../../core/reductions.ts";
import { ALLREDUCE, REDUCE_SCATTER } from "../../../core/signature.ts";
import { copyIn, copyOut } from "../../../runtime/heap_copy.ts";
import { LANE_BYTES } from "../../../runtime/layout.ts";
import { setup } from "../../../runtime/rank_state.ts";
import { type Board, payloadOffset } from "../board.ts";
import { type Call, operandCount, resultRange } from "../../../calls/call.ts";
import { foldStrided, scratchOffset } from "../../../runtime/folds.ts";

const SLOT_BYTES = setup.tuning.board_bytes;

/** Posts part of the input in a new round, and returns the offset of payloads in its slots. */
function postInput(board: Board, call: Call, start: number, count: number): number {
  const slot = board.begin(), payload = payloadOffset(count * call.type.bytes);
  copyIn(slot + payload, call.input!, call.type, start, count);
  board.post(slot, call);
  return payload;
}

/** The root writes n and the others read it. The root does not wait. */
export function bcast(board: Board, call: Call): void {
  const { type, length, root } = call, step = SLOT_BYTES / type.bytes;
  for (let start = 0; start === 0 || start < length; start += step) {
    const count = Math.min(step, length - start);
    if (board.rank === root) {
      postInput(board, call, start, count);
      continue;
    }
    board.post(board.begin(), call);
    board.waitFor(root);
    copyOut(
      call.output!,
      type,
      start,
      board.slotOf(root) + payloadOffset(count * type.bytes),
      count,
    );
  }
}

/** Gather and allgather. Each rank writes n, and those with an output read p * n. */
export function gather(board: Board, call: Call): void {
  const { type, length, output } = call, step = SLOT_BYTES / type.bytes;
  for (let start = 0; start === 0 || start < length; start += step) {
    const count = Math.min(step, length - start), payload = postInput(board, call, start, count);
    if (output === undefined) continue;
    copyOut(output, type, board.rank * length + start, board.slotOf(board.rank) + payload, count);
    board.waitForAll();
    for (let peer = 0; peer < board.size; peer++) {
      if (peer === board.rank) continue;
      copyOut(output, type, peer * length + start, board.slotOf(peer) + payload, count);
    }
  }
}

/** Each rank writes n and reads n. */
export function alltoall(board: Board, call: Call): void {
  const { type } = call, { rank, size } = board, length = call.length / size;
  if (call.length * type.bytes > SLOT_BYTES) return alltoallInRounds(board, call);
  const ours = postInput(board, call, 0, call.length) + rank * length * type.bytes;
  copyOut(call.output!, type, rank * length, board.slotOf(rank) + ours, length);
  board.waitForAll();
  for (let peer = 0; peer < size; peer++) {
    if (peer !== rank) {
      copyOut(call.output!, type, peer * length, board.slotOf(peer) + ours, length);
    }
  }
}

function alltoallInRounds(board: Board, call: Call): void {
  const { type } = call, { rank, size } = board, length = call.length / size;
  const input = call.input!, output: TypedArray = call.output!;
  // A slot holds a piece for each other rank, in ring order.
  const pieceBytes = SLOT_BYTES / Math.max(1, size - 1) & ~7, step = pieceBytes / type.bytes;
  const payload = payloadOffset(SLOT_BYTES) - pieceBytes;
  for (let start = 0; start < length; start += step) {
    const count = Math.min(step, length - start), slot = board.begin();
    for (let distance = 1; distance < size; distance++) {
      const from = (rank + distance) % size * length + start;
      copyIn(slot + payload + distance * pieceBytes, input, type, from, count);
    }
    board.post(slot, call);
    const own = rank * length + start;
    copyElements(output, input.subarray(own, own + count), own);
    board.waitForAll();
    for (let distance = 1; distance < size; distance++) {
      const peer = (rank + size - distance) % size;
      const from = board.slotOf(peer) + payload + distance * pieceBytes;
      copyOut(output, type, peer * length + start, from, count);
    }
  }
}

/** Folds this round's posts, from byte `offset` of each slot. Returns where the result is. */
function foldPosts(
  board: Board,
  call: Call,
  to: number,
  offset: number,
  operands: number,
  count: number,
): number {
  const { type } = call, first = board.slotOf(0) + offset;
  return foldStrided(call.reduction!, type, to, first, LANE_BYTES, operands, count * type.bytes);
}

/** From this many bytes read per rank, a second round costs less than every rank folding all. */
export const SLICED_BYTES = 2 * SLOT_BYTES;

/** The five reductions. Each rank writes n, and folds what it needs of p * n. */
export function reduce(board: Board, call: Call): void {
  const { type, length, output } = call, { rank, size } = board, step = SLOT_BYTES / type.bytes;
  const operands = operandCount(call, rank, size);
  let first = 0, last = output === undefined ? 0 : length;
  if (call.operation === REDUCE_SCATTER) [first, last] = resultRange(call, rank);
  for (let start = 0; start === 0 || start < length; start += step) {
    const count = Math.min(step, length - start), payload = postInput(board, call, start, count);
    if (output === undefined) continue;
    board.waitForAll();
    if (call.operation === ALLREDUCE && size > 2 && size * count * type.bytes > SLICED_BYTES) {
      shareSlices(board, call, payload, start, count);
      continue;
    }
    const from = Math.max(start, first), wanted = Math.min(start + count, last) - from;
    if (wanted <= 0 || operands === 0) continue;
    const offset = payload + (from - start) * type.bytes;
    const result = foldPosts(board, call, scratchOffset(), offset, operands, wanted);
    copyOut(output, type, from - first, result, wanted);
  }
  if (operands === 0) fillIdentity(output!, call.reduction!, type.family);
}

/** The second round of an allreduce: each rank folds one slice and posts it. It reads 2n in all. */
function shareSlices(board: Board, call: Call, payload: number, start: number, count: number) {
  const { type } = call, { rank, size } = board, slice = Math.ceil(count / size);
  const lengthAt = (owner: number) => Math.max(0, Math.min(slice, count - owner * slice));
  const operands = board.slotOf(0) + payload + rank * slice * type.bytes, slot = board.begin();
  const bytes = lengthAt(rank) * type.bytes;
  foldStrided(call.reduction!, type, slot + payload, operands, LANE_BYTES, size, bytes);
  board.post(slot, call);
  board.waitForAll();
  for (let owner = 0; owner < size && lengthAt(owner) > 0; owner++) {
    const from = board.slotOf(owner) + payload;
    copyOut(call.output!, type, start + owner * slice, from, lengthAt(owner));
  }
}
