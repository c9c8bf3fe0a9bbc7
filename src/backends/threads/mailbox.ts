// Matching, for one context: the messages that no receive has taken, and the receives that no
// message has met. The cost does not depend on how many wait under other tags.

import { onReset } from "../../runtime/rank_state.ts";
import { ANY } from "../../calls/channel.ts";
import { KeyedQueues, type Linked } from "./keyed_queues.ts";

/** A message that came before its receive. `cell` is this thread's own copy of the envelope. */
export interface Arrival extends Linked<Arrival> {
  readonly cell: number;
  readonly from: number;
  readonly tag: number;
  readonly order: number;
  older: Arrival | undefined;
  newer: Arrival | undefined;
}

/** A receive that waits for a message. */
export interface Posted extends Linked<Posted> {
  /** A thread and a tag, or ANY. */
  readonly from: number;
  readonly tag: number;
  order: number;
  withdrawn: boolean;
  accept(cell: number, from: number): void;
}

class Sender {
  readonly byTag = new KeyedQueues<Arrival>();
  oldest: Arrival | undefined = undefined;
  newest: Arrival | undefined = undefined;
}

export class Mailbox {
  arrivals = 0;
  posted = 0;
  readonly #senders = new Map<number, Sender>();
  readonly #receives = new Map<number, KeyedQueues<Posted>>();
  #clock = 0;

  addArrival(cell: number, from: number, tag: number): void {
    let sender = this.#senders.get(from);
    if (!sender) this.#senders.set(from, sender = new Sender());
    const older = sender.newest, order = this.#clock++;
    const arrival = {
      cell,
      from,
      tag,
      order,
      older,
      newer: undefined,
      nextWithKey: undefined,
      previousWithKey: undefined,
    };
    if (older) older.newer = arrival;
    else sender.oldest = arrival;
    sender.newest = arrival;
    sender.byTag.push(tag, arrival);
    this.arrivals++;
  }

  /** The oldest message that a receive from this thread, with this tag, would match. */
  findArrival(from: number, tag: number): Arrival | undefined {
    if (this.arrivals === 0) return undefined;
    if (from !== ANY) return firstFrom(this.#senders.get(from), tag);
    let oldest: Arrival | undefined;
    for (const sender of this.#senders.values()) oldest = earlier(oldest, firstFrom(sender, tag));
    return oldest;
  }

  /** Removes what `findArrival` has just returned. */
  removeArrival(arrival: Arrival): void {
    const { from, tag, older, newer } = arrival;
    const sender = this.#senders.get(from)!;
    sender.byTag.remove(tag, arrival);
    if (older) older.newer = newer;
    else sender.oldest = newer;
    if (newer) newer.older = older;
    else sender.newest = older;
    this.arrivals--;
  }

  *allArrivals(): Generator<Arrival> {
    for (const { oldest } of this.#senders.values()) {
      for (let arrival = oldest; arrival; arrival = arrival.newer) yield arrival;
    }
  }

  addReceive(receive: Posted): void {
    let byTag = this.#receives.get(receive.from);
    if (!byTag) this.#receives.set(receive.from, byTag = new KeyedQueues());
    receive.order = this.#clock++;
    byTag.push(receive.tag, receive);
    this.posted++;
  }

  /** Removes and returns the oldest receive that matches a message. */
  takeReceive(from: number, tag: number): Posted | undefined {
    if (this.posted === 0) return undefined;
    const named = this.#receives.get(from), open = this.#receives.get(ANY);
    const receive = earlier(
      earlier(named?.first(tag), named?.first(ANY)),
      earlier(open?.first(tag), open?.first(ANY)),
    );
    if (receive) this.removeReceive(receive);
    return receive;
  }

  removeReceive(receive: Posted): void {
    receive.withdrawn = true;
    this.#receives.get(receive.from)!.remove(receive.tag, receive);
    this.posted--;
  }
}

function firstFrom(sender: Sender | undefined, tag: number): Arrival | undefined {
  return tag === ANY ? sender?.oldest : sender?.byTag.first(tag);
}

function earlier<T extends { order: number }>(a: T | undefined, b: T | undefined): T | undefined {
  return a && (!b || a.order < b.order) ? a : b;
}

/** By context. A message may arrive before its communicator exists here, or after it is freed. */
export const mailboxes = new Map<number, Mailbox>();
onReset(() => mailboxes.clear());

export function mailboxOf(context: number): Mailbox {
  let mailbox = mailboxes.get(context);
  if (!mailbox) mailboxes.set(context, mailbox = new Mailbox());
  return mailbox;
}
