// Keeping ranks on cores of their own, without pinning them, which would set jobs against each
// other. Linux often wakes two ranks on one core and leaves them there for tens of milliseconds,
// and a round trip between them then takes 13 µs instead of 1.

import { allowedCores, currentCore, setAllowedCores, yieldCore } from "../../ffi/libc.ts";
import { heap } from "./heap.ts";
import { CORE, threadRecord } from "./layout.ts";
import { setup } from "./rank_state.ts";

/** A yield that lasts longer than this many ms has let another thread run on this core. */
const CONTENDED_YIELD = 0.003;
/** On a busy machine the scheduler may have its reasons, so a rank insists only this often. */
const MS_BETWEEN_MOVES = 4;
let lastMove = -Infinity;

function announceCore(): number {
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

function moveAwayFrom(cores: readonly number[]): boolean {
  const allowed = allowedCores(), free = allowed.slice();
  for (const core of cores) if (core >= 0) free[core >> 3]! &= ~(1 << (core & 7));
  if (!setAllowedCores(free)) return false;
  setAllowedCores(allowed);
  announceCore();
  return true;
}

/** Yields, and leaves this core if another rank is on it. Says whether it has to go on sharing. */
export function yieldOrMove(): boolean {
  const core = announceCore(), start = performance.now();
  yieldCore();
  const now = performance.now();
  if (now - start < CONTENDED_YIELD) return false;
  const taken = otherRanksCores();
  if (!taken.includes(core)) return false;
  if (core < 0 || now - lastMove < MS_BETWEEN_MOVES) return true;
  lastMove = now;
  return !moveAwayFrom(taken);
}
