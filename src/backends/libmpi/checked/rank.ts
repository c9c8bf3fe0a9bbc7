// A rank's part in a job that is all ours. The ranks end each call together, with nothing left over.

import { BasicCollectives } from "../../../calls/basic/component.ts";
import { Call } from "../../../calls/call.ts";
import { RETURNED_TEXT } from "../../../runtime/deadlock_report.ts";
import { pending } from "../../../runtime/pending.ts";
import { watch } from "../../../runtime/progress.ts";
import { dropPendingReceives } from "../../../runtime/request.ts";
import type { Waitable } from "../../../runtime/task.ts";
import { idle, polling } from "../../../runtime/wait.ts";
import type { RankBackend } from "../../backend.ts";
import { placeIn } from "../library.ts";
import { freeComm } from "../library_comm.ts";
import { agreeOn, CheckedChannel, derivedChannels } from "./channel.ts";
import { queryLateRanks } from "./collectives.ts";
import { ENDING_LANE, traffic, WORLD_LANE } from "./lane.ts";
import { deliver, dropMessages, lanes, openLane, warnOfDropped } from "./lanes.ts";
import { soundings } from "./soundings.ts";
import { isTransferring } from "./transfers.ts";
import { closeWire, DATA, isSending, pollWire, wire } from "./wire.ts";

/** Reading the clock costs as much as a poll. */
const POLLS_PER_QUERY = 16;
const RETURNED: Waitable = { describe: () => RETURNED_TEXT, missingRanks: () => [], patient: true };

const { rank, size } = placeIn(DATA);
const world = new CheckedChannel(openLane(WORLD_LANE, rank, size), DATA);
const ending = new CheckedChannel(openLane(ENDING_LANE, rank, size), DATA);

let polls = 0;
wire.deliver = deliver;
// Once the last rank has come, a round would wait out one nap in each of its steps.
polling.longestNap = 0.02;
watch(() => {
  if (++polls % POLLS_PER_QUERY === 0) queryLateRanks();
  return pollWire();
});

function waitWhile(isBusy: () => boolean): void {
  for (let round = 0; isBusy();) round = idle(round, RETURNED);
}

const sumOverRanks = (value: number) => agreeOn(ending.collectives, value, "sum");

function endCall(): void {
  traffic.hasReturned = true;
  for (const lane of lanes.values()) dropMessages(lane);
  // The other ranks may need this one's part in the collectives that it has only started.
  for (const { task } of [...pending]) if (task instanceof Call) waitWhile(() => !task.done);
  // No rank sends any more, so once the balances add up to nothing, every frame has arrived.
  while (sumOverRanks(traffic.balance) !== 0);
  for (const lane of lanes.values()) {
    const fault = lane.id === ENDING_LANE ? undefined : lane.audit(RETURNED_TEXT);
    if (fault) throw fault;
  }
  dropPendingReceives();
  warnOfDropped();
  // Every long message is now being taken, by its receive or to be dropped.
  waitWhile(isTransferring);
  traffic.hasReturned = false;
  // No rank goes on while another may still find a fault, or drop a message of the next call.
  sumOverRanks(0);
  waitWhile(isSending);
}

export const backend: RankBackend = {
  soundings,
  joinWorld(policy) {
    ending.offer(policy, new BasicCollectives(ending));
    ending.collectives.subject = RETURNED;
    return world;
  },
  endCall,
  leave(): void {
    closeWire();
    for (const { comm } of derivedChannels) freeComm(comm);
  },
};
