// The `shared` component. A communicator's calls take the board one after the other, blocking or
// not, so ranks post their rounds in one order and none frees a slot that it has yet to read.
//
// A short call is one round: each rank posts its input, and reads what it needs of the others'.
// All of its input is posted before any output is written, so any overlap is harmless.

import * as calls from "../../../calls/call.ts";
import type { Call, Collectives, Driver } from "../../../calls/call.ts";
import type { Channel } from "../../../calls/channel.ts";
import * as op from "../../../calls/operations.ts";
import { totalOf } from "../../../core/counts.ts";
import { fillIdentity } from "../../../core/reductions.ts";
import * as folds from "../../../runtime/folds.ts";
import { heap } from "../../../runtime/heap.ts";
import * as heapCopy from "../../../runtime/heap_copy.ts";
import { failJob, stopError } from "../../../runtime/job.ts";
import * as layout from "../../../runtime/layout.ts";
import * as spinning from "../../../runtime/spin.ts";
import { type Board, rounds } from "../board.ts";
import * as progress from "../engine.ts";
import * as slots from "../slots.ts";
import * as long from "./long.ts";
import * as posted from "./posted.ts";
import type { Polled, Seat } from "./seat.ts";

const { words } = heap;
const { sourcesEnd } = calls;
const { ALL, BY_COUNTS, ROOT } = op;
const { SCRATCH } = folds;
const { copyIn, copyOut } = heapCopy;
const { LANE_BYTES } = layout;
const { FEW_GLANCES, spin } = spinning;
const { claim, collect, fold, post } = rounds;
const { engine, removeChore } = progress;
const { MOVES, PAYLOAD, POSTED } = slots;
const { LONG_BYTES, SLICED_BYTES } = long;
const { survey, writeTable, blocks: { starts, lengths } } = posted;

type Steps = Pick<Polled, "next" | "return">;

/** A call that was left halfway puts its rank's rounds out of step, so those behind it fail too. */
const OUT_OF_STEP: Steps = {
  next() {
    throw stopError();
  },
  return: () => ({ done: true, value: undefined }),
};

export class SharedCollectives implements Collectives, Seat, Driver, progress.Chore {
  readonly rank: number;
  readonly size: number;
  readonly lane: number;
  readonly channel: Channel;
  readonly basic: Collectives;
  glances = 0;
  readonly board: Board;
  /** The calls that have not ended. Only the first has begun. */
  #first: Call | undefined = undefined;
  #last: Call | undefined = undefined;
  /** How far that one has got: it has posted, or it is in a long call's algorithm. */
  #hasPosted = false;
  #steps: Steps | undefined = undefined;

  constructor(channel: Channel, board: Board, basic: Collectives) {
    this.rank = channel.rank;
    this.size = channel.size;
    this.lane = board.lane;
    this.channel = channel;
    this.basic = basic;
    this.board = board;
  }

  start(call: Call): void {
    if (this.#last === undefined) {
      const isAlone = engine.listeners === 0 && engine.chores.length === 0;
      if (this.#run(call, !call.blocking ? 0 : isAlone ? spin.glances : FEW_GLANCES)) return;
      this.#first = call;
      engine.chores.push(this);
    } else this.#last.next = call;
    this.#last = call;
    call.driver = this;
  }

  advance(glances: number): boolean {
    const moves = words[this.lane + MOVES >> 2];
    for (let call = this.#first!, ended = false;; glances = 0, ended = true) {
      if (!this.#run(call, glances)) return ended || words[this.lane + MOVES >> 2] !== moves;
      const { next } = call;
      call.next = undefined;
      if ((this.#first = next) === undefined) break;
      call = next!;
    }
    this.#last = undefined;
    removeChore(this);
    return true;
  }

  /** Takes a call as far as it can go, and says whether it has ended. */
  #run(call: Call, glances: number): boolean {
    const { rank, size, lane } = this, { operation, type, root } = call;
    try {
      const fromRoot = operation.sources === ROOT, supplies = !fromRoot || root === rank;
      const table = operation.cut === BY_COUNTS && !operation.folds ? 8 * size : 0;
      if (this.#steps === undefined && !this.#hasPosted) {
        if (!call.blocking) this.board.origin = call.origin;
        const count = call.inputLength, bytes = count * type.bytes;
        const isSliced = operation.folds && size > 2 && size * bytes > SLICED_BYTES;
        if ((bytes >= LONG_BYTES && !call.staysShort) || isSliced) {
          this.#steps = long.algorithmFor(this, call, table);
        } else {
          const payload = claim(lane, supplies ? table + bytes : 0, glances);
          if (payload === 0) return false;
          if (supplies && table > 0) writeTable(payload, call.sendCounts!);
          if (supplies && count > 0) copyIn(payload + table, call.input!, type, count);
          post(lane, count, call.word, call.detail, call.length);
          this.#hasPosted = true;
        }
      }
      const reads = operation.toRoot ? root === rank : !(operation.result === "data" && supplies);
      if (this.#steps === undefined && reads) {
        const begin = fromRoot ? root : 0,
          end = operation.sources === ALL ? size : sourcesEnd(call, rank, size);
        const first = collect(lane, begin, end, POSTED, glances);
        if (first === 0) return false;
        if (operation.folds) {
          const cut = call.sendCounts, start = cut === undefined ? 0 : totalOf(cut, rank);
          const count = cut === undefined ? call.inputLength : cut[rank]!, { shift } = type;
          if (end === 0) fillIdentity(call.output!, call.reduction!, type);
          else if (call.reduction!.combine !== undefined) {
            posted.combinePosts(call, first, end, start);
          } else if (count > 0) {
            const total = fold(first, end, start << shift, count << shift, SCRATCH, call.word);
            copyOut(call.output!, type, 0, total, count);
          }
        } else if (!operation.carriesData) {
          /* All have come, which is all that a barrier says. */
        } else if (survey(this, call, first, begin, end, table)) {
          for (let peer = begin, filled = 0; peer < end; peer++) {
            const payload = words[first + peer * LANE_BYTES + PAYLOAD >> 2]! + table;
            const length = lengths[peer]! | 0;
            if (length === 0) {
              continue;
            }
            copyOut(call.output!, type, filled, payload + (starts[peer]! << type.shift), length);
            filled += length;
          }
        } else this.#steps = long.takeBlocks(this, call, first, begin, end, table);
      }
      if (this.#steps !== undefined) {
        this.glances = glances;
        if (!this.#steps.next().done) return false;
        this.#steps = undefined;
      }
      this.#hasPosted = false;
      call.finish();
    } catch (error) {
      // The other ranks cannot finish a call that this one has left.
      this.#steps = OUT_OF_STEP;
      call.reject(failJob(error));
    }
    return true;
  }

  missingRanks(): number[] {
    return this.board.missingRanks();
  }

  abandon(call: Call): void {
    if (call === this.#first) this.#steps?.return();
  }

  /** The oldest call that has not ended. */
  get unfinished(): Call | undefined {
    return this.#first;
  }
}
