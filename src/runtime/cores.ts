// Keeping ranks on cores of their own, without pinning them, which would set jobs against each
// other. Linux often wakes two ranks on one core and leaves them there for tens of milliseconds,
// and a round trip between them then takes 13 µs instead of 1.

import { currentCore, leaveCores } from "../../ffi/libc.ts";
import { heap } from "./heap.ts";
import { CORE, threadRecord } from "./layout.ts";
import { setup } from "./rank_state.ts";

/** On a busy machine the scheduler may have its reasons, so a rank insists only this often. */
const MS_BETWEEN_MOVES = 4;
let lastMove = -Infinity;

export function announceCore(): number {
  const core = currentCore();
  heap.store(threadRecord(setup.thread) + CORE, core + 1);
  return core;
}

/** Where the other ranks last said that they were. */
function otherRanksCores(): number[] {
  return Array.from({ length: setup.threads }, (_, thread) => thread)
    .filter((thread) => thread !== setup.thread)
    .map((thread) => heap.load(threadRecord(thread) + CORE) - 1);
}

/** Leaves this core if another rank is on it. Says whether it now has one to itself. */
export function leaveSharedCore(now: number): boolean {
  const core = announceCore(), taken = otherRanksCores();
  if (!taken.includes(core)) return true;
  if (core < 0 || now - lastMove < MS_BETWEEN_MOVES) return false;
  lastMove = now;
  if (!leaveCores(taken)) return false;
  announceCore();
  return true;
}
