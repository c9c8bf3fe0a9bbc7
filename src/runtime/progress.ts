// Advancing everything that this rank has under way.

import { heap } from "./heap.ts";
import * as job from "./job.ts";
import * as layout from "./layout.ts";
import { onReset, setup } from "./rank_state.ts";

const { words } = heap;
const { failJob, stopError, stopped } = job;
const SEAT = layout.seatWord(setup.seat);

/** Does what it can without waiting, and says whether anything moved. */
export type Poller = () => boolean;

/** Work that other ranks announce by waking this one. */
export interface Transport {
  /** As a Poller, but it may first look that many times for something to come. */
  poll(glances: number): boolean;
  /** Called before this rank sleeps, once it has asked to be woken. */
  beforeSleep(): void;
  /** Looks for whatever would end or explain a long wait better than "deadlock" does. */
  audit(): void;
}

/** The back end fills it in. */
export const transport: Transport = { poll: () => false, beforeSleep() {}, audit() {} };

/** Whether there is anything in `outside` or `deferred`. */
const side = { busy: false };
const outside = new Set<Poller>();
let deferred: (() => void)[] = [];

onReset(() => {
  outside.clear();
  deferred = [];
});

/**
 * Polls for work that ends unannounced, such as a CUDA stream, file I/O or a libmpi request, until
 * the returned function is called. Meanwhile the rank takes only short naps, and is never stuck.
 */
export function watch(poller: Poller): () => void {
  outside.add(poller);
  side.busy = true;
  return () => outside.delete(poller);
}

export function isWatching(): boolean {
  return outside.size > 0;
}

/** The poller of a rank that has no work under way, but waits for a change that nobody announces. */
export const KEEP_LOOKING: Poller = () => false;

export function countWatchedWork(): number {
  return outside.size - (outside.has(KEEP_LOOKING) ? 1 : 0);
}

/** Runs `step` in the next `progress`, when no transport is in the middle of anything. */
export function defer(step: () => void): void {
  deferred.push(step);
  side.busy = true;
}

function advanceSideWork(): boolean {
  let moved = false;
  for (const poll of outside) moved = poll() || moved;
  while (deferred.length > 0) {
    const steps = deferred;
    deferred = [];
    for (const step of steps) step();
    moved = true;
  }
  side.busy = outside.size > 0;
  return moved;
}

/** Advances all operations once, and says whether any moved. Throws if the job has stopped. */
export function progress(glances = 0): boolean {
  if (words[SEAT >> 2] !== 0 || stopped.by !== undefined) throw stopError();
  try {
    const moved = transport.poll(side.busy ? 0 : glances);
    return (side.busy && advanceSideWork()) || moved;
  } catch (error) {
    // Peers cannot finish what this rank has dropped halfway.
    throw failJob(error);
  }
}
