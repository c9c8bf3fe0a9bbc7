// A job's heap, in a size that the system allows. It cannot start small and grow: the threads' views
// of it have a fixed length, and V8 tells other threads of a new size only some time later.

import { platform } from "../../ffi/libc.ts";
import { MpiError } from "../core/errors.ts";
import { createHeap } from "./control.ts";
import { firstBlock, MAX_PAGES, PAGE_BYTES } from "./layout.ts";

const MIB = 2 ** 20, FULL_BYTES = MAX_PAGES * PAGE_BYTES;
/** What a thread needs beyond its room for code, and what a heap needs for blocks. */
const THREAD_BYTES = 28 * MIB, LEAST_BLOCK_BYTES = 8 * MIB;
/** Left to the program for each thread, before the heap has more than the least. */
const PROGRAM_BYTES = 64 * MIB;

/**
 * How many more bytes this process may map, up to `wanted`. Trying needs no permission, and meets
 * whichever limit is nearest. No page is touched. One trial takes 0.5 ms, and each further one up to
 * 6 ms, since V8 collects garbage before it.
 */
function roomUpTo(wanted: number): number {
  const trials: ArrayBuffer[] = [];
  let room = 0;
  for (let piece = wanted; room < wanted && piece >= 16 * MIB;) {
    try {
      trials.push(new ArrayBuffer(0, { maxByteLength: piece }));
      trials.at(-1)!.resize(piece);
      room += piece;
    } catch {
      piece = Math.floor(piece / 2 / MIB) * MIB;
    }
  }
  // This unmaps at once, where `resize` would write to every page first.
  for (const trial of trials) trial.transferToFixedLength(0);
  return room;
}

const TRIES = 5;

/** Their threads take a moment to end, and V8 collects their heaps before it refuses a buffer. */
function letEarlierJobsGo(refusedBytes: number, ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
  try {
    new ArrayBuffer(refusedBytes).transferToFixedLength(0);
  } catch { /* That was the point. */ }
}

/** Under `ulimit -d`, half of what the threads leave. V8 kills the process if they have no room. */
function bytesUnderLimit(threads: number, codeBytes: number): number {
  const least = firstBlock(threads) + LEAST_BLOCK_BYTES;
  const forThreads = threads * (codeBytes + THREAD_BYTES), forProgram = threads * PROGRAM_BYTES;
  const wanted = forThreads + forProgram + 2 * FULL_BYTES, needed = forThreads + least;
  let room = roomUpTo(wanted);
  for (let tries = 0; tries < TRIES && room < (tries === 0 ? wanted : needed); tries++) {
    letEarlierJobsGo(wanted, tries * 20);
    room = roomUpTo(wanted);
  }
  if (room >= needed) return Math.max(least, (room - forThreads - forProgram) / 2);
  const inMib = (bytes: number) => `${Math.ceil(bytes / MIB)} MiB`;
  throw new MpiError(
    "OUT_OF_MEMORY",
    `Cannot launch ${threads} rank${threads === 1 ? "" : "s"}: starting takes ${
      inMib(needed)
    } of address space, since V8 maps ${inMib(codeBytes)} for each thread, and a limit leaves ${
      inMib(room)
    }; raise ulimit -d or -v by ${inMib(needed - room)}${
      threads === 1 ? "" : ", or use fewer ranks"
    }`,
  );
}

/** How large a job's heap would be now. Throws OUT_OF_MEMORY if its threads could not start. */
export function jobHeapBytes(threads: number, ffi: boolean): number {
  const { threadDataBytes, commits } = platform;
  if (threadDataBytes) return Math.min(FULL_BYTES, bytesUnderLimit(threads, threadDataBytes));
  // Without FFI all of it stays committed.
  return commits && !ffi ? Math.min(FULL_BYTES, (128 + 64 * threads) * MIB) : FULL_BYTES;
}

/** Whether that many more threads could start, and still have memory for their programs. */
export function hasRoomForThreads(threads: number): boolean {
  const { threadDataBytes } = platform;
  if (!threadDataBytes) return true;
  const wanted = threads * (threadDataBytes + THREAD_BYTES + PROGRAM_BYTES);
  return roomUpTo(wanted) >= wanted;
}

/** Where memory is committed, the blocks are given back here, and blocks.ts commits them as it goes. */
export function createJobHeap(threads: number, ffi: boolean): WebAssembly.Memory {
  const pagesOf = (bytes: number) => Math.ceil(bytes / PAGE_BYTES);
  const memory = createHeap(pagesOf(jobHeapBytes(threads, ffi)));
  if (ffi) platform.commits?.release(memory.buffer, pagesOf(firstBlock(threads) + 1) * PAGE_BYTES);
  return memory;
}
