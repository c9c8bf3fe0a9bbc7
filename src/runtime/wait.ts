// Blocking: spin, then yield, then sleep. Every wait in the library is this loop:
//
//     for (let round = 0; !ready();) round = idle(round, subject);

import { yieldCore } from "../../ffi/libc.ts";
import { listRanks } from "../core/counts.ts";
import { MpiError } from "../core/errors.ts";
import { yieldOrMove } from "./cores.ts";
import { callSite, declareStuck } from "./deadlock.ts";
import { heap } from "./heap.ts";
import { failJob } from "./job.ts";
import { ASLEEP, AWAITING, BELL, threadRecord, WATCHED_SHIFT } from "./layout.ts";
import { isWatching, progress } from "./progress.ts";
import { rankState, setup } from "./rank_state.ts";
import type { Task, Waitable } from "./task.ts";

const { words, load, compareExchange } = heap;
const { ffi, timeout } = setup;
const bell = threadRecord(setup.thread) + BELL;

/** With more ranks than cores, a spinning rank only delays the one that it waits for. */
export const crowded: boolean = setup.threads > setup.cores;
// A round of spinning takes about 50 ns, a yield 1.3 µs, and waking a sleeper 25 µs or more.
const SPIN_ROUNDS = crowded ? 0 : ffi ? 512 : 16384;
// Each yield runs every other rank on the core, so the more they are, the sooner a rank sleeps.
const YIELDS = Math.ceil(1024 * Math.min(1, setup.cores / setup.threads));
const YIELD_ROUNDS = SPIN_ROUNDS + (ffi ? YIELDS : 0);
/**
 * Before its first round, a hot wait reads its one word this many times, for about 3 µs. That
 * notices a change in a few ns, where a round with its Atomics.pause takes 60.
 */
export const GLANCES: number = crowded ? 0 : 2048;
/** Round 0 starts the clock, so a wait that has seen progress goes back to this one. */
const RESTART = 1;
const ARM = RESTART + YIELD_ROUNDS;

/** Capturing a stack costs 23 µs, so a rank says where it waits only after this many ms. */
const STUCK_AFTER = 400;

let deadline = Infinity;
let sleeps = 0;

/** It shrinks while this rank has to share its core with another, who cannot answer a spinner. */
let spinRounds = SPIN_ROUNDS;

/** Lets a little time pass, without sleeping. */
export function relax(round: number): void {
  if (round < spinRounds || !ffi) Atomics.pause();
  else if (round > spinRounds || crowded) yieldCore();
  else spinRounds = yieldOrMove() ? Math.max(8, spinRounds >> 2) : SPIN_ROUNDS;
}

export function timeoutError(subject: Waitable, site: string): MpiError {
  const missing = subject.missingRanks();
  const who = missing.length > 0 ? `: ${listRanks(missing)} had not arrived` : "";
  return new MpiError(
    "TIMEOUT",
    `Rank ${rankState.rank} waited more than ${timeout} ms in ${subject.describe()}${site}${who}`,
    { rank: rankState.rank },
  );
}

/** Asks to be woken, replacing the bits that `keep` leaves out. Returns the bell's new value. */
export function armBell(bits: number, keep: number): number {
  for (;;) {
    const old = load(bell), armed = old & keep | bits;
    if (compareExchange(bell, old, armed) === old) return armed;
  }
}

/** Sleeps until woken, and says whether it was. The caller has looked for work since arming. */
function sleep(naps: number, subject: Waitable): boolean {
  const armed = load(bell);
  if ((armed & ASLEEP) === 0) return true;
  const remaining = () => deadline - performance.now();
  const span = isWatching() ? Math.min(0.02 * naps, 1) : STUCK_AFTER;
  if (Atomics.wait(words, bell >> 2, armed, Math.min(span, remaining())) !== "timed-out") {
    return true;
  }
  if (isWatching() || remaining() <= 0) return false;
  const stuck = declareStuck(armed, subject);
  if (stuck !== 0) Atomics.wait(words, bell >> 2, stuck, remaining());
  armBell(0, AWAITING);
  return true;
}

/** One step of a wait: advances other work, or lets time pass. Returns the next round. */
export function idle(round: number, subject: Waitable): number {
  if (timeout !== Infinity) {
    if (round === 0) deadline = subject.patient ? Infinity : performance.now() + timeout;
    else if (performance.now() > deadline) throw timeoutError(subject, callSite());
  }
  if (progress()) return RESTART;
  if (round < ARM) {
    // A rank that has returned leaves its core to the launcher, which may still be calling others.
    if (subject.patient || (!ffi && round > spinRounds)) return ARM;
    if (YIELD_ROUNDS > 0) relax(round);
    return round + 1;
  }
  if (round === ARM) {
    // With no yield, a long spin is costly on a shared core. But ranks that never outspin a slow
    // wake-up go on waking each other, at 250 µs a call. So one sleep in eight is followed by one.
    if (!ffi) spinRounds = ++sleeps % 8 === 0 ? SPIN_ROUNDS : SPIN_ROUNDS >> 4;
    // The caller looks once more before the next round sleeps, so no wake-up is lost.
    armBell(ASLEEP | (subject.watched ?? -1) + 1 << WATCHED_SHIFT, AWAITING);
    return round + 1;
  }
  return sleep(round - ARM, subject) ? RESTART : round + 1;
}

/** Blocks until a task ends, and returns its result. After a TIMEOUT the task is still pending. */
export function waitFor<T>(task: Task<T>): T {
  for (let round = 0; !task.done;) round = idle(round, task);
  return task.result();
}

/** The same for a task that no request holds: one that cannot be withdrawn stops the job. */
export function complete<T>(task: Task<T>): T {
  try {
    return waitFor(task);
  } catch (error) {
    if (!task.done && !task.cancel()) task.reject(failJob(error));
    throw error;
  }
}
