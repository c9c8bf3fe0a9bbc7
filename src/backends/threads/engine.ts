// The progress engine: reads the incoming queues, and hands each cell to whoever waits for it.

import { allocBlock, FOR_PROTOCOL, freeBlock } from "../../runtime/blocks.ts";
import { heap } from "../../runtime/heap.ts";
import { setTransportPoller } from "../../runtime/progress.ts";
import { onReset, setup } from "../../runtime/rank_state.ts";
import { ANY } from "../../calls/channel.ts";
import { BLOCK, CELL_BYTES, CONTEXT, isReply, TAG } from "./cells.ts";
import { type Mailbox, mailboxOf, type Posted } from "./mailbox.ts";
import { nextCell, peek, pop, publish } from "./queues.ts";

const { words } = heap;
const { thread, threads } = setup;

/**
 * A parked envelope takes twice its size, so that the shared heap runs out, with an error, before
 * the JavaScript heap does.
 */
const PARKED_BYTES = 2 * CELL_BYTES;

/** Large messages that this thread is sending, by their block. */
export const sending = new Map<number, { onReply(cell: number): void }>();
/** Streams in either direction. Each leaves the set when it has moved its last piece. */
export const streams = new Set<{ advance(): boolean }>();
/** Posted receives and probes. With none, and no large send, cells can stay in their queues. */
let listeners = 0;

onReset(() => {
  sending.clear();
  streams.clear();
  listeners = 0;
});

function dispatch(cell: number, from: number): void {
  if (isReply(words[cell >> 2]!)) return sending.get(words[cell + BLOCK >> 2]!)!.onReply(cell);
  const mailbox = mailboxOf(words[cell + CONTEXT >> 2]!), tag = words[cell + TAG >> 2]!;
  const receive = mailbox.takeReceive(from, tag);
  if (receive) {
    listeners--;
    return receive.accept(cell, from);
  }
  const parked = allocBlock(PARKED_BYTES, FOR_PROTOCOL);
  for (let i = 0; i < CELL_BYTES / 4; i++) words[(parked >> 2) + i] = words[(cell >> 2) + i]!;
  mailbox.addArrival(parked, from, tag);
}

/** So that one sender who never pauses cannot starve the others. */
const BATCH = 256;
let firstPeer = 0;

function drain(): boolean {
  let moved = false;
  for (let turn = 0, from = firstPeer; turn < threads; turn++) {
    const next = from + 1 === threads ? 0 : from + 1;
    for (let taken = 0, cell; taken < BATCH && (cell = peek(from)) !== 0; taken++) {
      pop(from);
      dispatch(cell, from);
      moved = true;
      if (listeners === 0 && sending.size === 0) {
        firstPeer = next;
        return true;
      }
    }
    from = next;
  }
  return moved;
}

function poll(): boolean {
  let moved = (listeners > 0 || sending.size > 0) && drain();
  if (streams.size > 0) { for (const stream of streams) moved = stream.advance() || moved; }
  return moved;
}
setTransportPoller(poll);

/** Runs `look` while every cell that comes is moved to its mailbox. */
export function listening<T>(look: () => T): T {
  listeners++;
  try {
    return look();
  } finally {
    listeners--;
  }
}

/** Moves every cell that has come to its mailbox. Only for when senders have paused. */
export function drainAll(): void {
  listening(() => {
    while (drain());
  });
}

/** Matches a receive with a message that has come, or else leaves it to wait for one. */
export function post(mailbox: Mailbox, receive: Posted): void {
  const arrival = mailbox.findArrival(receive.from, receive.tag);
  if (!arrival) {
    mailbox.addReceive(receive);
    listeners++;
    return;
  }
  mailbox.removeArrival(arrival);
  receive.withdrawn = true;
  receive.accept(arrival.cell, arrival.from);
  freeBlock(arrival.cell, PARKED_BYTES, thread);
}

export function unpost(mailbox: Mailbox, receive: Posted): void {
  mailbox.removeReceive(receive);
  listeners--;
}

/** Whether the next message from a thread, in this mailbox, is still at the head of its queue. */
export function nothingBefore(mailbox: Mailbox, from: number, tag: number): boolean {
  return mailbox.posted === 0 && from !== ANY && mailbox.findArrival(from, tag) === undefined;
}

/** Answers the sender of the large message in `block`. */
export function reply(to: number, kind: number, block: number): void {
  const cell = nextCell(to, FOR_PROTOCOL);
  words[cell + BLOCK >> 2] = block;
  publish(to, cell, kind);
}
