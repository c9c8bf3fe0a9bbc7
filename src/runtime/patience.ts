// How long a wait has lasted, and what follows from that: a warning, and then a TIMEOUT.

import { listRanks } from "../core/counts.ts";
import { MpiError } from "../core/errors.ts";
import { callSite } from "./call_site.ts";
import { rankState, setup } from "./rank_state.ts";
import type { Waitable } from "./task.ts";
import { suggestCheck } from "./warnings.ts";

const { timeout, stall } = setup;

/**
 * A waiting rank looks about and reads the clock at least this often, in ms. That is sooner than
 * the rank that gave it work can count as stuck, so a missed wake-up is never taken for a deadlock.
 */
export const LONGEST_NAP: number = Math.min(250, Math.max(50, Math.min(timeout, stall) / 8));

let lastReading = 0, running = 0;

/** Milliseconds, less those for which the whole job was suspended, as by Ctrl-Z. */
export function runningTime(now: number = performance.now()): number {
  running += Math.min(now - lastReading, 2 * LONGEST_NAP);
  lastReading = now;
  return running;
}

function describeWait(subject: Waitable): string {
  const missing = subject.missingRanks();
  const who = missing.length > 0 ? `: ${listRanks(missing)} had not arrived` : "";
  return `in ${subject.describe()}${subject.site ?? callSite()}${who}${suggestCheck(setup)}`;
}

/** The clock of one wait. */
export class Patience {
  #since = 0;
  #warned = false;

  start(now: number): this {
    this.#since = runningTime(now);
    this.#warned = false;
    return this;
  }

  /** Warns or throws if it is time to, and returns how many ms the wait may now sleep. */
  check(subject: Waitable, now: number): number {
    const waited = runningTime(now) - this.#since, { rank } = rankState;
    if (subject.patient) return LONGEST_NAP;
    if (waited > timeout) {
      const message = `Rank ${rank} waited more than ${timeout} ms ${describeWait(subject)}`;
      throw new MpiError("TIMEOUT", message, { rank });
    }
    if (waited > stall && !this.#warned) {
      this.#warned = true;
      const what = `has waited for ${stall / 1000} s ${describeWait(subject)}`;
      console.warn(`mpi4deno: warning: rank ${rank} ${what}`);
    }
    return Math.min(LONGEST_NAP, timeout - waited + 1);
  }
}
