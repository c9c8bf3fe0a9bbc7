// A rank's part in the threads back end: joining the world, and ending a call together.

import { RETURNED_TEXT } from "../../runtime/deadlock.ts";
import { control, heap } from "../../runtime/heap.ts";
import { HAS_RETURNED, RETURNED, threadRecord } from "../../runtime/layout.ts";
import { transport } from "../../runtime/progress.ts";
import { onReset, setup } from "../../runtime/rank_state.ts";
import type { Waitable } from "../../runtime/task.ts";
import { idle } from "../../runtime/wait.ts";
import type { RankBackend } from "../backend.ts";
import { Board, boards } from "./board.ts";
import { ThreadsChannel } from "./channel.ts";
import { SharedCollectives } from "./collectives/component.ts";
import { drainAll, engine } from "./engine.ts";
import { dropArrivals } from "./leftovers.ts";
import { mailboxes } from "./mailbox.ts";
import { returnBuffers } from "./shared_buffers.ts";

const patiently = (describe: () => string): Waitable => ({
  describe,
  missingRanks: () => [],
  patient: true,
});

/** What RETURNED reads when every rank has returned from the present call. */
let allReturned = 0;
let isEnding = false;
onReset(() => [allReturned, isEnding] = [0, false]);

/** While a rank is in its function, a wait for one that has returned is a deadlock instead. */
const isGone = (thread: number) =>
  isEnding && heap.load(threadRecord(thread) + HAS_RETURNED) === allReturned;

// If ranks enter different collectives and none is kept waiting, the evidence is an unread post.
transport.audit = () => boards.forEach((board) => board.audit(isGone));

/** The other ranks may need this one's part in the collectives that it has only started. */
function finishCollectives(): void {
  for (const chore of [...engine.chores]) {
    if (!(chore instanceof SharedCollectives)) continue;
    const subject = patiently(() => `${chore.unfinished!.describe()}, having returned`);
    for (let round = 0; chore.unfinished;) round = idle(round, subject);
  }
}

const OTHERS = patiently(() => RETURNED_TEXT);

export const threadsBackend: RankBackend = {
  joinWorld: ThreadsChannel.world,

  // A rank that has returned still serves its pending sends, and still counts in a deadlock.
  endCall(): void {
    allReturned = allReturned + setup.threads | 0;
    isEnding = true;
    finishCollectives();
    heap.store(threadRecord(setup.thread) + HAS_RETURNED, allReturned);
    if ((heap.add(RETURNED, 1) + 1 | 0) === allReturned) control.wakeAll();
    for (let round = 0; heap.load(RETURNED) !== allReturned;) round = idle(round, OTHERS);
    transport.audit();
    Board.leaveSettled();
    drainAll();
    returnBuffers();
    isEnding = false;
  },

  *unreceivedMessages(): Generator<string> {
    for (const mailbox of mailboxes.values()) yield* dropArrivals(mailbox);
  },
};
