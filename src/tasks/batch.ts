// The launcher's record of what one message asks of a rank: a task, or a chunk of a map's items.

import { MpiError, summarize } from "../core/errors.ts";
import type { Payload, PayloadReader } from "./payload.ts";

/** What all batches of one call share. */
export interface Request {
  readonly name: string;
  /** The function's place among the module's. */
  readonly index: number;
  readonly timeout: number;
  readonly retries: number;
}

export abstract class Batch {
  /** The scheduler gives it, in order. Batches of one group are stopped together. */
  id = 0;
  group = 0;
  /** Dropped once no rank can ask for it. */
  payload: Payload | undefined;
  /** How many items have yet to be answered for. */
  open: number;
  triesLeft: number;
  /** Where it was written in the queue. Undefined while it is waiting for room or its turn. */
  position: number | undefined;
  /** Known once the rank has said that it started. */
  thread: number | undefined;
  isAwaiting = false;
  deadline = Infinity;
  /** Whether the caller has been told all that it will be. A rank may still be at work on it. */
  isSettled = false;

  constructor(readonly request: Request, readonly count: number, payload: Payload) {
    this.open = count;
    this.triesLeft = request.retries;
    this.payload = payload;
  }

  /** The index of its first item in a map's input. A task has none, and its value is its arguments. */
  abstract readonly start: number | undefined;
  abstract onResults(first: number, count: number, values: PayloadReader): void;
  /** The item has thrown, run out of time or lost its rank. */
  abstract onFailure(item: number, error: MpiError): void;
  /** It no longer holds its rank. */
  onAwaiting(): void {}
  /** Nothing more will be heard of it. `cost` is the nanoseconds that an item took, if known. */
  abstract onOver(cost: number | undefined): void;

  get isSingle(): boolean {
    return this.start === undefined;
  }

  /** Makes it as it was before it was posted, to be tried again. */
  rewind(): void {
    this.position = this.thread = undefined;
    this.isAwaiting = false;
    this.deadline = Infinity;
  }

  #fail(code: MpiError["code"], item: number, what: string, details: ErrorDetails): void {
    const index = this.start === undefined ? undefined : this.start + item;
    const subject = `Task ${this.request.name}${index === undefined ? "" : ` for item ${index}`}`;
    this.onFailure(item, new MpiError(code, `${subject} ${what}`, { ...details, index }));
  }

  threw(item: number, rank: number, cause: unknown): void {
    this.#fail("TASK_FAILED", item, `failed with ${summarize(cause)}`, { rank, cause });
  }

  timedOut(): void {
    this.#fail("TIMEOUT", 0, `ran for more than ${this.request.timeout} ms`, { rank: this.thread });
  }

  lostRank(item: number, { message, rank, cause }: MpiError): void {
    const what = `lost its rank; pass retries to have it tried again. ${message}`;
    this.#fail("RANK_FAILED", item, what, cause === undefined ? { rank } : { rank, cause });
  }
}

interface ErrorDetails {
  rank: number | undefined;
  cause?: unknown;
}

export function abortedError(subject: string, signal: AbortSignal): MpiError {
  return new MpiError("ABORTED", `${subject} was aborted by its signal`, { cause: signal.reason });
}
