// Advancing everything that this rank has under way, without waiting.

import { failJob, jobStopped, stopError } from "./job.ts";
import { onReset } from "./rank_state.ts";
import { Task, type Waitable } from "./task.ts";

/** Does what it can without waiting, and says whether anything moved. */
export type Poller = () => boolean;

let pollTransport: Poller = () => false;
const outside = new Set<Poller>();
let deferred: (() => void)[] = [];

onReset(() => {
  outside.clear();
  deferred = [];
});

/** Installs the poller for work that other ranks announce by waking this one. */
export function setTransportPoller(poller: Poller): void {
  pollTransport = poller;
}

/**
 * Polls for work that ends unannounced, such as a CUDA stream, file I/O or a libmpi request, until
 * the returned function is called. Meanwhile the rank takes only short naps, and is never stuck.
 */
export function watch(poller: Poller): () => void {
  outside.add(poller);
  return () => outside.delete(poller);
}

export function isWatching(): boolean {
  return outside.size > 0;
}

/** Runs `step` in the next `progress`, when no transport is in the middle of anything. */
export function defer(step: () => void): void {
  deferred.push(step);
}

/** Advances all operations once, and says whether any moved. Throws if the job has stopped. */
export function progress(): boolean {
  if (jobStopped()) throw stopError();
  try {
    let moved = pollTransport();
    if (outside.size > 0) { for (const poll of outside) moved = poll() || moved; }
    while (deferred.length > 0) {
      const steps = deferred;
      deferred = [];
      for (const step of steps) step();
      moved = true;
    }
    return moved;
  } catch (error) {
    // Peers cannot finish what this rank has dropped halfway.
    throw failJob(error);
  }
}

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

  override collective(): ReturnType<Task["collective"]> {
    return this.#awaited?.collective();
  }

  /** Ends the steps early, so that they release what they hold. */
  override reject(error: unknown): this {
    this.#steps.return(undefined as T);
    return super.reject(error);
  }

  #resume(): void {
    try {
      while (!this.done) {
        const last = this.#awaited;
        const next = last?.failed ? this.#steps.throw(last.error) : this.#steps.next();
        if (next.done) return void this.resolve(next.value);
        this.#awaited = next.value;
        if (!next.value.done) return void (next.value.onDone = () => defer(() => this.#resume()));
      }
    } catch (error) {
      this.reject(failJob(error));
    }
  }
}
