// Messages that were never received.

import { ANY } from "../../calls/channel.ts";
import { ELEMENT_TYPES, OBJECT } from "../../core/element_types.ts";
import { heap } from "../../runtime/heap.ts";
import { wake } from "../../runtime/job.ts";
import { progress } from "../../runtime/progress.ts";
import { onReset, setup } from "../../runtime/rank_state.ts";
import { Tally } from "../../runtime/warnings.ts";
import { FROM, typeCodeOf } from "./cells.ts";
import { claimArrival, listening } from "./engine.ts";
import { contexts, type Mailbox, mailboxes, unowned } from "./mailbox.ts";
import { discard, envelopeOf } from "./receive.ts";

const { words } = heap;

function describeMessage(cell: number): string {
  const type = ELEMENT_TYPES[typeCodeOf(words[cell >> 2]!)]!;
  const { source, tag, byteLength } = envelopeOf(cell, words[cell + FROM >> 2]!);
  const what = type === OBJECT ? "an object" : `${type.name}[${byteLength / type.bytes}]`;
  return `${what} from rank ${source} with tag ${tag}`;
}

let dropped = new Tally(), hasFreed = false;
onReset(() => [dropped, hasFreed] = [new Tally(), false]);

function dropArrivals(mailbox: Mailbox): void {
  const accept = (cell: number) => {
    dropped.add(describeMessage(cell));
    discard(cell);
  };
  while (claimArrival(mailbox, { from: ANY, tag: ANY, accept }));
}

/** Drops what has come for freed communicators, so that it holds no memory and no sender. */
function dropFreed(): void {
  for (const context of unowned) {
    // A peer may be using a communicator that this rank is still making.
    if (context >= contexts.next) continue;
    dropArrivals(mailboxes.get(context)!);
    mailboxes.delete(context);
    unowned.delete(context);
  }
}

/** Gives up the mailboxes of a communicator. */
export function abandonMailboxes(...freed: number[]): void {
  for (const context of freed) unowned.add(context);
  hasFreed = true;
  dropFreed();
}

/** Only a sender who starts again, and then never pauses, would need more polls than this. */
const MOST_POLLS = 4096;

/** For a rank that is about to count as stuck: a peer's send may wait on a communicator it has freed. */
export function releaseSenders(): void {
  if (!hasFreed) return;
  let polls = 0;
  listening(ANY, () => {
    while (polls < MOST_POLLS && progress()) polls++;
  });
  // What it waits for may have been among them.
  if (polls > 0) wake(setup.thread);
  dropFreed();
}

/** Drops the messages in every mailbox, and warns of all that were dropped during this call. */
export function dropUnreceived(): void {
  dropFreed();
  for (const mailbox of mailboxes.values()) if (mailbox.arrivals > 0) dropArrivals(mailbox);
  dropped.warn("never received");
  dropped = new Tally();
}
