// One window's accesses, and what completes and orders them.

import type { WindowMemory, WindowShape } from "../calls/window_memory.ts";
import type { Context } from "../comm/context.ts";
import type { MemoryPolicy } from "../cuda/policy.ts";
import { Selection } from "../memory/selection.ts";
import { jobStopped } from "../runtime/job.ts";
import { onReset, rankState } from "../runtime/rank_state.ts";
import { clock, type Time } from "./clock.ts";
import { ClockBoard, Shelf } from "./clock_board.ts";
import { fingerprint } from "./contents.ts";
import { addUp } from "./council.ts";
import { expose } from "./exposed.ts";
import { misuse } from "./findings.ts";
import { actualKindOf, isCuda } from "./kinds.ts";
import { end, type Inquiry, Ledger } from "./ledger.ts";
import { type Manner, precedes, type Touch } from "./races.ts";
import { showsStores, Stores } from "./stores.ts";
import type { UserCall } from "./user_call.ts";
import type { WatchedChannel } from "./watched_channel.ts";

/** Some elements of one rank's part. */
export interface Span {
  readonly part: number;
  readonly low: number;
  readonly high: number;
}

interface Hold {
  readonly window: WatchedWindow;
  readonly part: number;
  readonly isShared: boolean;
  readonly call: UserCall;
}

const holds = new Set<Hold>();
/** The windows with a put that nothing has followed. */
const unsettled = new Set<WatchedWindow>();
onReset(() => [holds, unsettled].forEach((set) => set.clear()));

export class WatchedWindow {
  readonly #team: Context;
  readonly #shape: WindowShape;
  readonly #memory: WindowMemory;
  readonly #ledger: Ledger;
  readonly #board: ClockBoard;
  readonly #stores: Stores | undefined;
  /** By part: the puts and accumulates that are not yet flushed, and what atomic calls have told. */
  readonly #unflushed = new Map<number, Set<Touch>>();
  readonly #heard: Time[] = [];
  /** By part, a put that no other rank is sure to see, and that this one has not read back. */
  readonly #loosePuts = new Map<number, UserCall>();
  /** This rank's first tick since the last fence. A rank that knows of it may follow any store. */
  #firstTick: number;
  /** The time at which this rank entered `close`. */
  #closing: Time | undefined;

  /** Collective. */
  constructor(team: Context) {
    const { shape, memory } = (team.channel as WatchedChannel).window!, { rank } = team;
    this.#team = team;
    this.#shape = shape;
    this.#memory = memory;
    this.#ledger = new Ledger(team, {
      name: (part, at) =>
        `element ${at} of rank ${team.channel.worldRank(part)}'s part of a window`,
      advice:
        "put a fence between them, hold the part's lock in both, or flush and then send a message",
    });
    this.#stores = showsStores(shape, rank)
      ? new Stores(memory.parts[rank]!, shape.type)
      : undefined;
    this.#board = new ClockBoard(team.channel, shape);
    // Only now, or making the board would have told every rank of it.
    this.#firstTick = clock.tick();
    expose(memory.parts, (...read) => this.#readBy(...read));
    const letGo = memory.letGo.bind(memory);
    memory.letGo = (isHeapWiped) => {
      // In `close`, this is when the ranks have met and the elements are still there.
      if (this.#closing && !jobStopped()) this.#audit(this.#closing);
      this.#board.memory.letGo(isHeapWiped);
      letGo(isHeapWiped);
    };
  }

  get policy(): MemoryPolicy {
    return this.#team.policy;
  }

  /** Undefined if the call will touch nothing, or be refused. */
  spanOf(count: number, part: unknown, low: unknown = 0): Span | undefined {
    if (typeof part !== "number" || typeof low !== "number" || this.#team.freed) return undefined;
    const fits = Number.isInteger(low) && low >= 0 && low + count <= this.#shape.lengths[part]!;
    return fits && count > 0 ? { part, low, high: low + count } : undefined;
  }

  #record(call: UserCall, manner: Manner, span: Span, begun?: Time): Touch | undefined {
    const touch = this.#ledger.record({ ...span, call, manner, judges: [span.part] }, begun);
    const isLoose = manner === "writes" && span.part !== this.#team.rank && !this.#shape.isShared;
    if (!isLoose) this.#settle(span.part);
    else {
      this.#loosePuts.set(span.part, call);
      unsettled.add(this);
    }
    if (touch) touch.heard ??= this.#heard[span.part];
    return touch;
  }

  /** The read counts as over at once, since whoever gets the call's data comes after it. */
  #readBy(call: UserCall, buffer: ArrayBufferLike, from: number, to: number): void {
    if (this.#team.freed) return;
    const { bytes } = this.#shape.type;
    this.#memory.parts.forEach((array, part) => {
      if (array?.buffer !== buffer) return;
      const low = Math.max(0, Math.floor((from - array.byteOffset) / bytes));
      const high = Math.min(array.length, Math.ceil((to - array.byteOffset) / bytes));
      const touch = low < high && this.#record(call, "reads", { part, low, high });
      if (touch) end([touch]);
    });
  }

  /** Whether a write should note what it finds and leaves, for the owner to look for stores. */
  #isTelling({ part }: Span): boolean {
    return part !== this.#team.rank && showsStores(this.#shape, part) && !this.#ledger.isFull &&
      !jobStopped();
  }

  #peek({ part, low, high }: Span): number {
    const { type } = this.#shape, elements = new type.array(high - low);
    this.#memory.get(elements, high - low, part, low);
    return fingerprint(Selection.dense(elements, type));
  }

  #untilFlush(part: number, touch: Touch): void {
    this.#unflushed.set(part, (this.#unflushed.get(part) ?? new Set<Touch>()).add(touch));
  }

  put(call: UserCall, span: Span, data: Selection, invoke: () => unknown): void {
    const isTelling = this.#isTelling(span) && !isCuda(actualKindOf(data.base));
    const traces = isTelling && { found: this.#peek(span), left: fingerprint(data) };
    invoke();
    const touch = this.#record(call, "writes", span);
    if (touch) this.#untilFlush(span.part, Object.assign(touch, traces));
  }

  get(call: UserCall, span: Span, invoke: () => unknown): unknown {
    const result = invoke(), touch = this.#record(call, "reads", span);
    if (touch) call.whenSeen(() => end([touch]));
    return result;
  }

  /** Whoever sees the update by an atomic call is ordered after all that this rank has completed. */
  update(call: UserCall, span: Span, fetches: boolean, invoke: () => unknown): unknown {
    const { part } = span, begun = clock.now(), issued = clock.tick();
    if (jobStopped()) return invoke();
    const found = !fetches && this.#isTelling(span) ? this.#peek(span) : undefined;
    this.#board.leave(part, Shelf.Atomic);
    const result = invoke(), touch = this.#record(call, "updates", span, begun);
    if (touch && fetches) touch.ended = issued;
    else if (touch) {
      this.#untilFlush(part, Object.assign(touch, { issued, found: touch.found ?? found }));
    }
    if (fetches) this.#heard[part] = this.#board.learn(part, Shelf.Atomic);
    return result;
  }

  #settle(part?: number): void {
    if (part === undefined) this.#loosePuts.clear();
    else this.#loosePuts.delete(part);
    if (this.#loosePuts.size === 0) unsettled.delete(this);
  }

  /** In a pool, a later call may still complete a put to a window that is open. */
  refuseLoosePuts(isLastCall: boolean): void {
    if (!isLastCall && !this.#team.freed) return;
    for (const [part, call] of this.#loosePuts) {
      throw misuse(
        `Rank ${rankState.rank} never completed its ${call}, so rank ${part}'s part may not show it; follow it with a fence, a flush or an unlock`,
      );
    }
  }

  flush(part?: number): void {
    this.#settle(part);
    for (const each of part === undefined ? [...this.#unflushed.keys()] : [part]) {
      end(this.#unflushed.get(each) ?? []);
      this.#unflushed.delete(each);
    }
  }

  lock(call: UserCall, part: number, isShared: boolean, lock: Disposable): Disposable {
    const hold = { window: this, part, isShared, call };
    this.#board.learn(part, Shelf.Lock);
    if (!isShared) this.#board.learn(part, Shelf.SharedLock);
    holds.add(hold);
    return {
      [Symbol.dispose]: () => {
        this.#unlock(hold);
        lock[Symbol.dispose]();
      },
    };
  }

  #unlock(hold: Hold): void {
    if (!holds.delete(hold) || this.#team.freed || jobStopped()) return;
    this.flush(hold.part);
    this.#board.leave(hold.part, hold.isShared ? Shelf.SharedLock : Shelf.Lock);
  }

  unlockAll(): void {
    for (const hold of holds) if (hold.window === this) this.#unlock(hold);
  }

  #enterFence(): Time {
    if (!this.#team.freed) this.#stores?.enterFence();
    return clock.now();
  }

  fence(invoke: () => unknown): void {
    const entered = this.#enterFence();
    invoke();
    this.#audit(entered);
  }

  close(invoke: () => unknown): void {
    this.unlockAll();
    this.#closing = this.#enterFence();
    try {
      invoke();
    } finally {
      this.#closing = undefined;
    }
  }

  /** A store was made at some time up to `entered`, so it races only with what overlaps all that time. */
  #raceWithStore(stores: Stores, touches: readonly Touch[], entered: Time): ReturnType<Inquiry> {
    const part = this.#team.rank;
    for (const [touch, at] of stores.under(touches)) {
      const entry = this.#ledger.entryFor({
        call: undefined,
        manner: "writes",
        part,
        low: at,
        high: at + 1,
        judges: [],
      }, entered);
      const store = Object.assign(entry.touch, { ended: this.#firstTick });
      if (!precedes(store, touch) && !precedes(touch, store)) {
        return { race: { touches: [store, touch], at }, entry };
      }
    }
  }

  #audit(entered: Time): void {
    const stores = this.#stores;
    this.#unflushed.clear();
    this.#settle();
    this.#ledger.audit(stores && ((touches) => this.#raceWithStore(stores, touches, entered)));
    if (this.#closing) return;
    stores?.remember();
    // No rank may touch a part before its owner has remembered it.
    if (!this.#shape.isShared) addUp(this.#team, 0);
    this.#firstTick = clock.tick();
  }
}

/** Throws if the rank has returned with a lock, or with a put that nothing completes. */
export function refuseOpenAccesses(isLastCall: boolean): void {
  for (const { call, part } of holds) {
    throw misuse(
      `Rank ${rankState.rank} returned with the lock on rank ${part}'s part that it took in ${call}; dispose of it, as with using`,
    );
  }
  for (const watched of unsettled) watched.refuseLoosePuts(isLastCall);
}
