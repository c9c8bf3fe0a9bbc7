// A pool's calls, from their arguments to their place in line.

import { checkInteger, describe, MpiError } from "../core/errors.ts";
import { checkCallback, checkOptionKeys, checkSignal, checkTimeout } from "../core/options.ts";
import { abortedError, type Request } from "./batch.ts";
import type { Crew } from "./crew.ts";
import { Feed, type Sink } from "./feed.ts";
import type { Items, MapOptions, PoolStats, TaskOptions } from "./options.ts";
import { checkTransfer, PayloadWriter } from "./payload.ts";
import { streamResults } from "./result_stream.ts";
import { Scheduler } from "./scheduler.ts";
import { onAbort } from "./signals.ts";
import { SingleTask } from "./single_task.ts";

const TASK_KEYS = ["signal", "timeout", "retries"];
const SUBMIT_KEYS = [...TASK_KEYS, "transfer"];
const MAP_KEYS = [...TASK_KEYS, "chunk", "onProgress"];
const STREAM_KEYS = [...MAP_KEYS, "ordered"];

export class Dispatcher {
  readonly #crew: Crew;
  readonly #scheduler: Scheduler;
  readonly #maxQueue: number;
  /** The maps that have not settled. */
  readonly #maps = new Set<Promise<unknown>>();
  /** The streams that are being read. */
  readonly #streams = new Set<Feed>();
  /** How many runs and maps are in line and have not begun. */
  #waitingTurns = 0;
  #isClosed = false;

  /** With no `ranks`, tasks are UNSUPPORTED. */
  constructor(crew: Crew, ranks: number, maxQueue: number) {
    this.#crew = crew;
    this.#scheduler = new Scheduler(crew, ranks);
    this.#maxQueue = maxQueue;
  }

  /** Whether a `run` that is made now starts at once. */
  get isIdle(): boolean {
    return this.#scheduler.isLineEmpty && this.#scheduler.isDrained;
  }

  checkOpen(action: string): void {
    if (!this.#isClosed) return;
    throw new MpiError("FREED", `Cannot ${action}: the pool is closed; start a new one`);
  }

  /** Throws if a call would have to wait, and as many as may are waiting. */
  checkRoom(action: string, needsAllRanks: boolean): void {
    const scheduler = this.#scheduler, limit = this.#maxQueue;
    const isFull = () =>
      scheduler.backlog + this.#waitingTurns >= limit &&
      !(needsAllRanks
        ? this.isIdle
        : scheduler.isLineEmpty && scheduler.computing < scheduler.size);
    if (limit === Infinity || !isFull()) return;
    scheduler.takeAnswers();
    if (!isFull()) return;
    throw new MpiError(
      "QUEUE_FULL",
      `Cannot ${action}: the queue is full, with maxQueue at ${limit}; wait for a call to settle, or raise it`,
    );
  }

  #request(action: string, name: string, options: TaskOptions, keys: readonly string[]): Request {
    checkOptionKeys(action, options, keys);
    const { signal, timeout = Infinity, retries = 0 } = options;
    checkSignal(action, signal);
    checkTimeout(action, timeout);
    if (retries !== Infinity) checkInteger(action, "retries", retries, 0);
    if (this.#scheduler.size === 0) {
      throw new MpiError(
        "UNSUPPORTED",
        `Cannot ${action}: under MPI every process is one rank, and makes the same calls; use comm.objects.map inside a run, or start the pool with backend: "threads"`,
      );
    }
    this.checkOpen(action);
    return { name, index: this.#crew.checkExport(action, name), timeout, retries };
  }

  #admit(action: string, { name }: Request, signal: AbortSignal | undefined): void {
    if (signal?.aborted) {
      throw abortedError(action === "submit" ? `Task ${name}` : `The ${action} of ${name}`, signal);
    }
    if (this.#crew.ended) throw this.#crew.ended;
    this.checkRoom(action, false);
  }

  submit(
    name: string,
    args: unknown = [],
    options: TaskOptions & { transfer?: unknown } = {},
  ): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const request = this.#request("submit", name, options, SUBMIT_KEYS), { signal } = options;
      if (!Array.isArray(args)) {
        throw new TypeError(`Cannot submit: args is ${describe(args)}; pass an array of arguments`);
      }
      const transfer = checkTransfer(options.transfer, request.retries);
      this.#admit("submit", request, signal);
      const writer = new PayloadWriter();
      writer.add(args, "submit", "args", transfer);
      const task = new SingleTask(request, writer.finish(), resolve, reject);
      if (signal) task.obey(signal, this.#scheduler);
      this.#scheduler.add(task);
    });
  }

  #feed(
    action: string,
    name: string,
    items: Items<unknown>,
    options: MapOptions,
    keys: readonly string[],
    sink: Sink,
  ): Feed {
    const request = this.#request(action, name, options, keys);
    if (options.chunk !== undefined) checkInteger(action, "chunk", options.chunk, 1, 2 ** 31 - 1);
    checkCallback(action, "onProgress", options.onProgress);
    if (!(Symbol.iterator in Object(items) || Symbol.asyncIterator in Object(items))) {
      const advice = "pass an array, or any iterable or async iterable";
      throw new TypeError(`Cannot ${action}: items is ${describe(items)}; ${advice}`);
    }
    this.#admit(action, request, options.signal);
    return new Feed(this.#scheduler, action, request, items, options, sink);
  }

  map(name: string, items: Items<unknown>, options: MapOptions = {}): Promise<unknown[]> {
    const mapped = new Promise<unknown[]>((resolve, reject) => {
      const results: unknown[] = [];
      const feed = this.#feed("map", name, items, options, MAP_KEYS, {
        wantsEarlier: false,
        largestChunk: Infinity,
        room: () => Infinity,
        put(index, result) {
          // A write far past the end would turn the array into a dictionary.
          while (results.length < index) results.push(undefined);
          results[index] = result;
        },
        end: (failure) => failure ? reject(failure.error) : resolve(results),
      });
      // An async input may itself be waiting for a call on this pool.
      if (feed.isAsync) return feed.pump();
      const begin = this.#countAsWaiting();
      this.#scheduler.addTurn({
        advance: () => (begin(), feed.advance()),
        get unmade() {
          return feed.unmade;
        },
      });
    });
    const forget = () => this.#maps.delete(settled);
    const settled: Promise<unknown> = mapped.then(forget, forget);
    this.#maps.add(settled);
    // A promise of its own, so that a rejection that the caller ignores is still reported.
    return mapped.then();
  }

  stream(
    name: string,
    items: Items<unknown>,
    options: MapOptions & { ordered?: boolean } = {},
  ): AsyncIterable<unknown> {
    const { ordered = true, signal } = options ?? {};
    const open = (sink: Sink) => {
      if (typeof ordered !== "boolean") {
        throw new TypeError(`Cannot stream: ordered is ${describe(ordered)}; pass true or false`);
      }
      const feed = this.#feed("stream", name, items, options, STREAM_KEYS, sink);
      this.#streams.add(feed);
      feed.onEnd = () => this.#streams.delete(feed);
      return feed;
    };
    return streamResults(open, this.#scheduler.size, ordered, signal);
  }

  /** Returns a function for when the call no longer waits, which may be called more than once. */
  #countAsWaiting(): () => void {
    let counted = 1;
    this.#waitingTurns++;
    return () => {
      this.#waitingTurns -= counted;
      counted = 0;
    };
  }

  /** Calls `work` once all earlier calls have ended, and keeps later ones waiting until it has. */
  alone<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const scheduler = this.#scheduler, begin = this.#countAsWaiting();
    return new Promise((resolve, reject) => {
      let state: "waiting" | "working" | "over" = "waiting";
      const finish = <V>(settle: (value: V) => void) => (value: V) => {
        state = "over";
        settle(value);
        scheduler.advance();
      };
      const leaveLine = () => {
        begin();
        unlisten?.();
      };
      const unlisten = signal && onAbort(signal, () => {
        leaveLine();
        finish(reject)(abortedError("The job", signal));
      });
      scheduler.addTurn({
        unmade: 0,
        advance() {
          if (state === "waiting" && scheduler.isDrained) {
            state = "working";
            leaveLine();
            work().then(finish(resolve), finish(reject));
          }
          return state === "over";
        },
      });
    });
  }

  stats(): PoolStats {
    return this.#scheduler.stats();
  }

  /** Refuses further calls, and resolves once those already made have settled. */
  async drain(): Promise<void> {
    this.#isClosed = true;
    const message = "Cannot stream: the pool is closed; finish the loop before closing it";
    for (const feed of this.#streams) feed.endInput(new MpiError("FREED", message));
    await Promise.all(this.#maps);
    await this.alone(() => Promise.resolve());
  }
}
