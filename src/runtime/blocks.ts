// Blocks of the shared heap, in powers of two, with no lock. A block belongs to the thread that
// allocated it; whoever finishes with it pushes it on that thread's stack.

import { MpiError } from "../core/errors.ts";
import { heap } from "./heap.ts";
import { BLOCKS, BLOCKS_USED, RETURNED_BLOCKS, threadRecord } from "./layout.ts";
import { onReset, rankState, setup } from "./rank_state.ts";

const { words, load, exchange, compareExchange } = heap;
const { thread } = setup;
const capacity = heap.buffer.byteLength - BLOCKS;

/** How full the heap may get for each purpose, so that messages can always be acknowledged. */
export const FOR_BOARDS = Math.floor(capacity / 2);
export const FOR_MESSAGES = Math.floor(capacity * 0.875);
export const FOR_PROTOCOL = capacity;

/** The first free block of each size. A free block's first word is the next one. */
const freeLists = new Int32Array(32);
onReset(() => freeLists.fill(0));

const sizeClassOf = (bytes: number) => bytes <= 64 ? 6 : 32 - Math.clz32(bytes - 1);
const returnedStack = (owner: number, sizeClass: number) =>
  threadRecord(owner) + RETURNED_BLOCKS + 4 * sizeClass;

/** A 64-byte-aligned block of unspecified contents, or 0 if the heap is fuller than `limit`. */
export function tryAllocBlock(bytes: number, limit: number): number {
  const sizeClass = sizeClassOf(bytes);
  const block = freeLists[sizeClass]! || exchange(returnedStack(thread, sizeClass), 0);
  if (block !== 0) {
    freeLists[sizeClass] = words[block >> 2]!;
    return block;
  }
  for (;;) {
    const used = load(BLOCKS_USED), grown = used + 2 ** sizeClass;
    if (grown > limit) return scavenge(sizeClass);
    if (compareExchange(BLOCKS_USED, used, grown) === used) return BLOCKS + used;
  }
}

/** In a full heap: takes over blocks that wait for other threads, or else halves a larger one. */
function scavenge(sizeClass: number): number {
  if (sizeClass > 30) return 0;
  let block = freeLists[sizeClass]!;
  for (let owner = 0; block === 0 && owner < setup.threads; owner++) {
    block = exchange(returnedStack(owner, sizeClass), 0);
  }
  if (block !== 0) freeLists[sizeClass] = words[block >> 2]!;
  else if ((block = scavenge(sizeClass + 1)) !== 0) {
    freeBlock(block + 2 ** sizeClass, 2 ** sizeClass, thread);
  }
  return block;
}

export function allocBlock(bytes: number, limit: number): number {
  const block = tryAllocBlock(bytes, limit);
  if (block !== 0) return block;
  throw new MpiError(
    "OUT_OF_MEMORY",
    `Cannot hold another message: those not yet received fill the job's ${
      Math.round(capacity / 2 ** 20)
    } MiB of shared memory; receive some, or pace the sender with ssend`,
    { rank: rankState.rank },
  );
}

export function freeBlock(block: number, bytes: number, owner: number): void {
  const sizeClass = sizeClassOf(bytes);
  if (owner === thread) {
    words[block >> 2] = freeLists[sizeClass]!;
    freeLists[sizeClass] = block;
    return;
  }
  // A stack is only ever taken whole, so a stale top cannot be mistaken for a new one.
  const stack = returnedStack(owner, sizeClass);
  for (let top = 0;;) {
    words[block >> 2] = top;
    const found = compareExchange(stack, top, block);
    if (found === top) return;
    top = found;
  }
}
