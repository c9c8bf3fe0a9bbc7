// Awaiting: the same progress as a blocking wait, with the event loop left free.

import { setImmediate } from "node:timers";
import { heap } from "./heap.ts";
import { AWAITING, BELL, threadRecord } from "./layout.ts";
import { isWatching, progress } from "./progress.ts";
import { setup } from "./rank_state.ts";
import type { Task } from "./task.ts";
import { armBell, crowded, timeoutError } from "./wait.ts";

/** One `await` of a task. */
export interface Waiter {
  readonly task: Task;
  readonly deadline: number;
  readonly site: string;
  reject(error: unknown): void;
}

const bell = threadRecord(setup.thread) + BELL >> 2;
/** In order of arrival, and so of deadline. */
const waiters = new Set<Waiter>();
let driving = false;

// Going through the event loop costs 25 µs or more, so a reply that is nearly here is worth a spin.
const SPIN_ROUNDS = crowded ? 0 : 200;
/** Timers have a grain of 1 ms, so unannounced work is polled on every turn for a while first. */
const EAGER_TURNS = 200;

export function nextTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}

/** Keeps operations advancing in the background until the waiter is removed or rejected. */
export function addWaiter(waiter: Waiter): void {
  waiters.add(waiter);
  if (driving) Atomics.notify(heap.words, bell);
  else void drive();
}

export function removeWaiter(waiter: Waiter): void {
  if (waiters.delete(waiter) && waiters.size === 0) Atomics.notify(heap.words, bell);
}

/** Rejects the waiters whose time is up, and returns the milliseconds until the next one's is. */
function expire(): number {
  if (setup.timeout === Infinity) return Infinity;
  for (const waiter of waiters) {
    const remaining = waiter.deadline - performance.now();
    if (remaining > 0) return remaining;
    waiters.delete(waiter);
    waiter.reject(timeoutError(waiter.task, waiter.site));
  }
  return 0;
}

async function drive(): Promise<void> {
  driving = true;
  let keepAlive: ReturnType<typeof setInterval> | undefined;
  try {
    for (let round = 0; round < SPIN_ROUNDS && waiters.size > 0; round++) {
      if (!progress()) Atomics.pause();
    }
    for (let quietTurns = 0; waiters.size > 0; quietTurns++) {
      const armed = armBell(AWAITING, 0);
      const moved = progress();
      const span = Math.min(expire(), isWatching() ? 1 : Infinity);
      if (waiters.size === 0) break;
      if (moved) quietTurns = 0;
      if (moved || (isWatching() && quietTurns < EAGER_TURNS)) await nextTurn();
      else {
        // A pending waitAsync does not keep the event loop alive.
        keepAlive ??= setInterval(() => {}, 2 ** 30);
        await Atomics.waitAsync(heap.words, bell, armed, span).value;
      }
    }
  } catch (error) {
    for (const waiter of waiters) waiter.reject(error);
    waiters.clear();
  } finally {
    clearInterval(keepAlive);
    driving = false;
  }
}
