// Stopping a job, and the guard that makes it safe while ranks use each other's addresses.
//
// A thread raises COPYING and then checks that the job runs. A thread that is about to release
// memory stops the job and then waits for every COPYING to fall. One of the two sees the other.

import * as libc from "../../ffi/libc.ts";
import { MpiError, summarize } from "../core/errors.ts";
import type { StopCause } from "./control.ts";
import { control, heap } from "./heap.ts";
import * as layout from "./layout.ts";
import { onReset, rankState, setup } from "./rank_state.ts";

const { words, load, store, storeThenLoad, exchange } = heap;
const { BELL, COPYING, DISMISSED, seatWord, STATE, threadRecord } = layout;
const { copyBytes } = libc;
const { thread, threads } = setup;
const copying = threadRecord(thread) + COPYING;
const SEAT = seatWord(setup.seat);

/** Kept locally, because a pool wipes the heap before this thread learns of the next call. */
export const stopped: { by: StopCause | undefined } = { by: undefined };
onReset(() => stopped.by = undefined);

/** Whether the launcher has given this thread up. Its part of the heap is then another's. */
export function isDismissed(): boolean {
  return (load(SEAT) & DISMISSED) !== 0;
}

/** Waits out the copies in flight in a stopped job. After it, no peer touches this rank's memory. */
export function withdraw(): StopCause {
  const dismissed = isDismissed();
  if (!dismissed) store(copying, 0);
  if (stopped.by) return stopped.by;
  for (let peer = 0; peer < threads; peer++) {
    while (Atomics.wait(words, threadRecord(peer) + COPYING >> 2, 1, 0.1) !== "not-equal");
  }
  const message = `Rank ${rankState.rank} was lost, and this thread no longer serves it`;
  return stopped.by = dismissed ? { code: "ABORTED", message } : control.cause();
}

/** What a call throws in a stopped job. */
export function stopError(): MpiError {
  const { code, message, rank } = withdraw();
  // These two are nobody's fault in particular, so every rank is told the same.
  if (code === "MISMATCH" || code === "DEADLOCK") return new MpiError(code, message, { rank });
  return new MpiError("ABORTED", `The job was stopped. ${message}`, { rank });
}

export function jobStopped(): boolean {
  return stopped.by !== undefined || load(STATE) !== 0 || isDismissed();
}

/** It may notice a moment late, so it is no check to make before a copy or a sleep. */
export function throwIfStopped(): void {
  if (words[SEAT >> 2] !== 0 || stopped.by !== undefined) throw stopError();
}

/** Arguments that fill 128 KiB of stack, which is enough to compile and run the reporting. */
const STACK_PROBE = { length: 16384 };

function stop<E>(error: E, cause: StopCause): E {
  // An overflow must come before the job is marked as stopped, or nobody would ever say why.
  if (!stopped.by) Reflect.apply(jobStopped, undefined, STACK_PROBE);
  if (stopUnreported(cause)) rankState.report(error, cause.code !== "RANK_FAILED");
  withdraw();
  return error;
}

/** Stops the job, and says whether it was running. `withdraw` must follow. */
export function stopUnreported(cause: StopCause): boolean {
  return !stopped.by && !isDismissed() && control.stop(cause);
}

/** Stops the job for a fault that all ranks share. Returns the error, for the caller to throw. */
export function failTogether(error: MpiError): MpiError {
  return stop(error, { code: error.code, message: error.message, rank: error.rank });
}

/** Stops the job because of this rank. Returns the error, for the caller to throw. */
export function failJob<E>(error: E): E {
  const { rank } = rankState;
  const what = summarize(error);
  return stop(error, { code: "RANK_FAILED", message: `Rank ${rank} failed with ${what}`, rank });
}

/** Begins using other ranks' addresses. Nothing before `endCopy` may wait or run a user's code. */
export function beginCopy(): void {
  if (storeThenLoad(copying, 1, STATE) !== 0 || stopped.by !== undefined) throw stopError();
}

export function endCopy(): void {
  store(copying, 0);
}

/** Large enough for memcpy to bypass the cache, and small enough to notice a failure at once. */
const PIECE_BYTES = 64 * 2 ** 20;

/** Copies to or from another rank's address, between `beginCopy` and `endCopy`. */
export function copyAcross(to: number, from: number, bytes: number): void {
  for (; bytes > PIECE_BYTES; bytes -= PIECE_BYTES, to += PIECE_BYTES, from += PIECE_BYTES) {
    copyBytes(to, from, PIECE_BYTES);
    throwIfStopped();
  }
  copyBytes(to, from, bytes);
}

/** Wakes a thread if it sleeps. Call it after an atomic store that gives the thread work. */
export function wake(peer: number): void {
  const bell = threadRecord(peer) + BELL;
  if (load(bell) !== 0 && exchange(bell, 0) !== 0) Atomics.notify(words, bell >> 2);
}
