// Blocking: look, linger, then sleep. Every wait in the library is `block`, or this loop:
//
//     for (let round = 0; !ready();) round = idle(round, subject);

import { declareStuck, lookout, STUCK_AFTER } from "./deadlock.ts";
import { heap } from "./heap.ts";
import { failJob } from "./job.ts";
import { ASLEEP, AWAITING, BELL, threadRecord } from "./layout.ts";
import { Patience } from "./patience.ts";
import * as requests from "./pending.ts";
import * as advancing from "./progress.ts";
import { setup } from "./rank_state.ts";
import * as spinning from "./spin.ts";
import type { Task, Waitable } from "./task.ts";

const { words, load, compareExchange } = heap;
const { activity, refuseInCombine } = requests;
const { isWatching, progress, transport } = advancing;
const { crowded, FEW_GLANCES, linger, noteWaking, spin, yieldBriefly } = spinning;
const bell = threadRecord(setup.thread) + BELL;

/** Round 0 starts the clock, so a wait that has seen progress goes back to this one. */
const RESTART = 1;
/** A poll of libmpi takes no longer than reading the clock, so these rounds leave it alone. */
const POLLING_ROUNDS = setup.threads === 1 ? 512 : 0;
/** The round in which a rank has asked to be woken. Those after it count its naps. */
const ARMED = 1 << 24;

/** The most ms that a rank sleeps between two looks at work that ends unannounced. */
export const polling = { longestNap: 1 };

const patience = new Patience();
let armedAt = 0;

/** Asks to be woken, replacing the bits that `keep` leaves out. Returns the bell's new value. */
export function armBell(bits: number, keep: number): number {
  for (;;) {
    const old = load(bell), armed = old & keep | bits;
    if (compareExchange(bell, old, armed) === old) return armed;
  }
}

/** Sleeps for at most `span` ms, and says whether it was woken. */
function sleep(naps: number, span: number, now: number, subject: Waitable): boolean {
  let armed = load(bell);
  if ((armed & ASLEEP) === 0) return true;
  if (isWatching()) span = Math.min(span, 0.02 * naps, polling.longestNap);
  // Senders look at the bell with no fence, so one may have missed it just as it was armed.
  else if (naps === 1 && !crowded) span = Math.min(span, 20);
  else if (now - armedAt < STUCK_AFTER) span = Math.min(span, armedAt + STUCK_AFTER + 1 - now);
  else if ((armed = declareStuck(armed, subject)) === 0) return true;
  return Atomics.wait(words, bell >> 2, armed, span) !== "timed-out";
}

/** One step of a wait: advances other work, or lets time pass. Returns the next round. */
export function idle(round: number, subject: Waitable): number {
  const isBrief = round < 2 || round >= ARMED || subject.patient;
  const moved = progress(isBrief ? FEW_GLANCES : spin.laterGlances);
  if (!moved && round > 0 && round < POLLING_ROUNDS) return round + 1;
  const now = performance.now();
  if (round === 0) patience.start(now);
  const span = patience.check(subject, now);
  if (setup.check) {
    if (round === 0) lookout.posted?.begin(now);
    if (lookout.posted?.isStill(now)) lookout.posted.report(subject);
  }
  if (moved) return round >= ARMED ? wakeUp(now) : RESTART;
  if (round >= ARMED) {
    if (sleep(round - ARMED + 1, span, now, subject)) return wakeUp(performance.now());
    transport.beforeSleep();
    return round + 1;
  }
  if (round < POLLING_ROUNDS) return RESTART;
  round = Math.max(round, RESTART);
  // A rank that has returned leaves its core to the launcher, which may still be calling others.
  if (!subject.patient && !linger(round - Math.max(0, POLLING_ROUNDS - 1), now)) return round + 1;
  // The next round looks once more before it sleeps, so no wake-up is lost.
  armBell(ASLEEP, AWAITING);
  transport.beforeSleep();
  armedAt = now;
  return ARMED;
}

function wakeUp(now: number): number {
  if ((load(bell) & ASLEEP) !== 0) armBell(0, AWAITING);
  noteWaking(now);
  return RESTART;
}

/** So many looks may end in a yield, or in a message for another task, before a wait starts its clock. */
const QUICK_LOOKS = 8;

/** Blocks until a task ends. After a TIMEOUT it is still pending. */
export function block(task: Task): void {
  if (activity.combining) refuseInCombine();
  for (let looks = QUICK_LOOKS; !task.done && looks > 0; looks--) {
    if (!progress(spin.glances) && !(crowded && yieldBriefly())) break;
  }
  if (!task.done) blockLong(task);
}

/** How many rounds `blockBriefly` takes. It shrinks while they are in vain. */
let briefRounds = QUICK_LOOKS;

/** Blocks for about as long as going through the event loop would take, or until a task ends. */
export function blockBriefly(task: Task): void {
  for (let round = 1; round <= briefRounds; round++) {
    const moved = progress(spin.glances);
    if (task.done) return void (briefRounds = QUICK_LOOKS);
    if (!moved && !yieldBriefly() && linger(round, performance.now())) break;
  }
  briefRounds = Math.max(2, briefRounds >> 1);
}

function blockLong(task: Task): void {
  for (let round = 0; !task.done;) round = idle(round, task);
}

/** Blocks until a task ends, and returns its result. */
export function waitFor<T>(task: Task<T>): T {
  block(task);
  return task.result();
}

/** The same for a task that no request holds: one that cannot be withdrawn stops the job. */
export function complete<T>(task: Task<T>): T {
  try {
    if (!task.done) block(task);
  } catch (error) {
    if (!task.done && !task.cancel()) task.reject(failJob(error));
    throw error;
  }
  if (task.failed) throw task.value;
  return task.value as T;
}
