// What `map` and `stream` share: reading an input a bounded way ahead, and cutting it into chunks.

import { chunkFor } from "../comm/chunks.ts";
import type { MpiError } from "../core/errors.ts";
import { hasIdentity } from "../core/serialize.ts";
import { abortedError, Batch, type Request } from "./batch.ts";
import type { Items, MapOptions } from "./options.ts";
import { type Payload, type PayloadReader, PayloadWriter } from "./payload.ts";
import type { Scheduler, Turn } from "./scheduler.ts";
import { onAbort } from "./signals.ts";

/** For each rank: how many chunks may be computing or ready to, and how many awaiting besides. */
const COMPUTING_PER_RANK = 4, AWAITING_PER_RANK = 128;

/** Where a feed's results go. */
export interface Sink {
  /** How many more items may be read before some results are taken. */
  room(read: number, chunk: number): number;
  /** The most items in a chunk whose size adapts. */
  readonly largestChunk: number;
  put(index: number, result: unknown): void;
  /** Called after some results have been put. */
  flush?(): void;
  /** Whether the items before one that fails are still wanted. */
  readonly wantsEarlier: boolean;
  /** No more will be put. */
  end(failure: { error: unknown } | undefined): void;
}

class Chunk extends Batch {
  constructor(readonly feed: Feed, readonly start: number, count: number, payload: Payload) {
    super(feed.request, count, payload);
  }

  onResults(first: number, count: number, values: PayloadReader): void {
    this.feed.onResults(this.start + first, count, values);
  }

  onFailure(item: number, error: MpiError): void {
    this.feed.fail(error, this.start + item);
  }

  override onAwaiting(): void {
    this.feed.onAwaiting(this);
  }

  onOver(cost: number | undefined): void {
    this.feed.onOver(this, cost);
  }
}

export class Feed implements Turn {
  /** Called once nothing more will be put. */
  onEnd: (() => void) | undefined;
  readonly request: Request;
  readonly #scheduler: Scheduler;
  readonly #action: string;
  readonly #sink: Sink;
  readonly #iterator: Iterator<unknown> | AsyncIterator<unknown>;
  readonly isAsync: boolean;
  readonly #options: MapOptions;
  readonly #group: number;
  readonly #chunks = new Set<Chunk>();
  /** Those that are no longer wanted and may still be running, which the signal can yet abort. */
  readonly #withdrawn = new Set<Chunk>();
  readonly #awaiting = new Set<Chunk>();
  readonly #unlisten: (() => void) | undefined;
  /** Items that have been read and are not yet in a chunk. */
  #open: PayloadWriter | undefined;
  #total: number | undefined;
  #read = 0;
  #done = 0;
  #chunkSize = 1;
  #holdsPlace = false;
  #isReading = false;
  #isExhausted = false;
  #hasEnded = false;
  #failure: { error: unknown; index: number } | undefined;

  constructor(
    scheduler: Scheduler,
    action: string,
    request: Request,
    items: Items<unknown>,
    options: MapOptions,
    sink: Sink,
  ) {
    this.request = request;
    this.#scheduler = scheduler;
    this.#action = action;
    this.#sink = sink;
    this.#options = options;
    this.#group = scheduler.newId();
    const asAsync = items as AsyncIterable<unknown>;
    this.isAsync = typeof asAsync[Symbol.asyncIterator] === "function";
    this.#iterator = this.isAsync
      ? asAsync[Symbol.asyncIterator]()
      : (items as Iterable<unknown>)[Symbol.iterator]();
    this.#total = lengthOf(items);
    const { signal } = options;
    this.#unlisten = signal && onAbort(signal, () => this.#abort());
  }

  #abort(): void {
    this.fail(this.abortedError);
    for (const chunk of this.#withdrawn) this.#scheduler.giveUp(chunk, chunk.open);
    this.#unlisten!();
    this.#scheduler.advance();
  }

  get abortedError(): MpiError {
    return abortedError(`The ${this.#action} of ${this.request.name}`, this.#options.signal!);
  }

  get unmade(): number {
    return this.#isExhausted ? 0 : Math.max(0, (this.#total ?? 0) - this.#read);
  }

  /** As a turn: later calls wait until the whole input has been read. */
  advance(): boolean {
    this.#holdsPlace = true;
    this.pump();
    return this.#isExhausted;
  }

  /** Reads as many items as there is room for. */
  pump(): void {
    if (this.#isReading) return;
    this.#isReading = true;
    if (this.isAsync) return void this.#pumpAsync();
    try {
      while (this.#wantsItem()) this.#take((this.#iterator as Iterator<unknown>).next());
    } catch (error) {
      this.#inputFailed(error);
    }
    this.#endPump();
  }

  async #pumpAsync(): Promise<void> {
    try {
      while (this.#wantsItem()) {
        // The next item may be long in coming, so none is kept back from a rank that is free.
        if (this.#isStarved) this.#send();
        this.#take(await this.#iterator.next());
      }
    } catch (error) {
      this.#inputFailed(error);
    }
    this.#endPump();
  }

  #endPump(): void {
    this.#send();
    this.#isReading = false;
    this.#endIfOver();
  }

  get #isStarved(): boolean {
    return this.#chunks.size - this.#awaiting.size < this.#scheduler.size;
  }

  #wantsItem(): boolean {
    if (this.#isExhausted) return false;
    const room = this.#sink.room(this.#read, this.#wanted), { size } = this.#scheduler;
    if (this.#open) return room > 0;
    // A whole chunk or none, unless nothing else would bring room.
    return room >= (this.#chunks.size > 0 ? this.#wanted : 1) &&
      this.#chunks.size - this.#awaiting.size < COMPUTING_PER_RANK * size &&
      this.#awaiting.size < AWAITING_PER_RANK * size;
  }

  /** How many items the next chunk should have. */
  get #wanted(): number {
    const { timeout, retries } = this.request;
    // Only an item that travels alone can be timed, or tried again, alone.
    if (timeout < Infinity || retries > 0) return 1;
    return this.#options.chunk ?? Math.min(this.#chunkSize, this.#sink.largestChunk);
  }

  #take({ done, value }: IteratorResult<unknown>): void {
    if (this.#isExhausted) return;
    if (done) {
      this.#isExhausted = true;
      this.#total = this.#read;
      return;
    }
    const open = this.#open ??= new PayloadWriter();
    try {
      open.add(value, this.#action, hasIdentity(value) ? `items[${this.#read}]` : "");
    } catch (error) {
      return this.fail(error, this.#read);
    }
    this.#read++;
    if (open.count >= this.#wanted || open.isFull) this.#send();
  }

  #inputFailed(error: unknown): void {
    this.#isExhausted = true;
    this.fail(error, this.#read);
  }

  #send(): void {
    const open = this.#open;
    if (!open) return;
    this.#open = undefined;
    const { count } = open, payload = open.finish();
    if (count === 0 || this.#hasEnded) return;
    const chunk = new Chunk(this, this.#read - count, count, payload);
    chunk.group = this.#group;
    this.#chunks.add(chunk);
    this.#scheduler.add(chunk, this.#holdsPlace);
  }

  onResults(start: number, count: number, values: PayloadReader): void {
    if (this.#hasEnded) return;
    for (let i = 0; i < count; i++) this.#sink.put(start + i, values.next());
    this.#sink.flush?.();
    this.#done += count;
    try {
      this.#options.onProgress?.(this.#done, this.#total);
    } catch (error) {
      this.fail(error);
    }
  }

  onAwaiting(chunk: Chunk): void {
    this.#awaiting.add(chunk);
    this.#goOn();
  }

  onOver(chunk: Chunk, cost: number | undefined): void {
    this.#awaiting.delete(chunk);
    if (this.#withdrawn.delete(chunk)) this.#unlistenIfOver();
    if (!this.#chunks.delete(chunk)) return;
    if (cost !== undefined) {
      const left = this.#total === undefined ? Infinity : this.unmade;
      this.#chunkSize = chunkFor(cost / 1e6, chunk.count, left, this.#scheduler.size);
    }
    this.#goOn();
    this.#endIfOver();
  }

  #goOn(): void {
    if (this.isAsync && this.#isStarved) this.#send();
    this.pump();
  }

  /** Starts no item from `index` on. Unless the earlier ones are wanted, it ends at once. */
  fail(error: unknown, index = -1): void {
    if (this.#hasEnded || (this.#failure && this.#failure.index <= index)) return;
    this.#failure = { error, index };
    this.#closeInput();
    this.#drop(this.#sink.wantsEarlier ? index : -1);
  }

  /** Reads no more, and fails after the items that have been read, unless those were all. */
  endInput(error: unknown): void {
    if (this.#isExhausted) return;
    this.#failure = { error, index: this.#read };
    this.#closeInput();
    this.#drop(this.#read);
  }

  /** For a consumer that wants no more. */
  leave(): void {
    if (this.#hasEnded) return;
    this.#closeInput();
    this.#drop(-1);
  }

  /** Drops the chunks that start at `index` or later. */
  #drop(index: number): void {
    const dropped = [...this.#chunks].filter(({ start }) => start >= index);
    if (dropped[0]) this.#scheduler.stopGroup(this.#group, dropped[0].id);
    for (const chunk of dropped) {
      this.#chunks.delete(chunk);
      this.#scheduler.withdraw(chunk);
      if (!chunk.isSettled) this.#withdrawn.add(chunk);
    }
    if (index < 0) this.#end();
    this.#send();
    this.#endIfOver();
    this.#scheduler.advance();
  }

  #closeInput(): void {
    if (this.#isExhausted) return;
    this.#isExhausted = true;
    // As when a loop is left by an error, one from the input's own clean-up gives way to that.
    Promise.resolve().then(() => this.#iterator.return?.()).catch(() => {});
  }

  #endIfOver(): void {
    if (this.#isExhausted && !this.#open && this.#chunks.size === 0) this.#end();
  }

  #end(): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.#unlistenIfOver();
    this.#sink.end(this.#failure);
    this.onEnd?.();
  }

  #unlistenIfOver(): void {
    if (this.#hasEnded && this.#withdrawn.size === 0) this.#unlisten?.();
  }
}

function lengthOf(items: Items<unknown>): number | undefined {
  if (items instanceof Set || items instanceof Map) return items.size;
  return Array.isArray(items) || ArrayBuffer.isView(items)
    ? (items as unknown[]).length
    : undefined;
}
