// One batch on the rank that claimed it: calling its items, and answering for them.

import { packError, unwrapSuppressed } from "../core/packed_error.ts";
import { rankState } from "../runtime/rank_state.ts";
import { type Origin, warnOfStray } from "./origins.ts";
import { type PayloadReader, PayloadWriter, postCargo } from "./payload.ts";
import { Flag, Life, MailboxWord, type Ring, type TaskLink, type TaskQueue } from "./shared.ts";

export type TaskFunction = (...args: unknown[]) => unknown;

/** A thread's way to the launcher. */
export interface Line {
  readonly queue: TaskQueue;
  readonly mailbox: Ring;
  readonly cargo: TaskLink["cargo"];
}

/** A chunk that was cut for quick items may meet slow ones, whose results should not be held up. */
const ITEMS_PER_LOOK = 16, MS_PER_ANSWER = 10;
const NAP = new Int32Array(new SharedArrayBuffer(4));

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
}

export class RunningBatch implements Origin {
  readonly hasFailed = false;
  /** Called when its last item has ended, once it has been left to await. */
  onOver: (() => void) | undefined;
  readonly #line: Line;
  readonly #id: number;
  readonly #group: number;
  readonly #count: number;
  #startedAt = 0;
  /** The items that have returned a promise and have not been answered for. */
  #awaiting: Set<number> | undefined;
  #isCalling = true;
  /** Results that have yet to be sent, of the items from `#first` on. */
  #results: PayloadWriter | undefined;
  #first = 0;

  constructor(line: Line, id: number, group: number, count: number) {
    this.#line = line;
    this.#id = id;
    this.#group = group;
    this.#count = count;
  }

  get isOver(): boolean {
    return !this.#isCalling && !this.#awaiting?.size;
  }

  announce(flags: Flag): void {
    this.#answer(flags, 0, undefined);
  }

  /** Calls each item in turn, without waiting for one that returns a promise. */
  call(task: TaskFunction, values: PayloadReader, spread: boolean): void {
    const { queue, mailbox: { words } } = this.#line;
    let answeredAt = this.#startedAt = performance.now();
    for (let item = 0; item < this.#count && !queue.isStopped(this.#group, this.#id); item++) {
      words[MailboxWord.Item] = item;
      try {
        const result = spread ? task(...values.next() as unknown[]) : task(values.next());
        if (isThenable(result)) this.#await(item, result);
        else this.#keep(item, result);
      } catch (error) {
        this.#fail(item, error, 0);
        break;
      }
      if (item + 1 === this.#count) break;
      const isSlow = item % ITEMS_PER_LOOK === 0 && performance.now() - answeredAt > MS_PER_ANSWER;
      if (isSlow) answeredAt = performance.now();
      if (isSlow || this.#results?.isFull) this.#flush(0);
    }
    this.#isCalling = false;
    this.#flush(this.isOver ? Flag.Last : 0);
  }

  /** An error that nothing caught fails the item that is still awaiting, which it may have stranded. */
  absorb(error: unknown): boolean {
    const [item] = this.#awaiting ?? [];
    if (item === undefined) warnOfStray(rankState.rank, "a task that has ended", error);
    else this.#settle(item, true, error);
    return true;
  }

  #await(item: number, result: PromiseLike<unknown>): void {
    (this.#awaiting ??= new Set()).add(item);
    Promise.resolve(result).then(
      (value) => this.#settle(item, false, value),
      (error) => this.#settle(item, true, error),
    );
  }

  #settle(item: number, failed: boolean, outcome: unknown): void {
    if (!this.#awaiting!.delete(item)) return;
    const last = this.isOver ? Flag.Last : 0;
    try {
      if (failed) throw outcome;
      this.#keep(item, outcome);
      if (last || this.onOver || this.#results!.isFull) this.#flush(last);
    } catch (error) {
      this.#fail(item, error, last);
    }
    if (last) this.onOver?.();
  }

  /** From now on other code runs in between, so each result is sent as it comes. */
  leave(onOver: () => void): void {
    this.#flush(0);
    this.announce(Flag.Started | Flag.Awaiting);
    this.onOver = onOver;
  }

  #keep(item: number, result: unknown): void {
    if (this.#results && item !== this.#first + this.#results.count) this.#flush(0);
    if (!this.#results) this.#first = item;
    (this.#results ??= new PayloadWriter()).add(result, "return from a task", "result");
  }

  #fail(item: number, error: unknown, last: Flag | 0): void {
    // Earlier batches go on, so that a stream can give all that comes before the failure.
    this.#line.queue.stop(this.#group, this.#id);
    this.#flush(0);
    const packed = new PayloadWriter();
    packed.add(packError(unwrapSuppressed(error)), "fail", "error");
    this.#answer(Flag.Failed | last, item, packed);
  }

  #flush(flags: Flag | 0): void {
    const results = this.#results;
    this.#results = undefined;
    if (results || flags) this.#answer(flags, this.#first, results);
  }

  #answer(flags: number, first: number, values: PayloadWriter | undefined): void {
    const { queue, mailbox, cargo } = this.#line, payload = values?.finish();
    const isLost = () => Atomics.load(mailbox.words, MailboxWord.Life) === Life.Lost;
    if (payload?.cargo) {
      if (isLost()) return;
      postCargo(cargo, payload.cargo, false);
      flags |= Flag.HasCargo;
    }
    // Items that await do so side by side, so each has taken the whole time.
    const sharers = this.onOver ? 1 : this.#count;
    const cost = flags & Flag.Last ? (performance.now() - this.#startedAt) * 1e6 / sharers : 0;
    const count = values?.count ?? 0, nanoseconds = Math.min(cost, 2 ** 30);
    while (!mailbox.write(this.#id, flags, count, first, nanoseconds, payload?.bytes)) {
      if (isLost()) return;
      Atomics.wait(NAP, 0, 0, 0.2);
    }
    queue.wakeLauncher();
  }
}
