// Where the ranks of a small communicator meet for blocking collectives. In each round, every rank
// posts one slot of its own lane: the call's signature, and perhaps a payload. Others read it there.
//
// A rank that needs nothing from a round does not wait for it, but checks every rank's signature
// before it is half a ring ahead. That same check proves its old slot free to be written again.

import { describeCall, mismatchError, type Party, type Signature } from "../../core/signature.ts";
import { heap } from "../../runtime/heap.ts";
import { failJob, failTogether, wakeIfWatching } from "../../runtime/job.ts";
import { BOARD_SLOTS, slotAt } from "../../runtime/layout.ts";
import type { Waitable } from "../../runtime/task.ts";
import { GLANCES, idle } from "../../runtime/wait.ts";
import type { Group } from "./group.ts";

const { words, doubles, load, store, spinWhile } = heap;

// Byte offsets in a slot. ROUND is written last, and publishes the rest.
const ROUND = 0;
const WORD = 4;
const DETAIL = 8;
const INDEX = 12;
const LENGTH = 16;
const INLINE_BYTES = 32;

/** Where a slot's payload is: in the signature's cache line if it fits, else on lines of its own. */
export function payloadOffset(bytes: number): number {
  return bytes <= INLINE_BYTES ? 64 - INLINE_BYTES : 64;
}

function signatureAt(slot: number): Signature {
  return {
    word: words[slot + WORD >> 2]!,
    detail: words[slot + DETAIL >> 2]!,
    index: words[slot + INDEX >> 2]!,
    length: doubles[slot + LENGTH >> 3]!,
  };
}

function agree(a: number, b: number): boolean {
  return words[a + WORD >> 2] === words[b + WORD >> 2] &&
    words[a + DETAIL >> 2] === words[b + DETAIL >> 2] &&
    words[a + INDEX >> 2] === words[b + INDEX >> 2] &&
    doubles[a + LENGTH >> 3] === doubles[b + LENGTH >> 3];
}

export class Board implements Waitable {
  readonly rank: number;
  readonly size: number;
  watched = -1;
  readonly #group: Group;
  readonly #threads: Int32Array;
  readonly #offset: number;
  /** This rank's latest round, and the latest in which it has checked every rank. Both wrap. */
  #round = 0;
  #checked = 0;
  #awaitedRound = 0;

  constructor(group: Group, offset: number) {
    this.rank = group.rank;
    this.size = group.threads.length;
    this.#group = group;
    this.#threads = group.threads;
    this.#offset = offset;
  }

  /** Begins a round, and returns the slot for this rank to fill. */
  begin(): number {
    this.#makeRoom();
    return slotAt(this.#offset, this.rank, this.#round = this.#round + 1 | 0);
  }

  post(slot: number, call: Signature): void {
    words[slot + WORD >> 2] = call.word;
    words[slot + DETAIL >> 2] = call.detail;
    words[slot + INDEX >> 2] = call.index;
    doubles[slot + LENGTH >> 3] = call.length;
    store(slot + ROUND, this.#round);
    for (let peer = 0; peer < this.size; peer++) {
      if (peer !== this.rank) wakeIfWatching(this.#threads[peer]!);
    }
  }

  /** A rank's slot in this round. Read it only after waiting for it. */
  slotOf(rank: number): number {
    return slotAt(this.#offset, rank, this.#round);
  }

  waitFor(rank: number): void {
    // The next round needs this check, and its cache miss costs nothing before a wait.
    this.#makeRoom();
    this.#meet(rank, this.#round);
  }

  waitForAll(): void {
    while (this.#checked !== this.#round) this.#checkNext();
  }

  /** A round with no payload, which all ranks have reached when it returns. */
  barrier(call: Signature): void {
    this.post(this.begin(), call);
    this.waitForAll();
  }

  #makeRoom(): void {
    if ((this.#round - this.#checked | 0) >= BOARD_SLOTS / 2) this.#checkNext();
  }

  #checkNext(): void {
    const round = this.#checked + 1 | 0;
    for (let peer = 0; peer < this.size; peer++) if (peer !== this.rank) this.#meet(peer, round);
    this.#checked = round;
  }

  #meet(peer: number, round: number): void {
    const theirs = slotAt(this.#offset, peer, round), ours = slotAt(this.#offset, this.rank, round);
    // Until the peer posts, its slot holds the round of one lap before, or 0 on the first lap.
    const stale = round > 0 && round <= BOARD_SLOTS ? 0 : round - BOARD_SLOTS | 0;
    if (spinWhile(theirs + ROUND, stale, GLANCES) !== round) {
      this.#waitUntilPosted(theirs, peer, round);
    }
    if (!agree(ours, theirs)) {
      this.#disagree(this.#party(this.rank, round), this.#party(peer, round));
    }
  }

  #waitUntilPosted(slot: number, peer: number, round: number): void {
    this.watched = this.#threads[peer]!;
    this.#awaitedRound = round;
    try {
      for (let spin = 0; load(slot + ROUND) !== round;) spin = idle(spin, this);
    } catch (error) {
      // A collective cannot be taken back, even after a timeout.
      throw failJob(error);
    }
  }

  #hasPosted(rank: number, round: number): boolean {
    return load(slotAt(this.#offset, rank, round) + ROUND) === round;
  }

  #party(rank: number, round: number): Party {
    const did = this.#hasPosted(rank, round)
      ? signatureAt(slotAt(this.#offset, rank, round))
      : "never made that call";
    return [this.#threads[rank]!, did];
  }

  #disagree(ours: Party, theirs: Party): never {
    throw failTogether(mismatchError(ours, theirs));
  }

  /**
   * Checks the rounds that this rank has not, without waiting, and says whether none is left.
   * If `final`, no rank will post again, so a missing post is a disagreement too.
   */
  audit(final: boolean): boolean {
    let complete = true;
    for (let round = this.#checked; round !== this.#round;) {
      round = round + 1 | 0;
      for (let peer = 0; peer < this.size; peer++) {
        if (this.#hasPosted(peer, round)) this.#meet(peer, round);
        else if (final) this.#disagree(this.#party(this.rank, round), this.#party(peer, round));
        else complete = false;
      }
      if (complete) this.#checked = round;
    }
    return complete;
  }

  #missing(round: number): number[] {
    return [...this.#threads].filter((_, rank) => !this.#hasPosted(rank, round));
  }

  describe(): string {
    return describeCall(this.collective().signature);
  }

  missingRanks(): number[] {
    return this.#missing(this.#awaitedRound).sort((a, b) => a - b);
  }

  collective(): { context: number; signature: Signature } {
    const signature = signatureAt(slotAt(this.#offset, this.rank, this.#awaitedRound));
    return { context: this.#group.context, signature };
  }
}
