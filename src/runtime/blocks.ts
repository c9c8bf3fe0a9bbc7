// Blocks of the shared heap, in powers of two, with no lock. A block belongs to the thread that
// allocated it, and whoever finishes with it puts it on that thread's list. Before the heap grows
// much, free blocks are taken from every thread, and are halved or joined to make other sizes.

import { platform } from "../../ffi/libc.ts";
import { MpiError } from "../core/errors.ts";
import { heap, instantiate } from "./heap.ts";
import { BLOCKS_ALLOWED, BLOCKS_USED, firstBlock, FREE_BLOCKS } from "./layout.ts";
import { RETURNED_BLOCKS, threadRecord } from "./layout.ts";
import { rankState, setup } from "./rank_state.ts";
import { BLOCKS } from "./wasm/binaries.generated.ts";

const { words, load, store, exchange, compareExchange } = heap;
const { thread, threads } = setup;
const FIRST = firstBlock(threads), CAPACITY = heap.buffer.byteLength - FIRST;
const SMALLEST = 7, SMALLEST_BYTES = 2 ** SMALLEST, LARGEST = 30;
/** The heap grows to this many bytes before it is first searched for free blocks. */
const FIRST_ALLOWANCE = 32 * 2 ** 20;

/** How full the heap may get for each purpose, so that messages can always be acknowledged. */
export const FOR_MESSAGES: number = Math.floor(CAPACITY * 0.875);
export const FOR_PROTOCOL: number = CAPACITY;

interface Blocks {
  /** A 128-byte-aligned block of unspecified contents, unless the heap is fuller than `limit`. */
  allocBlock(bytes: number, limit: number): number;
  freeBlock(block: number, bytes: number, owner: number): void;
}

export const { allocBlock, freeBlock }: Blocks = instantiate<Blocks>(BLOCKS, { newBlock });

/** For a thread that has no free block of a size. */
function newBlock(sizeClass: number, limit: number): number {
  for (;;) {
    const used = load(BLOCKS_USED), grown = used + 2 ** sizeClass;
    if (grown <= Math.min(limit, load(BLOCKS_ALLOWED) || FIRST_ALLOWANCE)) {
      if (FIRST + grown >= committed) commitPast(FIRST + grown);
      if (compareExchange(BLOCKS_USED, used, grown) === used) return FIRST + used;
      continue;
    }
    const block = reuse(sizeClass) || (joinFreeBlocks(), reuse(sizeClass));
    if (block !== 0) return block;
    if (grown <= limit) store(BLOCKS_ALLOWED, Math.min(CAPACITY, 2 * grown));
    else throw heapFull(used);
  }
}

/** How far this thread knows the heap to be usable. See job_heap.ts. */
let committed = setup.ffi && platform.commits ? FIRST : Infinity;
const COMMIT_BYTES = 2 ** 20;

/** Folds and short copies touch a few bytes after a block, so it goes further than `end`. */
function commitPast(end: number): void {
  const until = Math.min(heap.buffer.byteLength, end + COMMIT_BYTES);
  if (!platform.commits!.commit(heap.address + committed, until - committed)) {
    throw new MpiError(
      "OUT_OF_MEMORY",
      `Cannot hold another message or communicator: ${platform.name} will not commit ${
        Math.round(until / 2 ** 20)
      } MiB to the job's shared memory; receive or free some, or enlarge the paging file`,
      { rank: rankState.rank },
    );
  }
  committed = until - SMALLEST_BYTES;
}

function heapFull(used: number): MpiError {
  return new MpiError(
    "OUT_OF_MEMORY",
    `Cannot hold another message or communicator: those not yet received or freed fill ${
      Math.round(used / 2 ** 20)
    } MiB, all that the job's shared memory has for them; receive or free some, or pace the sender with ssend`,
    { rank: rankState.rank },
  );
}

/** Takes one of a thread's two lists whole, and returns its first block, or 0. */
function takeList(owner: number, sizeClass: number): number {
  const lists = threadRecord(owner) + 4 * sizeClass;
  return exchange(lists + FREE_BLOCKS, 0) || exchange(lists + RETURNED_BLOCKS, 0);
}

/** A free block of any thread's, halved as often as it needs to be, or 0. */
function reuse(sizeClass: number): number {
  for (let turn = 0; turn < threads; turn++) {
    for (let found = sizeClass; found <= LARGEST; found++) {
      const block = takeList((thread + turn) % threads, found);
      if (block === 0) continue;
      // This thread's own list is empty, since it was searched first and nobody else fills it.
      store(threadRecord(thread) + FREE_BLOCKS + 4 * found, words[block >> 2]!);
      while (found-- > sizeClass) freeBlock(block + 2 ** found, 2 ** found, thread);
      return block;
    }
  }
  return 0;
}

/** Takes every free block, and gives this thread the largest ones that their runs can be cut into. */
function joinFreeBlocks(): void {
  // A block's offset leaves its low bits free for its size class.
  const free: number[] = [];
  for (let owner = 0; owner < threads; owner++) {
    for (let sizeClass = SMALLEST; sizeClass <= LARGEST; sizeClass++) {
      for (let block of [takeList(owner, sizeClass), takeList(owner, sizeClass)]) {
        for (; block !== 0; block = words[block >> 2]!) free.push(block | sizeClass);
      }
    }
  }
  const sorted = Int32Array.from(free).sort();
  for (let next = 0; next < sorted.length;) {
    let start = sorted[next]! & ~63, end = start;
    while (next < sorted.length && (sorted[next]! & ~63) === end) {
      end += 2 ** (sorted[next++]! & 63);
    }
    while (start < end) {
      const bytes = 2 ** (31 - Math.clz32(end - start));
      freeBlock(start, bytes, thread);
      start += bytes;
    }
  }
}
