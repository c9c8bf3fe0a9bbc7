// A rank that has slept for long writes down what it waits for and marks itself STUCK. Whoever
// gives it work clears the mark. The last rank to get stuck finds every mark set, and reports.

import type { MpiError } from "../core/errors.ts";
import { deadlockError, type Wait, waitOf } from "./deadlock_report.ts";
import { control, heap } from "./heap.ts";
import { failTogether } from "./job.ts";
import { BELL, EPOCH, STUCK, threadRecord, WAIT_TEXT, WAIT_TEXT_BYTES } from "./layout.ts";
import { transport } from "./progress.ts";
import { setup } from "./rank_state.ts";
import type { Waitable } from "./task.ts";

/** Capturing a stack costs 23 µs, so a rank says where it waits only after this many ms. */
export const STUCK_AFTER = 400;

/** Looks for a deadlock among ranks that share no memory, and so no marks. */
export interface Lookout {
  /** A wait begins. */
  begin(now: number): void;
  /** Whether nothing has happened for long. It is true only now and then. */
  isStill(now: number): boolean;
  /** Says that only another rank can end the wait. Throws if none will. */
  report(subject: Waitable): void;
}

export const lookout: { posted: Lookout | undefined } = { posted: undefined };

/** Marks this rank stuck, unless it has been woken. Returns the bell's new value, or 0. */
export function declareStuck(armed: number, subject: Waitable): number {
  if ((armed & STUCK) !== 0) return armed;
  transport.audit();
  const record = threadRecord(setup.thread);
  if (heap.load(record + BELL) !== armed) return 0;
  const wait = waitOf(subject);
  const fits = new TextEncoder().encode(JSON.stringify(wait)).length + 4 <= WAIT_TEXT_BYTES;
  control.writeJson(record + WAIT_TEXT, WAIT_TEXT_BYTES, fits ? wait : wait.slice(0, 2));
  heap.add(record + EPOCH, 1);
  if (heap.compareExchange(record + BELL, armed, armed | STUCK) !== armed) return 0;
  // Two equal looks prove that there was an instant when all were stuck at once.
  const first = stuckEpochs();
  if (first !== undefined && first === stuckEpochs()) throw failTogether(diagnose());
  return armed | STUCK;
}

/** The sum of all epochs, which only grows, if every rank is stuck. */
function stuckEpochs(): number | undefined {
  let sum = 0;
  for (let thread = 0; thread < setup.threads; thread++) {
    if ((heap.load(threadRecord(thread) + BELL) & STUCK) === 0) return undefined;
    sum += heap.load(threadRecord(thread) + EPOCH);
  }
  return sum;
}

function diagnose(): MpiError {
  return deadlockError(Array.from(
    { length: setup.threads },
    (_, thread) => control.readJson<Wait>(threadRecord(thread) + WAIT_TEXT),
  ));
}
