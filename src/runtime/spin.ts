// What a waiting rank does before it sleeps. Waking a sleeper takes 25 µs or more, so on a core of
// its own a rank spins for a while. On a core that it shares with other ranks it yields. On a
// machine that is busy with other work it does neither: each yield would give a time slice away.

import { yieldCore } from "../../ffi/libc.ts";
import { announceCore, leaveSharedCore } from "./cores.ts";
import { afterYield, beforeYield, load, mayYield } from "./machine_load.ts";
import { setup } from "./rank_state.ts";

const { ffi, threads, cores } = setup;

/** With more ranks than cores, a spinning rank only delays the one that it waits for. */
export const crowded: boolean = threads > cores;

const GLANCES_PER_MS = 600_000;
/** As long as a rank looks at one thing while others wait for its attention. */
export const FEW_GLANCES: number = crowded ? 0 : 128;
/** About 25 µs. */
const MANY_GLANCES = crowded ? 0 : 16_384;

/**
 * How many times a rank looks for what it waits for, inside WebAssembly, before it comes here. Most
 * waits end within that, and the others take few rounds, so V8 has no cause to compile what follows.
 */
export const spin = { glances: MANY_GLANCES, laterGlances: MANY_GLANCES };

const SPIN_MS = ffi ? 2 : 0.5;
/** Each yield runs every other rank on the core, so the more they are, the sooner a rank sleeps. */
const CROWDED_YIELDS = Math.ceil(1024 * cores / threads);
/** A yield that lasts longer than this many ms has let another thread run on this core. */
const CONTENDED_YIELD = 0.003;
/** Ranks that always sleep go on waking each other. So now and then one outspins a wake-up. */
const SLEEPS_PER_TRIAL = 256;

let spinUntil = 0, wokeAt = 0, sleeps = 0;

/** Reading the clock adds a third to a yield, so crowded ranks skip it this often while all is well. */
const UNTIMED_YIELDS = 15;
let untimedYields = 0;

/** Yields if that is known to be the right thing, and says whether it did. */
export function yieldBriefly(): boolean {
  if (untimedYields === 0) return false;
  untimedYields--;
  yieldCore();
  return true;
}

/** Lets a little time pass, in round 1, 2, ... of a wait. Says whether it is time to sleep instead. */
export function linger(round: number, now: number): boolean {
  if (!mayYield(now)) return crowded || spinWithoutYield(round, now);
  if (round === 1) spinUntil = now + SPIN_MS;
  if (crowded ? round > CROWDED_YIELDS : now > spinUntil) return true;
  if (!crowded) announceCore();
  beforeYield(now);
  yieldCore();
  const end = performance.now(), took = end - now;
  afterYield(took, end);
  if (crowded && load.isOwn) untimedYields = UNTIMED_YIELDS;
  if (crowded) return false;
  // Another rank on this core cannot answer a spinner.
  const isShared = took > CONTENDED_YIELD && !leaveSharedCore(end);
  spin.glances = isShared ? FEW_GLANCES : MANY_GLANCES;
  spin.laterGlances = isShared ? FEW_GLANCES : 8 * MANY_GLANCES;
  return false;
}

/** A spin may be keeping its peer off the core, so it wastes at most half of the time awake. */
function spinWithoutYield(round: number, now: number): boolean {
  if (round === 1) {
    const ms = sleeps % SLEEPS_PER_TRIAL === 0 ? SPIN_MS : Math.min(SPIN_MS, (now - wokeAt) / 2);
    spin.glances = spin.laterGlances = Math.min(MANY_GLANCES, ms * GLANCES_PER_MS) | 0;
    spinUntil = ms > 0.005 ? now + ms : 0;
  }
  return now > spinUntil;
}

export function noteWaking(now: number): void {
  wokeAt = now;
  sleeps++;
  if (!mayYield(now)) spin.glances = spin.laterGlances = FEW_GLANCES;
}
