// A window's locks: one word for each part, changed only by compare-and-swap, on every back end.
// libmpi's own locks may be taken late, cannot time out and name no holder.

import * as windows from "../../calls/window_memory.ts";
import type { WindowMemory } from "../../calls/window_memory.ts";
import { listRanks } from "../../core/counts.ts";
import { MpiError } from "../../core/errors.ts";
import { onCallEnd } from "../../runtime/call_end.ts";
import { callSite } from "../../runtime/call_site.ts";
import { STUCK_AFTER } from "../../runtime/deadlock.ts";
import { failTogether, jobStopped } from "../../runtime/job.ts";
import { KEEP_LOOKING, watch } from "../../runtime/progress.ts";
import { rankState } from "../../runtime/rank_state.ts";
import { crowded } from "../../runtime/spin.ts";
import { idle } from "../../runtime/wait.ts";
import type { Context } from "../context.ts";

const { LOCK_WORD, READER_WORDS, WAIT_WORD } = windows;

/** A lock's word is these flags and a number: the rank that holds it alone, or how many share it. */
const AWAITED = 1, STARVING = 2, EXCLUSIVE = 4, ONE = 8, FLAGS = AWAITED | STARVING;

/** A free lock goes to whoever tries first. After this many ms of losing, a rank asks the others to hold back. */
const FAIR_MS = 1;
/** For so long a rank that would share it then waits for the sharers to leave. They may need that rank. */
const HOLD_BACK_MS = 250;
/** Most locks are held for less time than a round of waiting takes. */
const QUICK_TRIES = crowded ? 0 : 64;

/** Where ranks cannot see each other wait, they say in their WAIT_WORD what they wait for. */
const waitWord = (turn: number, part: number, shared: boolean) =>
  (turn & 63) << 24 | part + 1 << 1 | +shared;
const returnedWord = () => -1 - 2 * callsEnded | 0;
const meetingWord = (meetings: number) => -2 - 2 * (meetings % 2 ** 29);

let callsEnded = 0;
/** The windows on which other processes could be left waiting by a rank that returns. */
const remote = new Set<Locks>();

onCallEnd(() => {
  for (const locks of remote) locks.markIfHeld();
  callsEnded++;
});

class HeldLock implements Disposable {
  #locks: Locks | undefined;
  readonly #part: number;

  constructor(locks: Locks, part: number) {
    this.#locks = locks;
    this.#part = part;
  }

  [Symbol.dispose](): void {
    this.#locks?.release(this.#part);
    this.#locks = undefined;
  }
}

export class Locks {
  readonly #team: Context;
  readonly #memory: WindowMemory;
  /** For each part, -1 if this rank holds it alone, or how many times it shares it. */
  readonly #held: Int32Array;
  readonly #alone: number;
  #waits = 0;
  /** How many fences this rank has begun, where others cannot see that. */
  #meetings = 0;

  constructor(team: Context, memory: WindowMemory) {
    this.#team = team;
    this.#memory = memory;
    this.#held = new Int32Array(team.size);
    this.#alone = team.rank * ONE | EXCLUSIVE;
    if (!memory.isDirect && team.channel.isAllOurs) remote.add(this);
  }

  acquire(part: number, shared: boolean): Disposable {
    const memory = this.#memory, held = this.#held[part]!;
    if (held < 0 || (held > 0 && !shared)) {
      throw this.#deadlock([`${this.#tell(this.#team.rank, part, shared)}, which it holds itself`]);
    }
    if (held === 0) {
      const word = memory.swapWord(part, LOCK_WORD, 0, shared ? ONE : this.#alone);
      if (word !== 0) this.#wait(part, shared, word);
      if (shared) this.#toggleReader(part);
      if (!memory.isDirect) memory.flush(part);
    }
    this.#held[part] = shared ? held + 1 : -1;
    return new HeldLock(this, part);
  }

  release(part: number): void {
    const memory = this.#memory, held = this.#held[part]!;
    this.#held[part] = held > 0 ? held - 1 : 0;
    // A pool may already have wiped the heap for its next call.
    if (held === 0 || held > 1 || this.#team.freed || jobStopped()) return;
    if (!memory.isDirect) memory.flush(part);
    if (held > 0) this.#toggleReader(part);
    for (let word = held > 0 ? ONE : this.#alone, found;; word = found) {
      const isLast = held < 0 || word < 2 * ONE;
      found = memory.swapWord(part, LOCK_WORD, word, isLast ? word & STARVING : word - ONE);
      if (found === word) return isLast && word & AWAITED ? memory.wakeRanks() : undefined;
    }
  }

  /** For a window that is being closed. */
  releaseAll(): void {
    remote.delete(this);
    this.#held.forEach((held, part) => {
      this.#held[part] = Math.min(held, 1);
      this.release(part);
    });
  }

  markIfHeld(): void {
    if (this.#holdsAny()) this.#publish(returnedWord());
  }

  /** For a rank that is about to wait for all the others, in a fence. */
  noteMeeting(): void {
    if (this.#holdsAny()) this.#publish(meetingWord(this.#meetings));
    this.#meetings++;
  }

  #holdsAny(): boolean {
    return this.#held.some((held) => held !== 0);
  }

  /** `word` is what the lock was last seen as. */
  #wait(part: number, shared: boolean, word: number): void {
    const memory = this.#memory;
    const isFree = () => shared ? (word & EXCLUSIVE) === 0 : word < EXCLUSIVE;
    const become = (next: number) => word === (word = memory.swapWord(part, LOCK_WORD, word, next));
    const isShared = () => word >= ONE && (word & EXCLUSIVE) === 0;
    const take = () =>
      become(isShared() ? word + ONE : word & AWAITED | (shared ? ONE : this.#alone));
    for (let tries = memory.isDirect ? QUICK_TRIES : 0; tries >= 0 && !(word & STARVING); tries--) {
      if (isFree() ? take() : (become(word), false)) return;
    }

    const holders = () => this.#holders(part).map((rank) => this.#team.channel.worldRank(rank));
    const subject = {
      describe: () => this.#describe(part, shared, this.#holders(part)),
      missingRanks: holders,
    };
    const start = performance.now();
    let stopWatching: (() => void) | undefined, searchAt = STUCK_AFTER;
    try {
      for (let round = 0;;) {
        const waited = performance.now() - start;
        const holdsBack = isFree() && (word & STARVING) !== 0 &&
          waited < (isShared() ? HOLD_BACK_MS : FAIR_MS);
        if (isFree() && !holdsBack) {
          if (take()) return;
          continue;
        }
        const flags = waited > FAIR_MS ? FLAGS : AWAITED;
        if (!become(word | flags)) continue;
        word |= flags;
        // Nobody wakes a rank that holds back, or one in another process.
        if (holdsBack || !memory.isDirect) stopWatching ??= watch(KEEP_LOOKING);
        else stopWatching = void stopWatching?.();
        if (!memory.isDirect && waited > searchAt) {
          if (searchAt === STUCK_AFTER) this.#publish(waitWord(++this.#waits, part, shared));
          searchAt *= 1.5;
          this.#failIfHopeless(part, shared);
        }
        round = idle(round, subject);
      }
    } finally {
      stopWatching?.();
      if (searchAt > STUCK_AFTER && !jobStopped()) this.#publish(0);
    }
  }

  #read(rank: number, word: number): number {
    return this.#memory.swapWord(rank, word, 0, 0);
  }

  /** Changes a word of this rank's row that no other writes. */
  #change(word: number, next: (old: number) => number): void {
    const { rank } = this.#team, old = this.#memory.swapWord(rank, word, 0, next(0));
    if (old !== 0) this.#memory.swapWord(rank, word, old, next(old));
  }

  #publish(state: number): void {
    this.#change(WAIT_WORD, () => state);
  }

  #toggleReader(part: number): void {
    this.#change(READER_WORDS + (part >> 5), (bits) => bits ^ 1 << part);
  }

  #holders(part: number): number[] {
    const word = this.#read(part, LOCK_WORD);
    if (word & EXCLUSIVE) return [Math.floor(word / ONE)];
    const shares = (rank: number) => this.#read(rank, READER_WORDS + (part >> 5)) & 1 << part;
    return word < ONE ? [] : [...this.#held.keys()].filter(shares);
  }

  #describe(part: number, shared: boolean, holders: readonly number[]): string {
    const named = holders.map((rank) => this.#team.channel.worldRank(rank)).sort((a, b) => a - b);
    const by = named.length > 0 ? `, held by ${listRanks(named)}` : "";
    return `window.lock(rank ${part}${shared ? ", shared" : ""}${by})`;
  }

  /** One line of a deadlock's report. */
  #tell(waiter: number, part: number, shared: boolean, holder?: number): string {
    const call = this.#describe(part, shared, holder === undefined ? [] : [holder]);
    const site = waiter === this.#team.rank ? callSite() : "";
    return `rank ${this.#team.channel.worldRank(waiter)} waits in ${call}${site}`;
  }

  #deadlock(lines: readonly string[]): MpiError {
    const message = `Deadlock: a lock can never be had\n  ${lines.join("\n  ")}`;
    return failTogether(new MpiError("DEADLOCK", message, { rank: rankState.rank }));
  }

  /** What a holder in that state has done, if it will not let go while this rank waits. */
  #deadEndIn(state: number): string | undefined {
    if (state === meetingWord(this.#meetings)) return "waits in window.fence()";
    // Beside other ranks calls do not end together, so it may let go in its pool's next one.
    return state === returnedWord() && this.#team.channel.isAllOurs ? "has returned" : undefined;
  }

  /** Follows holders, and what they wait for, to this rank again or to a dead end. */
  #failIfHopeless(part: number, shared: boolean): void {
    const search = () => {
      const states = new Map<number, number>();
      const follow = (waiter: number, part: number, shared: boolean): string[] | undefined => {
        if (shared && (this.#read(part, LOCK_WORD) & EXCLUSIVE) === 0) return;
        for (const holder of this.#holders(part)) {
          const line = this.#tell(waiter, part, shared, holder);
          if (holder === this.#team.rank) return [line];
          if (states.has(holder)) continue;
          const state = this.#read(holder, WAIT_WORD);
          states.set(holder, state);
          const end = this.#deadEndIn(state);
          if (end) return [line, `rank ${this.#team.channel.worldRank(holder)} ${end}`];
          const rest = state > 0 && follow(holder, ((state & 0xffffff) >> 1) - 1, state % 2 === 1);
          if (rest) return [line, ...rest];
        }
      };
      const lines = follow(this.#team.rank, part, shared);
      return lines && { lines, proof: JSON.stringify([lines, [...states]]) };
    };
    // Two equal searches prove that there was an instant when all of it held.
    let proof: string | undefined;
    for (let searches = 0, found; searches < 2 && (found = search()); searches++) {
      if (found.proof === proof) throw this.#deadlock(found.lines);
      proof = found.proof;
    }
  }
}
