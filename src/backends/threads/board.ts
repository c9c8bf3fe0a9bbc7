// Where the ranks of a communicator meet for collectives. In each round, every rank posts one slot
// of its own lane: the call's signature, and perhaps a payload. Others read it there.
//
// A rank posts a round only when it has finished reading the one before. One that needs nothing
// from a round does not wait for it, but checks every rank's signature before it is half a ring
// ahead. That same check proves its old slots, and their payloads, free to be written again.

import { isBlocking, mismatchError, type Party } from "../../calls/signature.ts";
import { allocBlock, FOR_PROTOCOL, freeBlock } from "../../runtime/blocks.ts";
import { callSite } from "../../runtime/call_site.ts";
import { table } from "../../runtime/folds.ts";
import { heap, instantiate } from "../../runtime/heap.ts";
import { failTogether, wake } from "../../runtime/job.ts";
import { BOARD_SLOTS, boardBytes, LANE_BYTES, LANE_SLOTS } from "../../runtime/layout.ts";
import { SLOT_BYTES, worldBoard } from "../../runtime/layout.ts";
import { onReset, setup } from "../../runtime/rank_state.ts";
import type { Origin } from "../../runtime/task.ts";
import { BOARD } from "./binaries.generated.ts";
import type { Group } from "./group.ts";
import { type SitedCall, swapSites } from "./mismatch_sites.ts";
import { FENCED } from "./queues.ts";
import * as at from "./slots.ts";

const { words, doubles, load } = heap;

/** By this rank's lane. A freed communicator's stays until its last rounds have been checked. */
export const boards = new Map<number, Board>();
/** Those of freed communicators, oldest first. */
const closing = new Set<Board>();

onReset(() => {
  boards.clear();
  closing.clear();
});

/** A function that takes `glances` looks that often, and returns 0 if it has to be called again. */
interface Rounds {
  /** Returns where to put the payload of the next round. */
  claim(lane: number, bytes: number, glances: number): number;
  /** Publishes that round. `count` is as for COUNT, and the rest is the call's signature. */
  post(lane: number, count: number, word: number, detail: number, length: number): void;
  /** Says that this rank has reached a stage of the latest round. */
  mark(lane: number, stage: number): void;
  /** Waits for the ranks from `begin` up to `end` to reach a stage. Returns rank 0's slot. */
  collect(lane: number, begin: number, end: number, stage: number, glances: number): number;
  /**
   * Folds `bytes` of the payloads of the ranks before `end`, from `offset` on, by the reduction in a
   * signature's `word`. `first` is what `collect` returned. Returns `to`, or a payload.
   */
  fold(first: number, end: number, offset: number, bytes: number, to: number, word: number): number;
  /** Asks to be woken when what this rank last waited for has come. */
  watch(lane: number): void;
  catchUp(lane: number, lag: number, glances: number): number;
  release(lane: number, end: number, owner: number): void;
}

export const rounds: Rounds = instantiate<Rounds>(BOARD, {
  fenced: FENCED,
  folds: table,
  limit: FOR_PROTOCOL,
  allocBlock,
  freeBlock,
  wake,
  disagree: (lane, rank, mark) => {
    const board = boards.get(lane)!;
    board.disagree(rank, mark & ~1, !closing.has(board));
  },
});

/** Makes an empty board, for any rank to join. */
export function createBoard(size: number): number {
  const offset = allocBlock(boardBytes(size), FOR_PROTOCOL);
  words.fill(0, offset >> 2, offset + boardBytes(size) >> 2);
  return offset;
}

/** One rank's view of a board, for all that is not on the path of a call. */
export class Board {
  /** That of this rank's latest nonblocking call. */
  origin: Origin | undefined = undefined;
  readonly lane: number;
  readonly #group: Group;
  readonly #offset: number;
  readonly #firstLane: number;

  constructor(group: Group, offset: number) {
    this.#group = group;
    this.#offset = offset;
    this.#firstLane = offset + 128 & ~127;
    this.lane = this.#laneOf(group.rank);
    words[this.lane + at.FIRST_LANE >> 2] = this.#firstLane;
    words[this.lane + at.SIZE >> 2] = group.threads.length;
    words[this.lane + at.THREAD >> 2] = setup.thread;
    boards.set(this.lane, this);
  }

  #laneOf(rank: number): number {
    return this.#firstLane + rank * LANE_BYTES | 0;
  }

  #slotOf(rank: number, mark: number): number {
    return this.#laneOf(rank) + LANE_SLOTS + (mark >>> 1) % BOARD_SLOTS * SLOT_BYTES;
  }

  #own(field: number): number {
    return words[this.lane + field >> 2]!;
  }

  #hasMarked(rank: number, mark: number): boolean {
    return (load(this.#slotOf(rank, mark) + at.MARK) - mark | 0) >= 0;
  }

  /** The ranks that have yet to make a mark, among those from `begin` up to `end`. */
  #without(mark: number, begin = 0, end = this.#group.threads.length): number[] {
    const ranks = [];
    for (let rank = begin; rank < end; rank++) if (!this.#hasMarked(rank, mark)) ranks.push(rank);
    return ranks;
  }

  /** The ranks of the world that hold up the call that this rank is in. */
  missingRanks(): number[] {
    const mark = this.#own(at.AWAITED_MARK), absent = this.#without(mark & ~1);
    return (absent.length > 0
      ? absent
      : this.#without(mark, this.#own(at.AWAITED_BEGIN), this.#own(at.AWAITED_END)))
      .map((rank) => this.#group.threads[rank]!).sort((a, b) => a - b);
  }

  #party(rank: number, round: number): Party {
    const slot = this.#slotOf(rank, round), thread = this.#group.threads[rank]!;
    if (!this.#hasMarked(rank, round)) return [thread, "never made that call"];
    const [word, detail] = [words[slot + at.WORD >> 2]!, words[slot + at.DETAIL >> 2]!];
    return [thread, { word, detail, length: doubles[slot + at.LENGTH >> 3]! }];
  }

  /** Names this rank's latest round, which it must still be in. */
  latestCall(): SitedCall {
    const round = this.#own(at.ROUND),
      word = words[this.#slotOf(this.#group.rank, round) + at.WORD >> 2]!;
    return [
      `${this.#offset} ${round}`,
      isBlocking(word) ? callSite() : this.origin?.started() ?? "",
    ];
  }

  /** `isInCall` says that this rank has not yet left the call of its latest round. */
  disagree(rank: number, round: number, isInCall: boolean): never {
    const [ours, theirs] = [this.#party(this.#group.rank, round), this.#party(rank, round)];
    const call = `${this.#offset} ${round}`;
    const [latest, latestSite] = this.latestCall(),
      site = isInCall && call === latest ? latestSite : "";
    throw failTogether(
      mismatchError([ours[0], ours[1], site], [
        theirs[0],
        theirs[1],
        swapSites(call, site, theirs[0]),
      ]),
    );
  }

  /**
   * Checks the rounds that this rank has not, without waiting. A missing post is a disagreement
   * too if its thread `isGone`.
   */
  audit(isGone: (thread: number) => boolean, isInCall: boolean): void {
    if (this.#own(at.CHECKED) === this.#own(at.ROUND)) return;
    const { threads, rank: own } = this.#group, latest = this.#own(at.ROUND);
    for (let round = this.#own(at.CHECKED); round !== latest;) {
      round = round + 2 | 0;
      const ours = JSON.stringify(this.#party(own, round)[1]);
      for (const [rank, thread] of threads.entries()) {
        if (!isGone(thread) && !this.#hasMarked(rank, round)) continue;
        if (JSON.stringify(this.#party(rank, round)[1]) !== ours) {
          this.disagree(rank, round, isInCall);
        }
      }
    }
    // Or every later call of a pool would check an idle communicator's last rounds again.
    if (!isInCall) rounds.catchUp(this.lane, 0, 0);
  }

  /** Leaves the board, once the other ranks have been seen to agree. Never waits. */
  close(): void {
    closing.add(this);
    Board.leaveSettled();
  }

  static leaveSettled(): void {
    // The oldest ones are the likeliest to have settled since.
    for (const board of closing) {
      if (rounds.catchUp(board.lane, 0, 0) === 0) break;
      board.#leave();
    }
  }

  #leave(): void {
    const { threads } = this.#group, offset = this.#offset;
    closing.delete(this);
    boards.delete(this.lane);
    // A board's first word counts the ranks that have left it. The last one clears up.
    if (offset === worldBoard(setup.threads) || heap.add(offset, 1) + 1 < threads.length) return;
    for (const [rank, thread] of threads.entries()) {
      const lane = this.#laneOf(rank);
      rounds.release(lane, words[lane + at.ROUND >> 2]! + 2 | 0, thread);
    }
    freeBlock(offset, boardBytes(threads.length), threads[0]!);
  }
}
