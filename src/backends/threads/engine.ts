// The progress engine: hands each incoming cell to whoever waits for it, and advances the chores.

import { ANY } from "../../calls/channel.ts";
import { allocBlock, FOR_PROTOCOL, freeBlock } from "../../runtime/blocks.ts";
import { heap } from "../../runtime/heap.ts";
import { transport } from "../../runtime/progress.ts";
import { onReset, setup } from "../../runtime/rank_state.ts";
import * as spinning from "../../runtime/spin.ts";
import * as cells from "./cells.ts";
import * as matching from "./mailbox.ts";
import type { Mailbox, Posted } from "./mailbox.ts";
import * as queues from "./queues.ts";

const { words, copyShort } = heap;
const { BLOCK, CELL_BYTES, CONTEXT, FROM, HELP, TAG } = cells;
const { FEW_GLANCES } = spinning;
const { mailboxes, mailboxOf } = matching;
const { publish, reserve, take, WANTED_WORDS } = queues;

/**
 * A parked envelope takes twice its size, so that the shared heap runs out, with an error, before
 * the JavaScript heap does.
 */
const PARKED_BYTES = 2 * CELL_BYTES;

/** Work that is advanced by looking at shared memory: a stream, or the calls on a board. */
export interface Chore {
  /** Says whether anything moved. It may look that many times for what it waits for. */
  advance(glances: number): boolean;
}

/** Large messages that this thread is sending, by their block. */
export const sending = new Map<number, { onReply(cell: number): void }>();

/** `listeners` counts posted receives, probes and large sends. */
export const engine = { listeners: 0, chores: [] as Chore[] };

onReset(() => {
  sending.clear();
  engine.listeners = engine.chores.length = 0;
});

/** Counts one more, or one fewer, who waits for a cell from a thread, or from ANY. */
export function listen(from: number, change: 1 | -1): void {
  words[WANTED_WORDS + (from << 3)]! += change;
  engine.listeners += change;
}

export function removeChore(chore: Chore): void {
  // From the end, where `poll` has most likely just been.
  const { chores } = engine, place = chores.lastIndexOf(chore), last = chores.pop()!;
  if (last !== chore) chores[place] = last;
}

const BATCH = 256;

transport.poll = function poll(glances: number): boolean {
  const { chores } = engine;
  if (chores.length + (engine.listeners > 0 ? 1 : 0) > 1) glances = Math.min(glances, FEW_GLANCES);
  let taken = 0;
  for (; engine.listeners > 0 && taken < BATCH; taken++) {
    const cell = take(taken === 0 ? glances : 0);
    if (cell === 0) break;
    if ((words[cell >> 2]! & HELP) !== 0) {
      sending.get(words[cell + BLOCK >> 2]!)!.onReply(cell);
      continue;
    }
    const from = words[cell + FROM >> 2]!, tag = words[cell + TAG >> 2]!;
    const receive = mailboxes.get(words[cell + CONTEXT >> 2]!)?.takeReceive(from, tag);
    if (receive === undefined) park(cell, from, tag);
    else {
      words[WANTED_WORDS + (receive.from << 3)]!--;
      engine.listeners--;
      receive.accept(cell);
    }
  }
  let moved = taken > 0;
  // Backwards, since a chore that ends takes itself off the list.
  for (let i = chores.length - 1; i >= 0; i--) {
    moved = chores[i]?.advance(moved ? 0 : glances) || moved;
  }
  return moved;
};

function park(cell: number, from: number, tag: number): void {
  const parked = copyShort(allocBlock(PARKED_BYTES, FOR_PROTOCOL), cell, CELL_BYTES);
  mailboxOf(words[cell + CONTEXT >> 2]!).addArrival(parked, from, tag);
}

/** Runs `look` while every cell that comes from a thread, or from ANY, is moved to its mailbox. */
export function listening<T>(from: number, look: () => T): T {
  listen(from, 1);
  try {
    return look();
  } finally {
    listen(from, -1);
  }
}

/** Moves every cell that has come to its mailbox. Only for when senders have paused. */
export function drainAll(): void {
  listening(ANY, () => {
    while (transport.poll(0));
  });
}

/** Matches a receive with a message that has come, or else leaves it to wait for one. */
export function post(mailbox: Mailbox, receive: Posted): void {
  if (mailbox.arrivals > 0 && claimArrival(mailbox, receive)) return;
  mailbox.addReceive(receive);
  words[WANTED_WORDS + (receive.from << 3)]!++;
  engine.listeners++;
}

/** Gives a receive the oldest message that it matches, if one has come. */
export function claimArrival(
  mailbox: Mailbox,
  receive: Pick<Posted, "from" | "tag" | "accept">,
): boolean {
  const arrival = mailbox.findArrival(receive.from, receive.tag);
  if (arrival === undefined) return false;
  mailbox.removeArrival(arrival);
  receive.accept(arrival.cell);
  freeBlock(arrival.cell, PARKED_BYTES, setup.thread);
  return true;
}

export function unpost(mailbox: Mailbox, receive: Posted): void {
  mailbox.removeReceive(receive);
  listen(receive.from, -1);
}

/** Starts a cell that has no payload, for the caller to fill in and publish. */
export function bareCell(to: number, limit: number): number {
  return reserve(to, 0, limit) - cells.INLINE;
}

/** Answers the sender of the large message in `block`. */
export function reply(to: number, kind: number, block: number, address = 0): void {
  heap.doubles[bareCell(to, FOR_PROTOCOL) + cells.ADDRESS >> 3] = address;
  publish(to, 0, 0, kind, block);
}
