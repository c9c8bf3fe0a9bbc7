// This rank's lanes, and the sorting of frames among them.

import { Tally } from "../../../runtime/warnings.ts";
import { At, type Frame, Kind } from "./frame.ts";
import { disagree, ENDING_LANE, Lane, traffic, waitsInVain } from "./lane.ts";
import { arrivalOf } from "./mailbox.ts";
import { discard } from "./receive.ts";
import { takeSounding } from "./soundings.ts";
import { answerPull } from "./transfers.ts";

const FREED = "freed the communicator";

export const lanes: Map<number, Lane> = new Map();
let dropped = new Tally();
/** Numbers are never used twice, so a lane below this one that is not open has been freed. */
let firstUnused = 0;

export const nextLaneId = (): number => firstUnused;

/** Frames may come for a communicator that this rank is still making. */
function laneOf(id: number): Lane | undefined {
  let lane = lanes.get(id);
  if (lane === undefined && id >= firstUnused) lanes.set(id, lane = new Lane(id));
  return lane;
}

export function openLane(
  id: number,
  rank: number,
  size: number,
  members?: readonly number[],
): Lane {
  const lane = Object.assign(laneOf(id)!, { rank, size, members });
  firstUnused = id + 1;
  return lane;
}

export function dropMessages(lane: Lane): void {
  for (const description of lane.messages.drop()) dropped.add(description);
}

export function warnOfDropped(): void {
  dropped.warn("never received");
  dropped = new Tally();
}

/** A fault that it finds stops the job, and is thrown by the next call. */
export function closeLane(lane: Lane): void {
  lanes.delete(lane.id);
  dropMessages(lane);
  lane.audit(FREED);
}

/** Says whether the frame ended a wait. */
export function deliver(frame: Frame): boolean {
  const kind = frame.ints[At.Kind]!;
  if (kind === Kind.Pull) {
    answerPull(frame.ints[At.Label]!);
    return false;
  }
  if (kind === Kind.Sounding) {
    takeSounding(frame);
    return false;
  }
  const id = frame.ints[At.Lane]!, lane = laneOf(id);
  if (id !== ENDING_LANE) traffic.balance--;
  if (kind === Kind.Round) {
    if (lane === undefined) throw disagree(FREED, "", frame);
    return lane.hear(frame);
  }
  if (kind === Kind.Query) {
    traffic.idleReceived++;
    if (lane === undefined && waitsInVain(frame)) throw disagree(FREED, "", frame);
    lane?.answer(frame);
    return false;
  }
  const arrival = arrivalOf(frame), mailbox = kind === Kind.Part ? lane?.parts : lane?.messages;
  if (mailbox?.offer(arrival)) return true;
  if (mailbox === undefined || (traffic.hasReturned && kind === Kind.Message)) {
    dropped.add(discard(arrival));
  } else mailbox.keep(arrival);
  return false;
}
