// Deno panics if a new thread cannot get its file descriptors, so they are tried out first.

import { heap } from "../runtime/heap.ts";
import { IO_THREADS } from "../runtime/layout.ts";
import { setup } from "../runtime/rank_state.ts";

/** Six for the thread, one for its file, and one for the module that it is loading. */
const PER_THREAD = 8;
const SPARE = 8;
const LOCKED = 1, ONE_THREAD = 2;
const LOCK_WAIT_MS = 1000;

function canOpen(count: number, open: () => Deno.FsFile): boolean {
  const files: Deno.FsFile[] = [];
  try {
    while (files.length < count) files.push(open());
    return true;
  } catch {
    return false;
  } finally {
    for (const file of files) file.close();
  }
}

/**
 * Whether this rank may start its I/O thread. Ranks share the descriptors, so they try one at a
 * time, each for all that have no thread yet. No trial then takes what an earlier one counted on.
 */
export function reserveDescriptors(open: () => Deno.FsFile): boolean {
  const { words } = heap, index = IO_THREADS >> 2;
  let state: number;
  while ((state = Atomics.or(words, index, LOCKED)) & LOCKED) {
    if (Atomics.wait(words, index, state, LOCK_WAIT_MS) === "timed-out") return false;
  }
  const threadsToCome = Math.max(1, setup.threads - state / ONE_THREAD);
  const granted = canOpen(threadsToCome * PER_THREAD + SPARE, open);
  Atomics.store(words, index, granted ? state + ONE_THREAD : state);
  Atomics.notify(words, index);
  return granted;
}
