// Whether other processes want this job's cores. If they do, each yield gives a time slice away, and
// small calls take a hundred times as long as they do for ranks that sleep at once.

import { platform, processTime, setTimeSlice } from "../../ffi/libc.ts";
import { heap } from "./heap.ts";
import { ABSTINENCE, YIELDS_FROM } from "./layout.ts";
import { setup } from "./rank_state.ts";

const { doubles } = heap;
const CORES = Math.min(setup.threads, setup.cores);
/** Each thread's clock starts when it does. */
const ORIGIN = performance.timeOrigin;

/** A yield that lasts this many ms has given a time slice away. */
const LOST_SLICE = 0.7;
/** The kernel counts a running thread's time only at each tick, so this many ms are needed to tell. */
const SAMPLE_MS = 3 * platform.tickMs;
/** How many ms the ranks do without yields after a lost slice: at first, and if losses go on. */
const LEAST_ABSTINENCE = 50, MOST_ABSTINENCE = 1600;

export const load = {
  /** Whether this process has lately had its cores to itself. */
  isOwn: false,
};
/** With these, a rank that is woken does not wait for the slice of another process to end. */
const SHORT_SLICE_NS = 100_000;
let hasShortSlices = false;
let sampledAt = -Infinity, usedThen = 0, usedBeforeYield = 0;

export function mayYield(now: number): boolean {
  if (!setup.ffi) return false;
  const may = ORIGIN + now >= doubles[YIELDS_FROM >> 3]!;
  if (!may && !hasShortSlices) setTimeSlice(SHORT_SLICE_NS);
  hasShortSlices ||= !may;
  return may;
}

export function beforeYield(now: number): void {
  if (load.isOwn && now - sampledAt < SAMPLE_MS) return;
  usedBeforeYield = processTime();
  if (now - sampledAt < SAMPLE_MS) return;
  load.isOwn = (usedBeforeYield - usedThen | 0) / 1000 > 0.75 * CORES * (now - sampledAt);
  if (load.isOwn) doubles[ABSTINENCE >> 3] = 0;
  [sampledAt, usedThen] = [now, usedBeforeYield];
}

/** V8's compiler and ranks that compute also make yields long, and are no reason to stop them. */
export function afterYield(took: number, now: number): void {
  if (took < LOST_SLICE || load.isOwn || !mayYield(now)) return;
  if ((processTime() - usedBeforeYield | 0) / 1000 > Math.max(0.8, 0.4 * CORES) * took) return;
  const ms = Math.min(MOST_ABSTINENCE, 4 * doubles[ABSTINENCE >> 3]! || LEAST_ABSTINENCE);
  doubles[ABSTINENCE >> 3] = ms;
  doubles[YIELDS_FROM >> 3] = ORIGIN + now + ms;
}
