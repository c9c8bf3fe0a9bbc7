// Awaiting: the same progress as a blocking wait, with the event loop left free.

import { holdEventLoop, isEventLoopHeld, nextTurn } from "../core/timers.ts";
import { callSite, captureStack } from "./call_site.ts";
import { declareStuck, lookout, STUCK_AFTER } from "./deadlock.ts";
import { heap } from "./heap.ts";
import { isDismissed, throwIfStopped } from "./job.ts";
import { AWAITING, BELL, threadRecord } from "./layout.ts";
import { LONGEST_NAP, Patience } from "./patience.ts";
import { isWatching, progress, transport } from "./progress.ts";
import { setup } from "./rank_state.ts";
import { FEW_GLANCES } from "./spin.ts";
import type { Task, Waitable } from "./task.ts";
import { armBell } from "./wait.ts";

type Awaited = Waitable & Pick<Task, "done">;

/** One `await` of a task. */
export class Waiter implements Waitable {
  readonly patience: Patience = new Patience().start(performance.now());
  readonly reject: (error: unknown) => void;
  readonly task: Awaited;
  readonly #stack: Error | undefined;

  constructor(task: Awaited, stack: Error | undefined, reject: (error: unknown) => void) {
    this.reject = reject;
    this.task = task;
    this.#stack = stack;
  }

  describe(): string {
    return this.task.describe();
  }

  missingRanks(): number[] {
    return this.task.missingRanks();
  }

  get site(): string {
    return this.#stack ? callSite(this.#stack) : "";
  }
}

const bell = threadRecord(setup.thread) + BELL >> 2;
/** In order of arrival. */
const waiters = new Set<Waiter>();
let driving = false;

/** Timers have a grain of 1 ms, so unannounced work is polled on every turn for a while first. */
const EAGER_TURNS = 200;

/** The awaits of unfinished requests that have begun with no pause between, as in `Promise.all`. */
const burst = { awaits: 0, stack: undefined as Error | undefined };
/** Later ones in a burst are taken to come from the line of the last of these. */
const STACKS_PER_BURST = 16;

/** Whether this rank is in the event loop's hands already, or is about to be. */
export function isAwaiting(): boolean {
  return driving || burst.awaits > 0;
}

/** Notes that an unfinished request is being awaited, and returns the stack that says where. */
export function beginAwait(): Error | undefined {
  if (burst.awaits === 0) void Promise.resolve().then(() => burst.awaits = 0);
  if (burst.awaits++ < STACKS_PER_BURST) burst.stack = captureStack();
  return burst.stack;
}

/** Keeps operations advancing in the background until the waiter is removed or rejected. */
export function addWaiter(waiter: Waiter): void {
  waiters.add(waiter);
  lookout.posted?.begin(performance.now());
  if (driving) Atomics.notify(heap.words, bell);
  else void drive();
}

export function removeWaiter(waiter: Waiter): void {
  if (waiters.delete(waiter) && waiters.size === 0) Atomics.notify(heap.words, bell);
}

export function forgetWaitersOfEnded(): void {
  for (const waiter of waiters) if (waiter.task.done) removeWaiter(waiter);
}

/** Finding the first of a Set passes over all that have left it, so it is done only when due. */
let nextExpiry = 0;

/** Rejects the waiters whose time is up, and returns the milliseconds until the next one's may be. */
function expire(): number {
  const now = performance.now();
  if (now < nextExpiry) return nextExpiry - now;
  for (const waiter of waiters) {
    try {
      const span = waiter.patience.check(waiter, now);
      nextExpiry = now + span;
      return span;
    } catch (error) {
      waiters.delete(waiter);
      waiter.reject(error);
    }
  }
  return LONGEST_NAP;
}

/** All that this rank awaits, for a deadlock report. */
const AWAITED: Waitable = {
  describe() {
    const named = waiters.values().take(3).map(({ task, site }) =>
      task.describe() + site + (task.origin?.remark(site) ?? "")
    );
    const more = waiters.size > 3 ? `, and ${waiters.size - 3} more` : "";
    return `an await of ${[...named].join(", and of ")}${more}`;
  },
  missingRanks: () => [...waiters.values().take(3).flatMap((waiter) => waiter.missingRanks())],
  site: "",
};

async function drive(): Promise<void> {
  driving = true;
  let release: (() => void) | undefined;
  try {
    for (let quietTurns = 0, quietSince = 0; waiters.size > 0; quietTurns++) {
      throwIfStopped();
      let armed = armBell(AWAITING, 0);
      transport.beforeSleep();
      const moved = progress(FEW_GLANCES);
      if (moved) quietTurns = 0;
      if (quietTurns <= 1) quietSince = performance.now();
      // As for a blocking wait, the first nap makes up for a wake-up that may have been missed.
      const span = Math.min(expire(), isWatching() ? 1 : quietTurns < 2 ? 20 : Infinity);
      if (waiters.size === 0) break;
      if (lookout.posted?.isStill(performance.now())) {
        release = void release?.();
        if (!isEventLoopHeld()) lookout.posted.report(AWAITED);
      } else if (moved || (isWatching() && quietTurns < EAGER_TURNS)) {
        await nextTurn();
        continue;
      }
      if (!isWatching() && performance.now() - quietSince > STUCK_AFTER) {
        release = void release?.();
        if (!isEventLoopHeld()) armed = declareStuck(armed, AWAITED) || armed;
      }
      // A pending waitAsync does not keep the event loop alive.
      release ??= holdEventLoop();
      if (await Atomics.waitAsync(heap.words, bell, armed, span).value !== "timed-out") {
        quietTurns = 0;
      }
    }
  } catch (error) {
    for (const waiter of waiters) waiter.reject(error);
    waiters.clear();
  } finally {
    if (!isDismissed()) armBell(0, 0);
    release?.();
    driving = false;
  }
}
