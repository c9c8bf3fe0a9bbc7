import { describe, MpiError } from "../core/errors.ts";
import {
  addWaiter,
  beginAwait,
  forgetWaitersOfEnded,
  isAwaiting,
  removeWaiter,
  Waiter,
} from "./await.ts";
import { anyOf, Endings } from "./endings.ts";
import * as requests from "./pending.ts";
import type { Completion, Owner } from "./pending.ts";
import { progress } from "./progress.ts";
import { rankState } from "./rank_state.ts";
import { markSeen, noteFailure } from "./seen_failures.ts";
import * as tasks from "./task.ts";
import type { Task } from "./task.ts";
import * as waiting from "./wait.ts";

const { activity, pending, refuseInCombine } = requests;
const { DONE, PlainTask } = tasks;
const { block, blockBriefly, idle } = waiting;
const { isArray } = Array;

/** Counts endings, so that `waitAny` can take requests in turn. */
const clock = { endings: 0 };

/** What is known of a request for as long as it is pending. */
interface Entry {
  readonly task: Task;
  place: number;
  readonly request: MpiRequest;
  readonly owner: Owner | undefined;
  completion: Completion | undefined;
  readonly isReceive: boolean;
  listeners: (() => void)[] | undefined;
}

/** Makes the request that a user holds for a task. */
export let createRequest: <V, T = V>(
  task: Task<V>,
  completion?: Completion<V, T>,
  owner?: Owner,
  isReceive?: boolean,
) => MpiRequest<T>;

/** The same for an operation that ended well as it started. */
export let endedRequest: <T>(value: T) => MpiRequest<T>;

/** Gives a request that the user has not yet seen a further step, and returns it. */
export let followRequest: <V, T>(request: MpiRequest<V>, step: Completion<V, T>) => MpiRequest<T>;

/** Calls `listener` with its result or error when a request ends, or at once if it has. */
export let onRequestEnd: (
  request: MpiRequest,
  listener: (failed: boolean, value: unknown) => void,
) => void;

/** A task that has ended with what `completion` makes of another's result. */
function completed(task: Task, completion: Completion): Task {
  const outcome = new PlainTask("a request");
  try {
    outcome.resolve(completion.finish(task.result()));
  } catch (error) {
    outcome.reject(error);
  }
  completion.release?.();
  return outcome;
}

/**
 * An operation under way. It keeps its buffers alive. `wait()` blocks the rank, whereas `await`
 * leaves its event loop free. If it fails and nobody waits for it, its rank fails when it returns.
 */
export class MpiRequest<T = unknown> implements PromiseLike<T> {
  #task: Task;
  /** Its result or its error, once the task has ended. */
  #value: unknown;
  #turn: number;

  static {
    const end = (entry: Entry) => {
      const { task, place, request, owner } = entry, last = pending.pop()!;
      if (last !== entry) (pending[place] = last).place = place;
      if (entry.isReceive) activity.receives--;
      if (task.failed || entry.completion !== undefined) {
        MpiRequest.#conclude(request, entry.completion);
      } else request.#value = task.value;
      request.#turn = clock.endings = clock.endings + 1 | 0;
      if (owner !== undefined && --owner.requests === 0) owner.onIdle();
      if (entry.listeners !== undefined) { for (const listener of entry.listeners) listener(); }
    };
    createRequest = <V, T>(
      task: Task<V>,
      completion?: Completion<V, T>,
      owner?: Owner,
      isReceive = false,
    ) => {
      const request = new MpiRequest<T>(task, task.value);
      if (task.done) {
        if (task.failed || completion !== undefined) MpiRequest.#conclude(request, completion);
      } else {
        const place = pending.length;
        const entry = { task, place, request, owner, completion, isReceive, listeners: undefined };
        pending.push(task.holder = entry);
        task.onDone = end;
        if (isReceive) activity.receives++;
        if (owner !== undefined) owner.requests++;
      }
      return request;
    };
    endedRequest = (value) => new MpiRequest(DONE, value);
    followRequest = <V, T>(request: MpiRequest<V>, step: Completion<V, T>) => {
      const task = request.#task;
      if (task.failed) step.release?.();
      else if (task.done) {
        request.#task = new PlainTask("a request").resolve(request.#value);
        MpiRequest.#conclude(request, step);
      } else {
        const entry = task.holder as Entry, first = entry.completion;
        entry.completion = first === undefined ? step : {
          finish: (value) => step.finish(first.finish(value) as V),
          release: () => (first.release?.(), step.release?.()),
        };
      }
      return request as MpiRequest as MpiRequest<T>;
    };
    onRequestEnd = (request, listener) => {
      const tell = () => listener(request.#task.failed, request.#value);
      if (request.#task.done) tell();
      else ((request.#task.holder as Entry).listeners ??= []).push(tell);
    };
  }

  private constructor(task: Task, value: unknown) {
    if (task === undefined) {
      throw new TypeError("Cannot construct an MpiRequest; call isend, irecv or the like");
    }
    this.#task = task;
    this.#value = value;
    this.#turn = clock.endings = clock.endings + 1 | 0;
  }

  static #conclude(request: MpiRequest, completion: Completion | undefined): void {
    if (completion !== undefined) request.#task = completed(request.#task, completion);
    request.#value = request.#task.value;
    if (request.#task.failed) noteFailure(request.#value);
  }

  static #check(action: string, requests: readonly MpiRequest[]): void {
    if (!isArray(requests)) {
      throw new TypeError(`Cannot ${action} on ${describe(requests)}; pass an array of requests`);
    }
    for (let i = 0; i < requests.length; i++) {
      const request = requests[i];
      if (typeof request === "object" && request !== null && #task in request) continue;
      throw new TypeError(
        `Cannot ${action}: requests[${i}] is ${describe(request)}; pass an MpiRequest`,
      );
    }
  }

  /**
   * Blocks until all have ended. Returns their results in order, or throws the first error.
   *
   * @example Swap a value with both neighbours
   * ```ts
   * const [left, right] = [(comm.rank + comm.size - 1) % comm.size, (comm.rank + 1) % comm.size];
   * const [fromLeft] = MpiRequest.waitAll([
   *   comm.irecv(Int32Array, { source: left }),
   *   comm.isend(Int32Array.of(comm.rank), right),
   * ]);
   * ```
   */
  static waitAll<const R extends readonly MpiRequest[]>(
    requests: R,
  ): { -readonly [I in keyof R]: Awaited<R[I]> } {
    if (!isArray(requests)) MpiRequest.#check("waitAll", requests);
    for (let i = 0; i < requests.length; i++) {
      const request = requests[i];
      if (typeof request === "object" && request !== null && #task in request) continue;
      MpiRequest.#check("waitAll", requests);
    }
    const results = new Array<unknown>(requests.length);
    let failed = false;
    for (let i = 0; i < requests.length; i++) {
      const request = requests[i]!;
      if (!request.#task.done) block(request.#task);
      results[i] = request.#value;
      failed ||= request.#task.failed;
    }
    if (failed) MpiRequest.#throwFirst(requests);
    return results as { -readonly [I in keyof R]: Awaited<R[I]> };
  }

  static #throwFirst(requests: readonly MpiRequest[]): never {
    const errors = requests.flatMap((request) => request.#task.failed ? [request.#value] : []);
    errors.forEach(markSeen);
    throw errors[0];
  }

  /** Blocks until one has ended, and returns the one that did so first. Leave it out of the next call. */
  static waitAny<const R extends readonly MpiRequest[]>(
    requests: R,
  ): { index: number; value: Awaited<R[number]> } {
    MpiRequest.#check("waitAny", requests);
    if (requests.length === 0) {
      throw new RangeError("Cannot waitAny: requests is empty; pass at least one request");
    }
    if (activity.combining) refuseInCombine();
    // Without this, requests that end as they start would keep the others from being looked at.
    progress();
    let index = MpiRequest.#firstEnded(requests);
    if (index < 0) {
      const subject = anyOf("waitAny", () => requests.map((request) => request.#task));
      for (let round = 0, seen = clock.endings; index < 0;) {
        round = idle(round, subject);
        if (seen !== (seen = clock.endings)) index = MpiRequest.#firstEnded(requests);
      }
    }
    const request = requests[index]!;
    request.#turn = clock.endings = clock.endings + 1 | 0;
    return { index, value: request.wait() as Awaited<R[number]> };
  }

  /**
   * Gives each request's index and result once, in the order in which they end. `for` blocks, and
   * `for await` leaves the event loop free. A request that failed throws when its turn comes.
   *
   * @example Use each rank's message as soon as it has come
   * ```ts
   * const requests = Array.from({ length: comm.size }, (_, source) => comm.irecv(Int32Array, { source }));
   * for (let dest = 0; dest < comm.size; dest++) comm.send(Int32Array.of(comm.rank), dest);
   * for (const { index, value } of MpiRequest.completed(requests)) console.log(index, value.data);
   * ```
   */
  static completed<T>(
    requests: readonly MpiRequest<T>[],
  ): Iterable<{ index: number; value: T }> & AsyncIterable<{ index: number; value: T }> {
    MpiRequest.#check("completed", requests);
    const own = [...requests];
    const endings = new Endings(own.map((request) => request.#task), (i) => own[i]!.wait());
    const inTurn = [...own.keys()].sort((a, b) => own[a]!.#turn - own[b]!.#turn | 0);
    for (const index of inTurn) onRequestEnd(own[index]!, () => endings.noteEnd(index));
    return endings;
  }

  static #firstEnded(requests: readonly MpiRequest[]): number {
    let first = -1;
    for (let i = 0; i < requests.length; i++) {
      if (!requests[i]!.#task.done) continue;
      if (first < 0 || (requests[i]!.#turn - requests[first]!.#turn | 0) < 0) first = i;
    }
    return first;
  }

  /** Blocks until the operation has ended, and returns its result. */
  wait(): T {
    if (!this.#task.done) block(this.#task);
    if (this.#task.failed) throw markSeen(this.#value);
    return this.#value as T;
  }

  /** Whether the operation has ended, so that `wait()` would return or throw at once. */
  test(): boolean {
    if (!this.#task.done && !activity.combining) progress();
    return this.#task.done;
  }

  /** True if it was a receive that nothing had matched. Waiting for it then throws CANCELLED. */
  cancel(): boolean {
    const task = this.#task;
    if (task.done || !task.cancel()) return false;
    task.reject(cancelledError(task));
    return true;
  }

  /** Going through the event loop costs 25 µs or more, so a reply that is nearly here is worth a look. */
  static #look(request: MpiRequest): Error | undefined {
    try {
      if (!request.#task.done && !isAwaiting() && !activity.combining) blockBriefly(request.#task);
    } catch {
      // The job has stopped, which the wait will report.
    }
    return request.#task.done ? undefined : beginAwait();
  }

  /** `stack` says where the user awaits it. */
  static #promise<T>(request: MpiRequest<T>, stack: Error | undefined): Promise<T> {
    const task = request.#task;
    if (task.done && !task.failed) return Promise.resolve(request.#value as T);
    return new Promise<void>((resolve, reject) => {
      if (task.done) return resolve();
      const waiter = new Waiter(task, stack, reject);
      onRequestEnd(request, () => {
        removeWaiter(waiter);
        resolve();
      });
      addWaiter(waiter);
    }).then(() => request.wait());
  }

  /** As `Promise.prototype.then`. */
  get then(): Promise<T>["then"] {
    // `await` reads this property while the user's code is on the stack, but calls it later.
    const stack = #task in this ? MpiRequest.#look(this) : undefined;
    return (onFulfilled, onRejected) =>
      MpiRequest.#promise(this, stack).then(onFulfilled, onRejected);
  }

  /** As `Promise.prototype.catch`. */
  // deno-lint-ignore no-explicit-any -- as in Promise, which the contract copies
  catch<B = never>(onRejected?: ((reason: any) => B | PromiseLike<B>) | null): Promise<T | B> {
    return MpiRequest.#promise(this, MpiRequest.#look(this)).catch(onRejected);
  }

  /** As `Promise.prototype.finally`. */
  finally(onFinally?: (() => void) | null): Promise<T> {
    return MpiRequest.#promise(this, MpiRequest.#look(this)).finally(onFinally);
  }
}

/** Withdraws the receives that nothing has matched. Whatever awaits one is left waiting. */
export function dropPendingReceives(): void {
  for (const { task } of pending.toReversed()) {
    if (task.done || !task.cancel()) continue;
    (task.holder as Entry).listeners = undefined;
    task.reject(cancelledError(task));
  }
  forgetWaitersOfEnded();
}

function cancelledError(task: Task): MpiError {
  const { rank } = rankState;
  return new MpiError("CANCELLED", `The request ${task.describe()} was cancelled`, { rank });
}
