// Matching, for one context: the messages that no receive has taken, and the receives that no
// message has met. The cost does not depend on how many wait under other tags.
//
// Receives are mostly met in the order of their posting, so they wait in a plain list. Only those
// that are passed over are indexed by source and tag, each once.

import { onReset } from "../../runtime/rank_state.ts";
import * as channel from "../../calls/channel.ts";
import { KeyedQueues, type Linked } from "./keyed_queues.ts";

const { ANY } = channel;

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
  /** LISTED, or its place among the indexed ones, or WITHDRAWN. */
  order: number;
  accept(cell: number): void;
}

const LISTED = -1;
export const WITHDRAWN = -2;

/** A search of the list that passes over more receives than this moves them to the index. */
const SHORT_SEARCH = 8;

class Sender {
  readonly byTag = new KeyedQueues<Arrival>();
  oldest: Arrival | undefined = undefined;
  newest: Arrival | undefined = undefined;
}

export class Mailbox {
  arrivals = 0;
  #indexed = 0;
  #first: Posted | undefined = undefined;
  #last: Posted | undefined = undefined;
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

  addReceive(receive: Posted): void {
    const last = receive.previousWithKey = this.#last;
    if (last === undefined) this.#first = receive;
    else last.nextWithKey = receive;
    this.#last = receive;
    receive.order = LISTED;
  }

  /** Removes and returns the oldest receive that matches a message. */
  takeReceive(from: number, tag: number): Posted | undefined {
    let receive = this.#indexed > 0 ? this.#findIndexed(from, tag) : undefined, passed = 0;
    if (receive === undefined) {
      for (receive = this.#first; receive !== undefined; receive = receive.nextWithKey, passed++) {
        const sourceFits = receive.from === from || receive.from === ANY;
        if (sourceFits && (receive.tag === tag || receive.tag === ANY)) break;
      }
    }
    if (receive !== undefined) this.removeReceive(receive);
    if (passed > SHORT_SEARCH) this.#index(passed);
    return receive;
  }

  removeReceive(receive: Posted): void {
    if (receive.order === LISTED) {
      const { previousWithKey: previous, nextWithKey: next } = receive;
      if (previous === undefined) this.#first = next;
      else previous.nextWithKey = next;
      if (next === undefined) this.#last = previous;
      else next.previousWithKey = previous;
      receive.previousWithKey = receive.nextWithKey = undefined;
    } else {
      this.#receives.get(receive.from)!.remove(receive.tag, receive);
      this.#indexed--;
    }
    receive.order = WITHDRAWN;
  }

  #index(count: number): void {
    for (; count > 0; count--, this.#indexed++) {
      const receive = this.#first!;
      this.removeReceive(receive);
      let byTag = this.#receives.get(receive.from);
      if (!byTag) this.#receives.set(receive.from, byTag = new KeyedQueues());
      receive.order = this.#clock++;
      byTag.push(receive.tag, receive);
    }
  }

  #findIndexed(from: number, tag: number): Posted | undefined {
    const named = this.#receives.get(from), open = this.#receives.get(ANY);
    return earlier(
      earlier(named?.first(tag), named?.first(ANY)),
      earlier(open?.first(tag), open?.first(ANY)),
    );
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
/** The contexts among those for which this rank has no communicator. */
export const unowned = new Set<number>();
onReset(() => {
  mailboxes.clear();
  unowned.clear();
});

export function mailboxOf(context: number): Mailbox {
  let mailbox = mailboxes.get(context);
  if (mailbox) return mailbox;
  mailboxes.set(context, mailbox = new Mailbox());
  unowned.add(context);
  return mailbox;
}

/** Above every context that this thread has had a communicator for. The world's are 0 and 1. */
export const contexts = { next: 0 };
onReset(() => contexts.next = 0);

/** The mailbox of a new communicator. */
export function openMailbox(context: number): Mailbox {
  const mailbox = mailboxOf(context);
  unowned.delete(context);
  contexts.next = context + 1;
  return mailbox;
}
