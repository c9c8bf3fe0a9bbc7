// A window between threads is one SharedArrayBuffer that all of them hold. So an access is a plain
// copy, and the memory lasts for as long as any thread has a view of it, whichever of them fails.

import * as libc from "../../../ffi/libc.ts";
import * as windows from "../../calls/window_memory.ts";
import type { Element, Update, WindowMemory, WindowShape } from "../../calls/window_memory.ts";
import { offsetsOf } from "../../core/counts.ts";
import type { ElementType, TypedArray } from "../../core/element_types.ts";
import { markAsLibraryBuffer } from "../../core/library_buffers.ts";
import { allocateWindowBuffer, noteWindowBytes } from "../../memory/window_buffers.ts";
import { allocBlock, FOR_PROTOCOL, freeBlock } from "../../runtime/blocks.ts";
import { SCRATCH, scratchFoldFor } from "../../runtime/folds.ts";
import { heap } from "../../runtime/heap.ts";
import { copyOut, copyPartIn } from "../../runtime/heap_copy.ts";
import { failJob, jobStopped, throwIfStopped, wake } from "../../runtime/job.ts";
import { FENCE_WORD, SCRATCH_HALF, workspace } from "../../runtime/layout.ts";
import { setup } from "../../runtime/rank_state.ts";
import { crowded } from "../../runtime/spin.ts";
import type { Group } from "./group.ts";
import { redeem, TICKET_NUMBERS, ticketFor } from "./tickets.ts";

const { addressOf, copyBytes, yieldCore } = libc;
const { isSameElement, rowWords, updated } = windows;
const { compareExchange, exchange: swap, load, store, storeThenLoad, words } = heap;
const { ffi } = setup;
const FENCE = workspace(setup.thread) + FENCE_WORD | 0;
const { set } = Uint8Array.prototype;

/** What different ranks write lies this far apart: a pair of cache lines. */
const APART = 128;
const spaced = (bytes: number) => Math.ceil(bytes / APART) * APART;

/**
 * Atomic calls hold a guard, since a fold of many elements is no single instruction. Each part has
 * several, which its stripes take in turn, so ranks that work on different elements rarely meet.
 */
const GUARDS = 8, STRIPE_SHIFT = 13, STRIPE_BYTES = 1 << STRIPE_SHIFT;
/** Up to this many bytes `set` beats a call through FFI, and up to this many elements a loop beats a fold. */
const SET_BYTES = 1024, LOOPED_SUM = 16;

/** A window's block of the heap counts the ranks that have let go, and then has each rank's guards and row. */
const strideFor = (ranks: number) => GUARDS * APART + spaced(4 * rowWords(ranks));
const blockBytes = (ranks: number) => APART + ranks * strideFor(ranks);

/** The block, where the parts start in the buffer, and a ticket. */
const OFFER_NUMBERS = 2 + TICKET_NUMBERS;

/** Collective. The first rank allocates, and gives each rank a ticket for the buffer. */
export function openThreadsWindow(group: Group, shape: WindowShape): WindowMemory | undefined {
  const { type, lengths, isShared, fromFirst } = shape, size = lengths.length;
  const bytes = lengths.map((length) => length * type.bytes);
  const starts = offsetsOf(isShared ? bytes : bytes.map(spaced));
  const offers = new Float64Array(size * OFFER_NUMBERS);
  const made = group.rank === 0 && allocateWindowBuffer(starts[size]!);
  try {
    if (made) {
      const block = allocBlock(blockBytes(size), FOR_PROTOCOL);
      words.fill(0, block >> 2, block + blockBytes(size) >> 2);
      for (let rank = 0; rank < size; rank++) {
        offers.set([block, made.byteOffset, ...ticketFor(made.buffer)], rank * OFFER_NUMBERS);
      }
    }
  } catch (error) {
    throw failJob(error);
  }
  const [block, byteOffset, ...ticket] = fromFirst(offers).subarray(group.rank * OFFER_NUMBERS)
    .subarray(0, OFFER_NUMBERS);
  if (block === 0) return undefined;
  const buffer = markAsLibraryBuffer(redeem(ticket));
  noteWindowBytes(buffer.byteLength);
  const parts = lengths.map((n, rank) => new type.array(buffer, byteOffset! + starts[rank]!, n));
  const whole = new type.array(buffer, byteOffset!, starts[size]! / type.bytes);
  return new ThreadsWindow(group, type, block! | 0, parts, isShared ? whole : undefined);
}

/** Waits for a guard, whose holder is in the middle of a short copy unless it has lost its core. */
function awaitGuard(guard: number): void {
  for (let looks = 0; load(guard) !== 0 || swap(guard, 1) !== 0; looks++) {
    if (looks < (crowded ? 64 : 4096)) continue;
    throwIfStopped();
    if (ffi && looks < 8192) yieldCore();
    else Atomics.wait(words, guard >> 2, 1, 0.05);
  }
}

class ThreadsWindow implements WindowMemory {
  readonly component = { name: "shared", reason: "every call is a copy in shared memory" } as const;
  readonly isDirect = true;
  parts: readonly TypedArray[];
  array: TypedArray | undefined;
  readonly #group: Group;
  readonly #type: ElementType;
  readonly #block: number;
  readonly #stride: number;
  readonly #addresses: Float64Array;
  /** The elements in a stripe. */
  readonly #stripe: number;

  constructor(
    group: Group,
    type: ElementType,
    block: number,
    parts: readonly TypedArray[],
    array: TypedArray | undefined,
  ) {
    this.parts = parts;
    this.array = array;
    this.#group = group;
    this.#type = type;
    this.#block = block;
    this.#stride = strideFor(parts.length);
    this.#addresses = Float64Array.from(parts, (part) => ffi ? addressOf(part) : 0);
    this.#stripe = STRIPE_BYTES / type.bytes;
  }

  put(data: TypedArray, count: number, rank: number, offset: number): void {
    const { bytes } = this.#type;
    if (count * bytes <= SET_BYTES || !ffi) set.call(this.parts[rank], data as Uint8Array, offset);
    else copyBytes(this.#addresses[rank]! + offset * bytes, addressOf(data), count * bytes);
  }

  get(into: TypedArray, count: number, rank: number, offset: number): void {
    const { bytes } = this.#type,
      part = this.parts[rank]!,
      only = count === 1 ? part[offset]! : NaN;
    // An assignment takes a third of the time of a copy, but may change a NaN's bits.
    if (only === only) into[0] = only;
    else if (ffi) {
      copyBytes(addressOf(into), this.#addresses[rank]! + offset * bytes, count * bytes);
    } else set.call(into, part.subarray(offset, offset + count) as Uint8Array);
  }

  /** Takes the guard of an element, and returns it. */
  #guard(rank: number, offset: number): number {
    // An offset past 32 bits wraps, which leaves the bits that choose a guard as they are.
    const turn = (offset << this.#type.shift) >> STRIPE_SHIFT & GUARDS - 1;
    const guard = this.#block + APART + rank * this.#stride + turn * APART | 0;
    if (swap(guard, 1) !== 0) awaitGuard(guard);
    return guard;
  }

  accumulate(data: TypedArray, count: number, update: Update, rank: number, offset: number): void {
    const type = this.#type, part = this.parts[rank]!, stripe = this.#stripe;
    const isLooped = count <= LOOPED_SUM && update !== "replace" && update.name === "sum";
    for (let done = 0, length; done < count; done += length) {
      const at = offset + done;
      length = Math.min(count - done, stripe - at % stripe);
      if (!isLooped) copyPartIn(SCRATCH + SCRATCH_HALF, data, type, done, length);
      const guard = this.#guard(rank, at);
      if (isLooped) {
        for (let i = 0; i < length; i++) (part as Int8Array)[at + i]! += data[done + i] as number;
      } else if (update === "replace") copyOut(part, type, at, SCRATCH + SCRATCH_HALF, length);
      else {
        copyPartIn(SCRATCH, part, type, at, length);
        scratchFoldFor(update, type)(SCRATCH, length << type.shift);
        copyOut(part, type, at, SCRATCH, length);
      }
      store(guard, 0);
    }
  }

  fetchAndOp(value: Element, update: Update, rank: number, offset: number): Element {
    const part = this.parts[rank]!, guard = this.#guard(rank, offset), old = part[offset]!;
    part[offset] = updated(old, value, update, this.#type);
    store(guard, 0);
    return old;
  }

  compareExchange(expected: Element, value: Element, rank: number, offset: number): Element {
    const part = this.parts[rank]!, guard = this.#guard(rank, offset), old = part[offset]!;
    if (isSameElement(old, expected)) part[offset] = value;
    store(guard, 0);
    return old;
  }

  /** On arm64 an exchange that fails orders no earlier store, so this is a store and then a load. */
  flush(): void {
    storeThenLoad(FENCE, 0, FENCE);
  }

  swapWord(rank: number, word: number, expected: number, value: number): number {
    const row = this.#block + APART + rank * this.#stride + GUARDS * APART;
    return compareExchange(row + 4 * word | 0, expected, value);
  }

  wakeRanks(): void {
    for (const thread of this.#group.threads) if (thread !== setup.thread) wake(thread);
  }

  letGo(isHeapWiped: boolean): void {
    const { threads } = this.#group, bytes = this.parts[0]!.buffer.byteLength;
    if (!isHeapWiped && !jobStopped() && heap.add(this.#block, 1) === threads.length - 1) {
      freeBlock(this.#block, blockBytes(threads.length), threads[0]!);
    }
    this.parts = [];
    this.array = undefined;
    noteWindowBytes(bytes);
  }
}
