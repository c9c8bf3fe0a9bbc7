// A rank's part in the threads back end: joining the world, and ending a call together.

import { RETURNED_TEXT } from "../../runtime/deadlock_report.ts";
import { control, heap } from "../../runtime/heap.ts";
import { HAS_RETURNED, RETURNED, threadRecord } from "../../runtime/layout.ts";
import { transport } from "../../runtime/progress.ts";
import { onReset, setup } from "../../runtime/rank_state.ts";
import { dropPendingReceives } from "../../runtime/request.ts";
import type { Waitable } from "../../runtime/task.ts";
import { idle } from "../../runtime/wait.ts";
import type { RankBackend } from "../backend.ts";
import { Board, boards, rounds } from "./board.ts";
import { ThreadsChannel } from "./channel.ts";
import { SharedCollectives } from "./collectives/component.ts";
import { drainAll, engine } from "./engine.ts";
import { dropUnreceived, releaseSenders } from "./leftovers.ts";
import { answerIfAsked } from "./mismatch_sites.ts";
import { isWaitingForBuffers, returnBuffers } from "./shared_buffers.ts";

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

/** The communicators on which this rank has calls under way. */
const busyBoards = () => engine.chores.filter((chore) => chore instanceof SharedCollectives);

transport.beforeSleep = () => {
  for (const chore of engine.chores) {
    if (chore instanceof SharedCollectives) rounds.watch(chore.lane);
  }
  answerIfAsked(() =>
    busyBoards().map(({ board }) => board.latestCall()).filter(([, site]) => site)
  );
};

// If ranks enter different collectives and none is kept waiting, the evidence is an unread post.
function auditBoards(): void {
  const busy = new Set(busyBoards().map(({ board }) => board));
  for (const board of boards.values()) board.audit(isGone, busy.has(board));
}

transport.audit = () => {
  auditBoards();
  releaseSenders();
};

/** The other ranks may need this one's part in the collectives that it has only started. */
function finishCollectives(): void {
  for (const calls of busyBoards()) {
    const subject = patiently(() => `${calls.unfinished!.describe()}, having returned`);
    for (let round = 0; calls.unfinished;) round = idle(round, subject);
  }
}

/** Drops the messages and receives that are left, once no rank will add to them. */
function dropLeftovers(): void {
  drainAll();
  dropPendingReceives();
  dropUnreceived();
  // Every large message is now either being taken or has been refused.
  const subject = patiently(() => "a transfer, having returned");
  const isBusy = () => engine.listeners + engine.chores.length > 0 || isWaitingForBuffers();
  for (let round = 0; isBusy();) round = idle(round, subject);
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
    auditBoards();
    Board.leaveSettled();
    dropLeftovers();
    returnBuffers();
    isEnding = false;
  },
};
