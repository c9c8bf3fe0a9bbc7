// Algorithms that are written as generators. They serve where a call moves enough data to hide
// their cost, which is a few microseconds.

import { failJob } from "./job.ts";
import { defer } from "./progress.ts";
import { Task, type Waitable } from "./task.ts";
import { waitFor } from "./wait.ts";

/** An algorithm that can be resumed. It yields each task that it must wait for. */
export type Steps<T = void> = Generator<Task, T, void>;

/** Runs steps as the tasks that they yield end. An error that escapes them stops the job. */
export class StepsTask<T = void> extends Task<T> {
  readonly #steps: Steps<T>;
  readonly #subject: Pick<Waitable, "describe">;
  #awaited: Task | undefined;

  constructor(steps: Steps<T>, subject: Pick<Waitable, "describe">) {
    super();
    this.#steps = steps;
    this.#subject = subject;
    this.#resume();
  }

  describe(): string {
    return this.#subject.describe();
  }

  override missingRanks(): number[] {
    return this.#awaited?.missingRanks() ?? [];
  }

  /** Ends the steps early, so that they release what they hold. */
  override reject(error: unknown): this {
    this.#steps.return(undefined as T);
    return super.reject(error);
  }

  #resume(): void {
    const resumeLater = () => defer(() => this.#resume());
    try {
      while (!this.done) {
        const last = this.#awaited;
        const next = last?.failed ? this.#steps.throw(last.value) : this.#steps.next();
        if (next.done) return void this.resolve(next.value);
        this.#awaited = next.value;
        if (!next.value.done) return void (next.value.onDone = resumeLater);
      }
    } catch (error) {
      this.reject(failJob(error));
    }
  }
}

/** Runs steps to their end, blocking. An error reaches the caller, and does not stop the job. */
export function runBlocking<T>(steps: Steps<T>): T {
  try {
    for (let next = steps.next();; next = steps.next()) {
      if (next.done) return next.value;
      waitFor(next.value);
    }
  } finally {
    steps.return(undefined as T);
  }
}
