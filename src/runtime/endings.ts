// Waiting for whichever of a list of requests ends next.

import { addWaiter, removeWaiter, Waiter } from "./await.ts";
import { captureStack } from "./call_site.ts";
import { activity, refuseInCombine } from "./pending.ts";
import type { Task, Waitable } from "./task.ts";
import { idle } from "./wait.ts";

/** A report names this many of them. */
const NAMED_REQUESTS = 8;

/** How timeouts and deadlock reports see a wait for any of some tasks. */
export function anyOf(action: string, tasks: () => readonly Task[]): Waitable {
  return {
    describe() {
      const all = tasks(), named = all.slice(0, NAMED_REQUESTS).map((task) => task.describe());
      const more = all.length > named.length ? `, and ${all.length - named.length} more` : "";
      return `${action} of ${named.join(", ")}${more}`;
    },
    missingRanks: () =>
      [...new Set(tasks().flatMap((task) => task.missingRanks()))].sort((a, b) => a - b),
  };
}

/** The order in which the requests end, for `MpiRequest.completed`. */
export class Endings<T> implements Waitable {
  readonly #tasks: readonly Task[];
  readonly #resultOf: (index: number) => T;
  /** The indices of the requests that have ended, of which `#taken` have been handed out. */
  readonly #ended: number[] = [];
  readonly #pending = anyOf("completed", () => this.#tasks.filter((task) => !task.done));
  #taken = 0;
  #wakers: (() => void)[] = [];

  constructor(tasks: readonly Task[], resultOf: (index: number) => T) {
    this.#tasks = tasks;
    this.#resultOf = resultOf;
  }

  noteEnd(index: number): void {
    this.#ended.push(index);
    for (const wake of this.#wakers.splice(0)) wake();
  }

  get done(): boolean {
    return this.#tasks.every((task) => task.done);
  }

  describe(): string {
    return this.#pending.describe();
  }

  missingRanks(): number[] {
    return this.#pending.missingRanks();
  }

  /** Blocks until there is one to hand out. */
  wait(): void {
    if (activity.combining) refuseInCombine();
    for (let round = 0; this.#taken === this.#ended.length;) round = idle(round, this);
  }

  #take(): { index: number; value: T } {
    const index = this.#ended[this.#taken++]!;
    return { index, value: this.#resultOf(index) };
  }

  *[Symbol.iterator](): Iterator<{ index: number; value: T }> {
    while (this.#taken < this.#tasks.length) {
      this.wait();
      yield this.#take();
    }
  }

  [Symbol.asyncIterator](): AsyncIterator<{ index: number; value: T }> {
    // Only now is the user's loop on the stack.
    return this.#awaitEach(captureStack());
  }

  async *#awaitEach(stack: Error | undefined): AsyncIterator<{ index: number; value: T }> {
    while (this.#taken < this.#tasks.length) {
      if (this.#taken < this.#ended.length) yield this.#take();
      else {
        await new Promise<void>((resolve, reject) => {
          const waiter = new Waiter(this, stack, reject);
          this.#wakers.push(() => (removeWaiter(waiter), resolve()));
          addWaiter(waiter);
        });
      }
    }
  }
}
