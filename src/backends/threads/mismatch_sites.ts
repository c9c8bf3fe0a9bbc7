// A MISMATCH gives the source line of each rank that is still in its call. Only a rank itself can
// read its stack, so the one that finds the mismatch asks the other, and waits a moment for it.

import { control, heap } from "../../runtime/heap.ts";
import { jobStopped, wake } from "../../runtime/job.ts";
import { SITE_STATE, SITE_TEXT, SITE_TEXT_BYTES, threadRecord } from "../../runtime/layout.ts";
import { setup } from "../../runtime/rank_state.ts";

const ASKED = 1, TOLD = 2;
/** A rank that computes has left its call, and does not answer. */
const PATIENCE_MS = 200;
/** So many fit in a thread's record. */
const MOST_TOLD = 4;
const own = threadRecord(setup.thread);

/** Names a call among all the job's: its board, and its round there. */
export type CallKey = string;

/** A call that a rank is in, and where it made it. */
export type SitedCall = readonly [call: CallKey, site: string];

function tell(calls: readonly SitedCall[]): void {
  // A peer may be reading an earlier answer.
  if (heap.load(own + SITE_STATE) === TOLD) return;
  control.writeJson(own + SITE_TEXT, SITE_TEXT_BYTES, calls.slice(-MOST_TOLD));
  heap.store(own + SITE_STATE, TOLD);
  Atomics.notify(heap.words, own + SITE_STATE >> 2);
}

/** `calls` gives those that this rank is in. */
export function answerIfAsked(calls: () => SitedCall[]): void {
  if (heap.words[own + SITE_STATE >> 2] === ASKED) tell(calls());
}

/** Tells this rank's site, and returns that of another thread, if that is in the call. */
export function swapSites(call: CallKey, ours: string, thread: number): string {
  const theirs = threadRecord(thread);
  tell([[call, ours]]);
  heap.compareExchange(theirs + SITE_STATE, 0, ASKED);
  for (let waited = 0; waited < PATIENCE_MS && !jobStopped(); waited += 5) {
    wake(thread);
    if (Atomics.wait(heap.words, theirs + SITE_STATE >> 2, ASKED, 5) === "timed-out") continue;
    return new Map(control.readJson<SitedCall[]>(theirs + SITE_TEXT)).get(call) ?? "";
  }
  return "";
}
