// The commonest calls on a board, as straight lines. Each posts exactly what its general twin in
// posted.ts or direct.ts does, since other ranks may be running that.

import { addressOf } from "../../../../ffi/libc.ts";
import { type ElementType, type TypedArray, UINT8 } from "../../../core/element_types.ts";
import type { Reduction } from "../../../core/reductions.ts";
import * as op from "../../../core/signature.ts";
import * as heapCopy from "../../../runtime/heap_copy.ts";
import * as layout from "../../../runtime/layout.ts";
import { setup } from "../../../runtime/rank_state.ts";
import * as boards from "../board.ts";
import { Call, type Shortcuts } from "../../../calls/call.ts";
import * as kernels from "../../../runtime/folds.ts";
import * as direct from "./direct.ts";
import { SLICED_BYTES } from "./posted.ts";

const { ALLGATHER, ALLREDUCE, ALLTOALL, BCAST, NONE, packWord } = op;
const { copyIn, copyOut } = heapCopy;
const { LANE_BYTES } = layout;
const { payloadOffset } = boards;
const { kernelFor, scratchOffset } = kernels;
const { DIRECT_BYTES, runByAddress } = direct;
const SLOT_BYTES = setup.tuning.board_bytes;
const BARRIER_WORD = packWord(op.BARRIER, false, UINT8, NONE, NONE);

export class BoardShortcuts implements Shortcuts {
  readonly #board: boards.Board;
  /** Describes the calls that go by address. It never holds their arrays. */
  readonly #call = new Call();

  constructor(board: boards.Board) {
    this.#board = board;
  }

  barrier(index: number): boolean {
    const board = this.#board;
    board.postAs(board.begin(), BARRIER_WORD, 0, index, 0);
    board.waitForAll();
    return true;
  }

  bcast(data: TypedArray, type: ElementType, length: number, root: number, index: number): boolean {
    const board = this.#board, bytes = length * type.bytes;
    if (bytes >= DIRECT_BYTES) {
      return this.#byAddress(BCAST, data, data, type, length, index, undefined, root);
    }
    if (bytes > SLOT_BYTES) return false;
    const slot = board.begin(), payload = payloadOffset(bytes), isRoot = board.rank === root;
    if (isRoot) copyIn(slot + payload, data, type, 0, length);
    board.postAs(slot, packWord(BCAST, false, type, NONE, root), 0, index, length);
    if (isRoot) return true;
    board.waitFor(root);
    copyOut(data, type, 0, board.slotOf(root) + payload, length);
    return true;
  }

  allreduce(
    input: TypedArray,
    output: TypedArray,
    type: ElementType,
    length: number,
    index: number,
    reduction: Reduction,
  ): boolean {
    const board = this.#board, { size } = board, bytes = length * type.bytes;
    if (bytes >= DIRECT_BYTES) {
      return this.#byAddress(ALLREDUCE, input, output, type, length, index, reduction, NONE);
    }
    if (bytes > SLOT_BYTES || size * bytes > SLICED_BYTES) return false;
    const slot = board.begin(), payload = payloadOffset(bytes);
    copyIn(slot + payload, input, type, 0, length);
    board.postAs(slot, packWord(ALLREDUCE, false, type, reduction.code, NONE), 0, index, length);
    const kernel = kernelFor(reduction, type), total = scratchOffset();
    board.waitForAll();
    let result = board.slotOf(0) + payload | 0;
    for (let peer = 1, next = result; peer < size; peer++, result = total) {
      kernel(total, result, next = next + LANE_BYTES | 0, bytes);
    }
    copyOut(output, type, 0, result, length);
    return true;
  }

  allgather(
    input: TypedArray,
    output: TypedArray,
    type: ElementType,
    length: number,
    index: number,
  ): boolean {
    return this.#exchange(ALLGATHER, input, output, type, length, index, length, 0);
  }

  alltoall(
    input: TypedArray,
    output: TypedArray,
    type: ElementType,
    length: number,
    index: number,
  ): boolean {
    const { rank, size } = this.#board, block = length / size;
    return this.#exchange(ALLTOALL, input, output, type, length, index, block, rank * block);
  }

  /** Posts the input, and takes `block` elements of every rank's post, from element `start` on. */
  #exchange(
    operation: number,
    input: TypedArray,
    output: TypedArray,
    type: ElementType,
    length: number,
    index: number,
    block: number,
    start: number,
  ): boolean {
    const board = this.#board, { rank, size } = board, bytes = length * type.bytes;
    if (bytes >= DIRECT_BYTES) {
      return this.#byAddress(operation, input, output, type, length, index, undefined, NONE);
    }
    if (bytes > SLOT_BYTES) return false;
    const slot = board.begin(), payload = payloadOffset(bytes);
    copyIn(slot + payload, input, type, 0, length);
    board.postAs(slot, packWord(operation, false, type, NONE, NONE), 0, index, length);
    const offset = payload + (start << type.shift) | 0;
    copyOut(output, type, Math.imul(rank, block), slot + offset | 0, block);
    board.waitForAll();
    for (let peer = 0; peer < size; peer++) {
      if (peer === rank) continue;
      copyOut(output, type, Math.imul(peer, block), board.slotOf(peer) + offset | 0, block);
    }
    return true;
  }

  #byAddress(
    operation: number,
    input: TypedArray,
    output: TypedArray,
    type: ElementType,
    length: number,
    index: number,
    reduction: Reduction | undefined,
    root: number,
  ): boolean {
    const board = this.#board, call = this.#call, bytes = length * type.bytes;
    const from = addressOf(input), to = output === input ? from : addressOf(output);
    const outputBytes = operation === ALLGATHER ? bytes * board.size : bytes;
    const worksInPlace = to === from && (operation === BCAST || operation === ALLREDUCE);
    if (to - from < bytes && from - to < outputBytes && !worksInPlace) return false;
    call.word = packWord(operation, false, type, reduction ? reduction.code : NONE, root);
    call.length = length;
    call.index = index;
    call.operation = operation;
    call.type = type;
    call.reduction = reduction;
    call.root = root;
    runByAddress(board, call, from, to);
    return true;
  }
}
