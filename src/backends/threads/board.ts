// Where the ranks of a small communicator meet for blocking collectives. In each round, every rank
// posts one slot of its own lane: the call's signature, and perhaps a payload. Others read it there.
//
// A rank that needs nothing from a round does not wait for it, but checks every rank's signature
// before it is half a ring ahead. That same check proves its old slot free to be written again.

import { describeCall, mismatchError, type Party } from "../../core/signature.ts";
import type { Signature } from "../../core/signature.ts";
import { heap, instantiate } from "../../runtime/heap.ts";
import { failJob, failTogether, wakeIfWatching } from "../../runtime/job.ts";
import * as layout from "../../runtime/layout.ts";
import { setup } from "../../runtime/rank_state.ts";
import type { Waitable } from "../../runtime/task.ts";
import * as wait from "../../runtime/wait.ts";
import { BOARD } from "../../runtime/wasm/binaries.generated.ts";
import type { Group } from "./group.ts";

const { words, doubles, load, add } = heap;
const { BOARD_SLOTS, LANE_BYTES, SLOT_BYTES, slotAt } = layout;
const { GLANCES, idle } = wait;
const watchersOf = (thread: number) => layout.threadRecord(thread) + layout.WATCHERS;
const OUR_WATCHERS = watchersOf(setup.thread);

/** See board.wat for their parameters. */
const { post, firstAmiss } = instantiate<
  Record<"post" | "firstAmiss", (...parameters: number[]) => number>
>(BOARD);

// Byte offsets in a slot, as in board.wat. ROUND is written last, and publishes the rest.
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
  /** Rank 0's slot in round 0, and in the latest round. */
  readonly #origin: number;
  #first = 0;

  constructor(group: Group, offset: number) {
    this.rank = group.rank;
    this.size = group.threads.length;
    this.#group = group;
    this.#threads = group.threads;
    this.#offset = offset;
    this.#origin = slotAt(offset, 0, 0);
  }

  /** Begins a round, and returns the slot for this rank to fill. */
  begin(): number {
    if ((this.#round - this.#checked | 0) >= BOARD_SLOTS / 2) this.#checkNext();
    const round = this.#round = this.#round + 1 | 0;
    const first = this.#first = this.#origin + (round & BOARD_SLOTS - 1) * SLOT_BYTES | 0;
    return first + Math.imul(this.rank, LANE_BYTES) | 0;
  }

  post(slot: number, call: Signature): void {
    this.postAs(slot, call.word, call.detail, call.index, call.length);
  }

  /** `post`, given the parts of a signature. */
  postAs(slot: number, word: number, detail: number, index: number, length: number): void {
    if (post(slot, this.#round, word, detail, index, length, OUR_WATCHERS) !== 0) this.#wakePeers();
  }

  #wakePeers(): void {
    for (let peer = 0; peer < this.size; peer++) {
      if (peer !== this.rank) wakeIfWatching(this.#threads[peer]!);
    }
  }

  /** A rank's slot in this round. Read it only after waiting for it. */
  slotOf(rank: number): number {
    return this.#first + Math.imul(rank, LANE_BYTES) | 0;
  }

  waitFor(rank: number): void {
    // On two ranks that is the whole check, which otherwise is left for a later round.
    if (this.size === 2) return this.waitForAll();
    const theirs = this.slotOf(rank), ours = this.slotOf(this.rank), round = this.#round;
    if (firstAmiss(theirs, 0, 0, ours, round, GLANCES) !== 0) this.#meet(rank, round);
  }

  waitForAll(): void {
    const round = this.#round;
    while ((round - this.#checked | 0) > 1) this.#checkNext();
    this.#check(this.#first, round);
  }

  /** A round with no payload, which all ranks have reached when it returns. */
  barrier(call: Signature): void {
    this.post(this.begin(), call);
    this.waitForAll();
  }

  #checkNext(): void {
    const round = this.#checked + 1 | 0;
    this.#check(this.#origin + (round & BOARD_SLOTS - 1) * SLOT_BYTES | 0, round);
  }

  /** Waits for every rank's post in a round, whose slots begin at `first`, and compares them. */
  #check(first: number, round: number): void {
    const ours = first + Math.imul(this.rank, LANE_BYTES) | 0;
    const end = first + Math.imul(this.size, LANE_BYTES) | 0;
    const amiss = firstAmiss(first, end, LANE_BYTES, ours, round, GLANCES);
    if (amiss !== 0) this.#meetFrom((amiss - first) / LANE_BYTES, round);
    this.#checked = round;
  }

  #meetFrom(firstPeer: number, round: number): void {
    for (let peer = firstPeer; peer < this.size; peer++) this.#meet(peer, round);
  }

  #meet(peer: number, round: number): void {
    const theirs = slotAt(this.#offset, peer, round), ours = slotAt(this.#offset, this.rank, round);
    if (load(theirs + ROUND) !== round) this.#waitUntilPosted(theirs, peer, round);
    if (firstAmiss(theirs, 0, 0, ours, round, 0) !== 0) {
      this.#disagree(this.#party(this.rank, round), this.#party(peer, round));
    }
  }

  #waitUntilPosted(slot: number, peer: number, round: number): void {
    const watchers = watchersOf(this.watched = this.#threads[peer]!);
    this.#awaitedRound = round;
    add(watchers, 1);
    try {
      for (let spin = 0; load(slot + ROUND) !== round;) spin = idle(spin, this);
    } catch (error) {
      // A collective cannot be taken back, even after a timeout.
      throw failJob(error);
    }
    add(watchers, -1);
  }

  /** This rank's calls in the rounds that other ranks may still turn out to disagree with. */
  recentCalls(): Signature[] {
    const rounds = Array.from({ length: BOARD_SLOTS }, (_, age) => this.#round - age | 0);
    return rounds.filter((round) => round !== 0 && this.#hasPosted(this.rank, round))
      .map((round) => signatureAt(slotAt(this.#offset, this.rank, round)));
  }

  /** The other threads that have posted in this rank's next round, each with its call. */
  unansweredPosts(): [thread: number, call: Signature][] {
    const round = this.#round + 1 | 0;
    return [...this.#threads.keys()].filter((rank) => this.#hasPosted(rank, round))
      .map((rank) => [this.#threads[rank]!, signatureAt(slotAt(this.#offset, rank, round))]);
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
