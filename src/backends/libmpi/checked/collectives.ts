// The collectives of a job that is all ours. A communicator's calls take their rounds one after the
// other, blocking or not, and every poll of the wire advances them.

import type { Call, Collectives, Driver } from "../../../calls/call.ts";
import type { Channel } from "../../../calls/channel.ts";
import type { Located } from "../../../core/buffers.ts";
import { failJob } from "../../../runtime/job.ts";
import { defer } from "../../../runtime/progress.ts";
import type { Waitable } from "../../../runtime/task.ts";
import { complete, idle } from "../../../runtime/wait.ts";
import type { MpiCollectives } from "../collectives/component.ts";
import type { Frame } from "./frame.ts";
import { ENDING_LANE, type Lane } from "./lane.ts";
import { needsImages, type Remainder, type Seat } from "./long.ts";
import { Pile } from "./pile.ts";
import { isShort, type Rounds, roundsFor } from "./rounds.ts";
import { isInDebt, pollWire, whenPaid } from "./wire.ts";

/** A wait polls the wire alone this often, before it attends to anything else. */
export const QUICK_POLLS = 256;
/** After so many ms a rank asks the one that it waits for, and again after twice that, up to a limit. */
const FIRST_QUERY_MS = 250, LAST_QUERY_MS = 4000;

const piles: Pile[] = [];
/** Those whose present call has had to wait. */
const waiting = new Set<CheckedCollectives>();

/** For a poller: has the calls that have waited long ask why. */
export function queryLateRanks(): void {
  if (waiting.size === 0) return;
  const now = performance.now();
  for (const collectives of waiting) collectives.queryIfLate(now);
}

export class CheckedCollectives implements Collectives, Seat, Driver {
  /** The call whose turn it is, and the last of those behind it. */
  #first: Call | undefined = undefined;
  #last: Call | undefined = undefined;
  #rounds: Rounds | undefined = undefined;
  #pile: Pile | undefined = undefined;
  /** What remains of a blocking call. It may block in libmpi, so no poll can start it. */
  #remainder: Remainder | undefined = undefined;
  /** The round in which it was last seen waiting, and when to ask next. */
  #lateRound = 0;
  #queryAt = 0;
  #patience = 0;
  /** Stands for the calls in waits, if they are not the user's. */
  subject: Waitable | undefined = undefined;

  constructor(readonly lane: Lane, readonly channel: Channel, readonly library: MpiCollectives) {
    lane.resume = (frame) => this.#advance(frame);
  }

  start(call: Call): void {
    call.driver = this;
    if (this.#last !== undefined) this.#last = this.#last.next = call;
    else {
      this.#first = this.#last = call;
      this.lane.isBusy = true;
      this.#begin();
    }
    if (call.blocking) this.#block(call);
    else if (!call.done) waiting.add(this);
  }

  #isHeldUp(call: Call): boolean {
    return !call.done && this.#remainder === undefined;
  }

  #block(call: Call): void {
    try {
      for (let polls = QUICK_POLLS; polls > 0 && this.#isHeldUp(call); polls--) pollWire();
      if (this.#isHeldUp(call)) waiting.add(this);
      for (let round = 0; this.#isHeldUp(call);) round = idle(round, this.subject ?? call);
      const remainder = this.#remainder;
      this.#remainder = undefined;
      remainder?.();
    } catch (error) {
      // The other ranks cannot finish a call that this one has left.
      call.reject(failJob(error));
      throw error;
    }
  }

  #begin(): void {
    const call = this.#first!;
    this.lane.beginRound(call);
    this.#rounds = roundsFor(this, call, this.#pile = piles.pop() ?? new Pile());
    this.#advance(undefined);
  }

  /** Takes the present call as far as the frames that have come allow. */
  #advance(frame: Frame | undefined): void {
    const call = this.#first!, { lane } = this;
    let step;
    try {
      while (!(step = this.#rounds!.next(frame!)).done) {
        if ((frame = lane.expect(step.value)) === undefined) return;
      }
      lane.endRound();
    } catch (error) {
      return void call.reject(failJob(error));
    }
    piles.push(this.#pile!);
    const remainder = step.value;
    if (isInDebt(lane.id)) whenPaid(lane.id, () => this.#goOn(call, remainder));
    else this.#goOn(call, remainder);
  }

  #goOn(call: Call, remainder: Remainder | undefined): void {
    if (remainder === undefined) {
      this.release();
      call.finish();
    } else if (call.blocking) this.#remainder = remainder;
    else remainder();
  }

  release(): void {
    const call = this.#first!;
    this.#first = call.next;
    call.next = undefined;
    if (this.#first !== undefined) return defer(() => this.#begin());
    this.#last = undefined;
    this.lane.isBusy = false;
  }

  queryIfLate(now: number): void {
    const { lane } = this;
    if (!lane.isBusy || lane.id === ENDING_LANE) return void waiting.delete(this);
    if (lane.round !== this.#lateRound) {
      this.#lateRound = lane.round;
      this.#queryAt = now + (this.#patience = FIRST_QUERY_MS);
    } else if (now >= this.#queryAt && lane.awaited >= 0) {
      this.#queryAt = now + (this.#patience = Math.min(2 * this.#patience, LAST_QUERY_MS));
      lane.query(lane.awaited);
    }
  }

  /** A short call's data is copied into frames, so only a long one can stay on the device. */
  runOnDevice(located: Call<Located>): boolean {
    const onHost = located as Call;
    if (located.operation.varies || isShort(this, onHost) || needsImages(this, onHost)) {
      return false;
    }
    const call = this.library.lent(located);
    if (call === undefined) return false;
    this.start(call);
    complete(call);
    return true;
  }

  missingRanks(): number[] {
    return [];
  }

  /** A call fails only with its job, so nothing is left to release. */
  abandon(): void {
    this.lane.awaited = -1;
  }
}
