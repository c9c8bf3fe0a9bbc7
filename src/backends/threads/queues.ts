// One queue of cells for each ordered pair of threads: one writer, one reader, no lock, no bound.
// It is a chain of segments, made on first use and recycled by the reader.

import { allocBlock, freeBlock } from "../../runtime/blocks.ts";
import { heap } from "../../runtime/heap.ts";
import { wake } from "../../runtime/job.ts";
import * as layout from "../../runtime/layout.ts";
import { onReset, setup } from "../../runtime/rank_state.ts";
import * as cells from "./cells.ts";

const { words, load, store, storeThenLoad, spinWhile } = heap;
const { BELL, queueHead, threadRecord } = layout;
const { CELL_BYTES } = cells;
const { thread, threads } = setup;
const SEGMENT_BYTES = 2048;
/** A segment's last cell holds the link to the next. */
const LINK = SEGMENT_BYTES - CELL_BYTES;

/** For each peer: the next cell to write and the link that ends its segment, and so for reading. */
const writeAt = new Int32Array(threads), writeEnd = new Int32Array(threads);
const readAt = new Int32Array(threads), readSegment = new Int32Array(threads);

function reset(): void {
  for (let peer = 0; peer < threads; peer++) {
    writeAt[peer] = writeEnd[peer] = queueHead(thread, peer);
    readAt[peer] = queueHead(peer, thread);
    readSegment[peer] = 0;
  }
}
reset();
onReset(reset);

function grow(to: number, limit: number): number {
  const segment = allocBlock(SEGMENT_BYTES, limit);
  for (let offset = 0; offset <= LINK; offset += CELL_BYTES) words[segment + offset >> 2] = 0;
  store(writeAt[to]!, segment);
  writeEnd[to] = segment + LINK;
  return writeAt[to] = segment;
}

/** The cell that the next `publish` to a thread sends. `limit` is as for `allocBlock`. */
export function nextCell(to: number, limit: number): number {
  const cell = writeAt[to]!;
  return cell === writeEnd[to] ? grow(to, limit) : cell;
}

export function publish(to: number, cell: number, head: number): void {
  writeAt[to] = cell + CELL_BYTES;
  if (storeThenLoad(cell, head, threadRecord(to) + BELL) !== 0) wake(to);
}

function follow(from: number, segment: number): number {
  if (readSegment[from] !== 0) freeBlock(readSegment[from]!, SEGMENT_BYTES, from);
  readAt[from] = readSegment[from] = segment;
  return load(segment) === 0 ? 0 : segment;
}

/** The oldest unread cell from a thread, or 0. It stays valid until the peek after its `pop`. */
export function peek(from: number, glances = 0): number {
  const cell = readAt[from]!, head = spinWhile(cell, 0, glances);
  if (head === 0) return 0;
  return (head & CELL_BYTES - 1) === 0 ? follow(from, head) : cell;
}

export function pop(from: number): void {
  readAt[from]! += CELL_BYTES;
}
