// The ranks that have yet to leave a stopped job, and how long they are waited for.

import { listRanks } from "../core/counts.ts";
import { MpiError } from "../core/errors.ts";
import { afterRunning } from "../core/timers.ts";

/** In ms. A rank that will not be replaced gets longer, since the only other course is to fail. */
const PATIENCE = { withRestart: 1000, without: 3000 };

export class Stragglers {
  readonly threads: Set<number>;
  readonly #patience: number;
  readonly #onOverdue: (threads: number[]) => void;
  #cancel: (() => void) | undefined;
  #isOverdue = false;

  constructor(threads: number[], restart: boolean, onOverdue: (threads: number[]) => void) {
    this.threads = new Set(threads);
    this.#patience = restart ? PATIENCE.withRestart : PATIENCE.without;
    this.#onOverdue = onOverdue;
  }

  startTiming(): void {
    this.#cancel ??= afterRunning(this.#patience, () => {
      this.#isOverdue = true;
      this.#onOverdue([...this.threads]);
    });
  }

  stopTiming(): void {
    this.#cancel?.();
  }

  /** Why no call can run, if the time is up and some have still not come. */
  error(cause: unknown): MpiError | undefined {
    if (!this.#isOverdue || this.threads.size === 0) return undefined;
    const late = [...this.threads];
    return new MpiError(
      "RANK_FAILED",
      `Cannot run: ${
        listRanks(late)
      } did not come back within ${this.#patience} ms of a failure; ` +
        "try again later, or start the pool with restart: true to have such a rank replaced",
      { rank: late[0], cause },
    );
  }
}
