// A MISMATCH gives the source line of each rank that is still in its call. Only a rank itself can
// read its stack, so the one that finds the mismatch asks the other, and waits a moment for it.

import { callSite } from "../../runtime/call_site.ts";
import { control, heap } from "../../runtime/heap.ts";
import { jobStopped, wake } from "../../runtime/job.ts";
import { SITE_STATE, SITE_TEXT, SITE_TEXT_BYTES, threadRecord } from "../../runtime/layout.ts";
import { setup } from "../../runtime/rank_state.ts";

const ASKED = 1, TOLD = 2;
/** A rank that computes has left its call, and does not answer. */
const PATIENCE_MS = 200;
const own = threadRecord(setup.thread);

/** Names a call among all the job's: its board, and its round there. */
export type CallKey = string;

function tell(calls: readonly CallKey[], site: string): void {
  // A peer may be reading an earlier answer.
  if (heap.load(own + SITE_STATE) === TOLD) return;
  control.writeJson(own + SITE_TEXT, SITE_TEXT_BYTES, { calls, site });
  heap.store(own + SITE_STATE, TOLD);
  Atomics.notify(heap.words, own + SITE_STATE >> 2);
}

/** `calls` gives those that this rank is in. */
export function answerIfAsked(calls: () => CallKey[]): void {
  if (heap.words[own + SITE_STATE >> 2] === ASKED) tell(calls(), callSite());
}

/** The sites of this rank and of another thread, for those of them that are in the call. */
export function sitesOf(call: CallKey, isInIt: boolean, thread: number): [string, string] {
  const ours = isInIt ? callSite() : "", theirs = threadRecord(thread);
  tell([call], ours);
  heap.compareExchange(theirs + SITE_STATE, 0, ASKED);
  for (let waited = 0; waited < PATIENCE_MS && !jobStopped(); waited += 5) {
    wake(thread);
    if (Atomics.wait(heap.words, theirs + SITE_STATE >> 2, ASKED, 5) === "timed-out") continue;
    const { calls, site } = control.readJson<{ calls: CallKey[]; site: string }>(
      theirs + SITE_TEXT,
    );
    return [ours, calls.includes(call) ? site : ""];
  }
  return [ours, ""];
}
