import { describe, MpiError } from "../core/errors.ts";
import { addWaiter, removeWaiter, type Waiter } from "./await.ts";
import { callSite } from "./deadlock.ts";
import { throwIfStopped } from "./job.ts";
import { progress } from "./progress.ts";
import { rankState, setup } from "./rank_state.ts";
import { markSeen } from "./seen_failures.ts";
import type { Task, Waitable } from "./task.ts";
import { idle } from "./wait.ts";

/** The tasks of this rank's unfinished requests, which keeps their buffers alive. */
const pending = new Set<Task>();
const warned = new WeakSet<Task>();

let combining = false;

/** Runs a user's reduction, which is called in the middle of the library's own work. */
export function withoutCommunication(combine: () => void): void {
  combining = true;
  try {
    combine();
  } finally {
    combining = false;
  }
}

/** Starts every library call: fails if the job has stopped, and advances pending requests. */
export function enterLibrary(): void {
  if (combining) throw new TypeError("Cannot communicate inside combine; only compute there");
  if (pending.size > 0) progress();
  else throwIfStopped();
}

/** Describes the pending requests that no earlier call has described. */
export function newlyPendingRequests(): string[] {
  if (pending.size === 0) return [];
  const tasks = [...pending].filter((task) => !warned.has(task));
  for (const task of tasks) warned.add(task);
  return tasks.map((task) => task.describe());
}

/** Fails every pending request, in a job that has stopped. */
export function rejectPendingRequests(error: unknown): void {
  for (const task of pending) task.reject(error);
}

/** Turns a task's value into the request's, when it ends. `release` runs even if it failed. */
export interface Completion<V, T> {
  finish(value: V): T;
  release?(): void;
}

/** Makes the request that a user holds for a task. */
export let createRequest: <V, T>(task: Task<V>, completion: Completion<V, T>) => MpiRequest<T>;

/** Calls `listener` when a request ends, or at once if it has. */
export let onRequestEnd: (request: MpiRequest, listener: () => void) => void;

/**
 * An operation under way. It keeps its buffers alive. `wait()` blocks the rank, whereas `await`
 * leaves its event loop free.
 */
export class MpiRequest<T = unknown> implements PromiseLike<T> {
  readonly #task: Task;
  #outcome: { value: T } | { error: unknown } | undefined;
  #listeners: (() => void)[] | undefined;

  static {
    createRequest = (task, completion) => new MpiRequest(task, completion);
    onRequestEnd = (request, listener) => {
      if (request.#outcome) listener();
      else (request.#listeners ??= []).push(listener);
    };
  }

  private constructor(task: Task, completion: Completion<unknown, T>) {
    this.#task = task;
    if (task.done) this.#end(completion);
    else {
      pending.add(task);
      task.onDone = () => {
        pending.delete(task);
        this.#end(completion);
      };
    }
  }

  #end(completion: Completion<unknown, T>): void {
    try {
      this.#outcome = { value: completion.finish(this.#task.result()) };
    } catch (error) {
      this.#outcome = { error };
    }
    completion.release?.();
    if (this.#listeners) { for (const listener of this.#listeners) listener(); }
  }

  #result(): T {
    if ("error" in this.#outcome!) throw markSeen(this.#outcome.error);
    return this.#outcome!.value;
  }

  static #check(action: string, requests: readonly MpiRequest[]): void {
    if (!Array.isArray(requests)) {
      throw new TypeError(`Cannot ${action} on ${describe(requests)}; pass an array of requests`);
    }
    const index = requests.findIndex((r) => typeof r !== "object" || r === null || !(#task in r));
    if (index < 0) return;
    throw new TypeError(
      `Cannot ${action}: requests[${index}] is ${describe(requests[index])}; pass an MpiRequest`,
    );
  }

  /** Blocks until all have ended. Returns their results in order, or throws the first error. */
  static waitAll<const R extends readonly MpiRequest[]>(
    requests: R,
  ): { -readonly [I in keyof R]: Awaited<R[I]> } {
    MpiRequest.#check("waitAll", requests);
    for (const request of requests) request.#block();
    return requests.map((request) => request.#result()) as {
      -readonly [I in keyof R]: Awaited<R[I]>;
    };
  }

  /** Blocks until one has ended, and returns the first such. Leave it out of the next call. */
  static waitAny<const R extends readonly MpiRequest[]>(
    requests: R,
  ): { index: number; value: Awaited<R[number]> } {
    MpiRequest.#check("waitAny", requests);
    if (requests.length === 0) {
      throw new RangeError("Cannot waitAny: requests is empty; pass at least one request");
    }
    const tasks = requests.map((request) => request.#task);
    const subject: Waitable = {
      describe: () => `waitAny of ${tasks.map((task) => task.describe()).join(", ")}`,
      missingRanks: () =>
        [...new Set(tasks.flatMap((task) => task.missingRanks()))].sort((a, b) => a - b),
    };
    for (let round = 0;; round = idle(round, subject)) {
      const index = tasks.findIndex((task) => task.done);
      if (index >= 0) return { index, value: requests[index]!.#result() as Awaited<R[number]> };
    }
  }

  #block(): void {
    for (let round = 0; !this.#task.done;) round = idle(round, this.#task);
  }

  /** Blocks until the operation has ended, and returns its result. */
  wait(): T {
    this.#block();
    return this.#result();
  }

  /** Whether the operation has ended, so that `wait()` would return or throw at once. */
  test(): boolean {
    if (!this.#task.done) progress();
    return this.#task.done;
  }

  /** True if it was a receive that nothing had matched. Waiting for it then throws CANCELLED. */
  cancel(): boolean {
    const task = this.#task;
    if (task.done || !task.cancel()) return false;
    const { rank } = rankState;
    task.reject(
      new MpiError("CANCELLED", `The request ${task.describe()} was cancelled`, { rank }),
    );
    return true;
  }

  #promise(): Promise<T> {
    return new Promise<void>((resolve, reject) => {
      if (this.#outcome) return resolve();
      const timed = setup.timeout !== Infinity;
      const waiter: Waiter = {
        task: this.#task,
        deadline: timed ? performance.now() + setup.timeout : Infinity,
        site: timed ? callSite() : "",
        reject,
      };
      onRequestEnd(this, () => {
        removeWaiter(waiter);
        resolve();
      });
      addWaiter(waiter);
    }).then(() => this.#result());
  }

  /** As `Promise.prototype.then`. */
  then<A = T, B = never>(
    onFulfilled?: ((value: T) => A | PromiseLike<A>) | null,
    // deno-lint-ignore no-explicit-any -- as in Promise, which the contract copies
    onRejected?: ((reason: any) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    return this.#promise().then(onFulfilled, onRejected);
  }

  /** As `Promise.prototype.catch`. */
  // deno-lint-ignore no-explicit-any -- as in Promise, which the contract copies
  catch<B = never>(onRejected?: ((reason: any) => B | PromiseLike<B>) | null): Promise<T | B> {
    return this.#promise().catch(onRejected);
  }

  /** As `Promise.prototype.finally`. */
  finally(onFinally?: (() => void) | null): Promise<T> {
    return this.#promise().finally(onFinally);
  }
}
