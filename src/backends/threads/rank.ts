// A rank's part in the threads back end: joining the world, and ending a call together.

import { RETURNED_TEXT } from "../../runtime/deadlock.ts";
import { control, heap } from "../../runtime/heap.ts";
import { RETURNED } from "../../runtime/layout.ts";
import { onReset, setup } from "../../runtime/rank_state.ts";
import type { Waitable } from "../../runtime/task.ts";
import { idle } from "../../runtime/wait.ts";
import type { RankBackend } from "../backend.ts";
import { auditCollectives, unreceivedMessages } from "./audit.ts";
import { ThreadsChannel } from "./channel.ts";
import { returnBuffers } from "./shared_buffers.ts";

const OTHERS: Waitable = { describe: () => RETURNED_TEXT, missingRanks: () => [], patient: true };

/** What RETURNED reads when every rank has returned from the present call. */
let allReturned = 0;
onReset(() => allReturned = 0);

export const threadsBackend: RankBackend = {
  joinWorld: ThreadsChannel.world,

  // A rank that has returned still serves its pending sends, and still counts in a deadlock.
  endCall(): void {
    allReturned = allReturned + setup.threads | 0;
    if ((heap.add(RETURNED, 1) + 1 | 0) === allReturned) control.wakeAll();
    for (let round = 0; heap.load(RETURNED) !== allReturned;) round = idle(round, OTHERS);
    auditCollectives(true);
    returnBuffers();
  },

  unreceivedMessages,
};
