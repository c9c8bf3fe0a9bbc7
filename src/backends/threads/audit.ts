// Finding the disagreements that no call ran into. If ranks enter different collectives and none is
// kept waiting, the evidence is a post that nobody read or a message that nobody received.

import { ELEMENT_TYPES, OBJECT } from "../../core/element_types.ts";
import {
  INDEX_MASK,
  isNonblocking,
  mismatchError,
  sameCall,
  type Signature,
} from "../../core/signature.ts";
import { freeBlock } from "../../runtime/blocks.ts";
import { checkBeforeStuck } from "../../runtime/deadlock.ts";
import { heap } from "../../runtime/heap.ts";
import { failTogether } from "../../runtime/job.ts";
import { boardBytes, WORLD_BOARD } from "../../runtime/layout.ts";
import { progress } from "../../runtime/progress.ts";
import { onReset, setup } from "../../runtime/rank_state.ts";
import { Board } from "./board.ts";
import { typeCodeOf } from "./cells.ts";
import { drainAll, listening } from "./engine.ts";
import type { Group } from "./group.ts";
import { mailboxes } from "./mailbox.ts";
import { envelopeOf, signatureOf } from "./receive.ts";

const { thread } = setup;
const REMEMBERED = 64;

/** By the context of their collectives. A freed communicator's stays until it is settled. */
const ledgers = new Map<number, Ledger>();
/** Those of freed communicators, oldest first. */
const closing = new Set<Ledger>();

onReset(() => {
  ledgers.clear();
  closing.clear();
});

/** One communicator's board, and this rank's latest collective calls on it. */
export class Ledger {
  readonly board: Board | undefined;
  readonly #group: Group;
  readonly #boardOffset: number;
  readonly #calls = new Int32Array(3 * REMEMBERED).fill(-1);
  readonly #lengths = new Float64Array(REMEMBERED);
  #next = 0;

  constructor(group: Group, boardOffset: number) {
    this.board = boardOffset === 0 ? undefined : new Board(group, boardOffset);
    this.#group = group;
    this.#boardOffset = boardOffset;
    ledgers.set(group.context + 1, this);
  }

  record(call: Signature): void {
    const entry = call.index & REMEMBERED - 1;
    this.#calls[3 * entry] = call.index;
    this.#calls[3 * entry + 1] = call.word;
    this.#calls[3 * entry + 2] = call.detail;
    this.#lengths[entry] = call.length;
    this.#next = call.index + 1;
  }

  /** This rank's call with that index, if it is remembered. A shortcut records it only on the board. */
  recall(index: number): Signature | undefined {
    const entry = index & REMEMBERED - 1, [known, word, detail] = this.#calls.subarray(3 * entry);
    if (known !== index) return this.board?.recentCalls().find((call) => call.index === index);
    return { index, word: word!, detail: detail!, length: this.#lengths[entry]! };
  }

  /** Finds a blocking call of another rank's where this one made a nonblocking call, which posts nothing. */
  auditUnansweredPosts(): void {
    for (const [peer, theirs] of this.board?.unansweredPosts() ?? []) {
      const ours = this.recall(theirs.index);
      if (ours && isNonblocking(ours)) {
        throw failTogether(mismatchError([thread, ours], [peer, theirs]));
      }
    }
  }

  hasReached(index: number): boolean {
    const latest = [this.#next - 1, ...this.board?.recentCalls().map((call) => call.index) ?? []];
    return latest.some((begun) => (begun - index & INDEX_MASK) < INDEX_MASK / 2);
  }

  /** Lets go of the communicator, once the other ranks have been seen to agree. Never waits. */
  close(): void {
    closing.add(this);
    // The oldest ones are the likeliest to have settled since.
    for (const ledger of closing) {
      if (ledger.board?.audit(false) === false) break;
      ledger.release();
    }
  }

  release(): void {
    const { context, threads } = this.#group, offset = this.#boardOffset;
    closing.delete(this);
    ledgers.delete(context + 1);
    for (const id of [context, context + 1]) {
      if (mailboxes.get(id)?.arrivals === 0) mailboxes.delete(id);
    }
    // A board's first word counts the ranks that have left it.
    if (offset !== 0 && offset !== WORLD_BOARD && heap.add(offset, 1) + 1 === threads.length) {
      freeBlock(offset, boardBytes(threads.length), threads[0]!);
    }
  }
}

function auditMessages(final: boolean): void {
  for (const [context, mailbox] of mailboxes) {
    if (context % 2 === 0) continue;
    const ledger = ledgers.get(context);
    for (const { cell, from } of mailbox.allArrivals()) {
      const theirs = signatureOf(cell), ours = ledger?.recall(theirs.index);
      if (ours ? sameCall(ours, theirs) : !final) continue;
      const instead = ledger?.hasReached(theirs.index)
        ? "made another call"
        : "never made that call";
      throw failTogether(mismatchError([thread, ours ?? instead], [from, theirs]));
    }
  }
}

/** Stops the job if it finds a disagreement. `final` says that every rank has returned. */
export function auditCollectives(final: boolean): void {
  if (final) drainAll();
  auditMessages(final);
  for (const ledger of ledgers.values()) {
    ledger.board?.audit(final);
    ledger.auditUnansweredPosts();
  }
  if (final) { for (const ledger of closing) ledger.release(); }
}

/** Enough to reach a collective's message, and too few to fill the heap with a flood of others. */
const BATCHES_BEFORE_STUCK = 16;

checkBeforeStuck(() => {
  // The evidence may still be in a queue, since a rank that expects no message leaves them there.
  for (let batch = 0; batch < BATCHES_BEFORE_STUCK && listening(progress); batch++);
  auditCollectives(false);
});

/** Describes the user's messages that have come and were never received. */
export function* unreceivedMessages(): Generator<string> {
  for (const [context, mailbox] of mailboxes) {
    if (context % 2 === 1) continue;
    for (const { cell, from, tag } of mailbox.allArrivals()) {
      const type = ELEMENT_TYPES[typeCodeOf(heap.words[cell >> 2]!)]!;
      const count = envelopeOf(cell, from).byteLength / type.bytes;
      const what = type === OBJECT ? "an object" : `${type.name}[${count}]`;
      yield `${what} from rank ${from} with tag ${tag}`;
    }
  }
}
