// The calls of a window, as the checker watches them.

import type { WindowMemory, WindowShape } from "../calls/window_memory.ts";
import { Communicator } from "../comm/communicator.ts";
import type { Context } from "../comm/context.ts";
import { MpiWindow } from "../comm/windows/window.ts";
import type { MemoryPolicy } from "../cuda/policy.ts";
import { Selection } from "../memory/selection.ts";
import { jobStopped } from "../runtime/job.ts";
import { onReset, rankState } from "../runtime/rank_state.ts";
import { clock, type Time } from "./clock.ts";
import { ClockBoard, Shelf } from "./clock_board.ts";
import { fingerprint } from "./contents.ts";
import { newestContext } from "./contexts.ts";
import { addUp } from "./council.ts";
import { misuse } from "./findings.ts";
import { actualKindOf, isCuda, verifyKind } from "./kinds.ts";
import { end, type Inquiry, Ledger } from "./ledger.ts";
import { filled, none, read } from "./operands.ts";
import { type Manner, precedes, type Touch } from "./races.ts";
import { showsStores, Stores } from "./stores.ts";
import type { UserCall } from "./user_call.ts";
import type { WatchedChannel } from "./watched_channel.ts";
import { replaceMethod, type Verb, watchMethods } from "./wrapping.ts";

/** Some elements of one rank's part. */
interface Span {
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

const windows = new WeakMap<MpiWindow, WatchedWindow>();
const holds = new Set<Hold>();
onReset(() => holds.clear());

class WatchedWindow {
  readonly #team: Context;
  readonly #shape: WindowShape;
  readonly #memory: WindowMemory;
  readonly #ledger: Ledger;
  readonly #board: ClockBoard;
  readonly #stores: Stores | undefined;
  /** By part: the puts and accumulates that are not yet flushed, and what atomic calls have told. */
  readonly #unflushed = new Map<number, Set<Touch>>();
  readonly #heard: Time[] = [];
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
    if (touch) touch.heard ??= this.#heard[span.part];
    return touch;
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

  flush(part?: number): void {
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
    this.#ledger.audit(stores && ((touches) => this.#raceWithStore(stores, touches, entered)));
    if (this.#closing) return;
    stores?.remember();
    // No rank may touch a part before its owner has remembered it.
    if (!this.#shape.isShared) addUp(this.#team, 0);
    this.#firstTick = clock.tick();
  }
}

/** Throws if the rank has returned with a lock. */
export function refuseHeldLocks(): void {
  for (const { call, part } of holds) {
    throw misuse(
      `Rank ${rankState.rank} returned with the lock on rank ${part}'s part that it took in ${call}; dispose of it, as with using`,
    );
  }
}

type Run = (
  window: WatchedWindow,
  call: UserCall,
  span: Span,
  invoke: () => unknown,
  buffer: Selection,
) => unknown;

/** For a call whose buffer comes first, and whose rank is the argument at `at`. */
function moving(operandsAt: typeof read, at: number, run: Run): Verb<MpiWindow> {
  return {
    operands: (args) => operandsAt(args, 0),
    isRemembered: true,
    run(self, invoke, args, call) {
      const window = windows.get(self)!, buffer = operandsAt(args, 0)[0]?.whole;
      // A window that is sure of host memory passes an array on unseen.
      if (buffer) verifyKind(call.name, window.policy, buffer.base);
      const span = buffer && window.spanOf(buffer.length, args[at], args[at + 1]);
      return span ? run(window, call, span, invoke, buffer) : invoke();
    },
  };
}

export function watchWindows(): void {
  const { prototype } = MpiWindow;
  for (const name of ["allocWindow", "allocShared"]) {
    replaceMethod(Communicator.prototype, name, (_comm, invoke) => {
      const window = invoke() as MpiWindow;
      windows.set(window, new WatchedWindow(newestContext()));
      return window;
    });
  }
  const get = moving(filled, 1, (window, call, span, invoke) => window.get(call, span, invoke));
  const fetching: Verb<MpiWindow> = {
    operands: none,
    isRemembered: true,
    run(self, invoke, [, , part, offset], call) {
      const window = windows.get(self)!, span = window.spanOf(1, part, offset);
      return span ? window.update(call, span, true, invoke) : invoke();
    },
  };
  watchMethods<MpiWindow>(prototype, "window.", {
    put: moving(
      read,
      1,
      (window, call, span, invoke, data) => window.put(call, span, data, invoke),
    ),
    get,
    iget: { ...get, givesRequest: true },
    accumulate: moving(
      read,
      2,
      (window, call, span, invoke) => window.update(call, span, false, invoke),
    ),
    fetchAndOp: fetching,
    compareExchange: fetching,
    lock: {
      operands: none,
      isRemembered: true,
      run(self, invoke, [part, options], call) {
        const lock = invoke() as Disposable;
        return windows.get(self)!.lock(call, part as number, Object(options).shared === true, lock);
      },
    },
  });
  replaceMethod<MpiWindow>(prototype, "flush", (self, invoke, [part]) => {
    invoke();
    windows.get(self)!.flush(part as number | undefined);
  });
  replaceMethod<MpiWindow>(prototype, "fence", (self, invoke) => windows.get(self)!.fence(invoke));
  replaceMethod<MpiWindow>(prototype, "close", (self, invoke) => windows.get(self)!.close(invoke));
  replaceMethod<MpiWindow>(prototype, Symbol.dispose, (self, invoke) => {
    windows.get(self)!.unlockAll();
    invoke();
  });
}
