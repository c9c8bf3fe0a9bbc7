// `objects.map`: the root deals its items out in chunks as ranks fall free, and works in between.
// The messages travel on a communicator of their own, which no user's receive can match.

import { ANY, type Received } from "../calls/channel.ts";
import { OBJECT_MAP } from "../calls/operations.ts";
import { deserialize } from "../core/deserialize.ts";
import { OBJECT } from "../core/element_types.ts";
import { MpiError, summarize } from "../core/errors.ts";
import { type PackedError, packError, unpackError } from "../core/packed_error.ts";
import { serialize } from "../core/serialize.ts";
import { progress } from "../runtime/progress.ts";
import { rankState } from "../runtime/rank_state.ts";
import { createRequest, type MpiRequest, onRequestEnd } from "../runtime/request.ts";
import { chunkFor } from "./chunks.ts";
import type { Context } from "./context.ts";
import { transmit } from "./messages.ts";

export type Work = (item: unknown, index: number) => unknown;

export interface MapPlan {
  readonly root: number;
  readonly chunk: number | undefined;
  readonly onProgress: ((done: number, total: number) => void) | undefined;
}

/** Values end to end, each serialized alone, so that none depends on which others go with it. */
interface Packed {
  start: number;
  bytes: Uint8Array;
  ends: number[];
}

interface Failure {
  /** Undefined if it was the root's `onProgress` that threw. */
  index: number | undefined;
  rank: number;
  error: PackedError;
}

type Order = Packed | { failure: Failure | undefined };

interface Answer extends Packed {
  itemMs: number;
  failure: Failure | undefined;
}

/** One to work on, and one for while the root is in an item of its own. */
const CHUNKS_AHEAD = 2;

class Packing {
  readonly #parts: Uint8Array[] = [];
  readonly #ends: number[] = [];

  add(value: unknown): void {
    const part = serialize(value).slice();
    this.#parts.push(part);
    this.#ends.push((this.#ends.at(-1) ?? 0) + part.length);
  }

  finish(start: number): Packed {
    const ends = this.#ends, bytes = new Uint8Array(ends.at(-1) ?? 0);
    this.#parts.forEach((part, i) => bytes.set(part, ends[i]! - part.length));
    return { start, bytes, ends };
  }
}

const valueAt = ({ bytes, ends }: Packed, i: number) =>
  deserialize(bytes.subarray(ends[i - 1] ?? 0, ends[i]));

const failureOf = (index: number | undefined, error: unknown): Failure => ({
  index,
  rank: rankState.rank,
  error: packError(error),
});

function errorFor({ index, rank, error }: Failure): MpiError {
  const cause = unpackError(error), what = index === undefined ? "onProgress" : `item ${index}`;
  const message = `In objects.map, ${what} failed with ${summarize(cause)}`;
  return new MpiError("TASK_FAILED", message, { rank, cause, index });
}

async function workOn(chunk: Packed, work: Work): Promise<Answer> {
  const results = new Packing(), startedAt = performance.now(), { start, ends } = chunk;
  let failure: Failure | undefined;
  for (let i = 0; i < ends.length && !failure; i++) {
    try {
      const result = work(valueAt(chunk, i), start + i) as PromiseLike<unknown> | undefined;
      results.add(typeof result?.then === "function" ? await result : result);
    } catch (error) {
      failure = failureOf(start + i, error);
    }
  }
  const itemMs = (performance.now() - startedAt) / ends.length;
  return { ...results.finish(start), itemMs, failure };
}

/** Neither side waits for a send, since the other may be in an item, or sending too. */
class Line {
  readonly #sends = new Set<MpiRequest>();

  constructor(readonly context: Context) {}

  send(message: Order | Answer, dest: number): void {
    const { context } = this;
    context.enter(OBJECT_MAP.name);
    const bytes = serialize(message).slice();
    const task = transmit(context, bytes, OBJECT, bytes.length, dest, 0, "isend");
    const request = createRequest(task, undefined, context);
    this.#sends.add(request);
    onRequestEnd(request, (failed) => failed || this.#sends.delete(request));
  }

  receive(source: number): MpiRequest<Received> {
    const { context } = this;
    context.enter(OBJECT_MAP.name);
    const task = context.channel.recv(undefined, OBJECT, 0, source, 0, OBJECT_MAP.name, false);
    return createRequest(task, undefined, context, true);
  }

  async finish(): Promise<void> {
    for (const send of this.#sends) await send;
  }
}

async function serve(line: Line, root: number, work: Work): Promise<Failure | undefined> {
  for (let hasFailed = false;;) {
    const order = (await line.receive(root)).data as Order;
    if ("failure" in order) return order.failure;
    // The chunk that was sent ahead comes after the item that failed.
    const answer = await workOn(hasFailed ? { ...order, ends: [] } : order, work);
    if (answer.failure) hasFailed = true;
    line.send(answer, root);
  }
}

class Dealer {
  readonly results: unknown[];
  /** Of several, that of the first item, which does not depend on who took which. */
  failure: Failure | undefined;
  /** How many chunks each rank has been sent and has not answered for. */
  readonly #held: number[];
  #incoming: MpiRequest<Received> | undefined;
  #hasCome = false;
  /** One wait for `#incoming`, however often the root's own items end first. */
  #arrival: Promise<unknown> | undefined;
  #next = 0;
  #done = 0;
  #chunkSize = 1;

  constructor(readonly line: Line, readonly items: unknown[], readonly plan: MapPlan) {
    this.results = items.map(() => undefined);
    this.#held = new Array(line.context.size).fill(0);
  }

  get #left(): number {
    return this.failure ? 0 : this.items.length - this.#next;
  }

  async run(work: Work): Promise<void> {
    let isWorking = false, own: Promise<void> | undefined;
    for (;;) {
      progress();
      while (this.#hasCome) this.#hear(await this.#incoming!);
      this.#deal(1);
      const chunk = isWorking ? undefined : this.#cut();
      this.#deal(CHUNKS_AHEAD);
      this.#expectAnswer();
      if (chunk) {
        isWorking = true;
        own = workOn(chunk, work).then((answer) => {
          isWorking = false;
          this.#record(answer);
        });
        // Enough for work that waits for nothing, which then costs no wait for a message.
        await undefined;
        if (!isWorking) continue;
      }
      if (!isWorking && !this.#incoming) return;
      this.#arrival ??= this.#incoming && Promise.resolve(this.#incoming);
      await Promise.race([isWorking ? own : undefined, this.#arrival].filter(Boolean));
    }
  }

  /** Brings every other rank up to `depth` chunks. The last items are left for whoever is free. */
  #deal(depth: number): void {
    const held = this.#held;
    for (let rank = 0; rank < held.length; rank++) {
      if (rank === this.plan.root || held[rank]! >= depth) continue;
      const chunk = depth === 1 || this.#left >= held.length ? this.#cut() : undefined;
      if (!chunk) return;
      held[rank]!++;
      this.line.send(chunk, rank);
    }
  }

  #cut(): Packed | undefined {
    const start = this.#next, packing = new Packing();
    const end = start + Math.min(this.#left, this.plan.chunk ?? this.#chunkSize);
    try {
      for (; this.#next < end; this.#next++) packing.add(this.items[this.#next]);
    } catch (error) {
      this.#fail(failureOf(this.#next, error));
    }
    return this.#next > start ? packing.finish(start) : undefined;
  }

  #expectAnswer(): void {
    if (this.#incoming || this.#held.every((held) => held === 0)) return;
    this.#incoming = this.line.receive(ANY);
    onRequestEnd(this.#incoming, () => this.#hasCome = true);
  }

  #hear({ data, source }: Received): void {
    this.#held[source]!--;
    this.#incoming = this.#arrival = undefined;
    this.#hasCome = false;
    this.#expectAnswer();
    this.#record(data as Answer);
  }

  #record(answer: Answer): void {
    const { start, ends: { length }, itemMs, failure } = answer;
    if (failure) this.#fail(failure);
    if (this.failure) return;
    for (let i = 0; i < length; i++) this.results[start + i] = valueAt(answer, i);
    this.#chunkSize = chunkFor(itemMs, length, this.#left, this.#held.length);
    this.#done += length;
    try {
      this.plan.onProgress?.(this.#done, this.items.length);
    } catch (error) {
      this.#fail(failureOf(undefined, error));
    }
  }

  #fail(failure: Failure): void {
    if (!this.failure || failure.index! < this.failure.index!) this.failure = failure;
  }
}

/** Collective, on a new `context`, which it frees. Only the root has `items`, and gets results. */
export async function mapObjects(
  context: Context,
  items: unknown[] | undefined,
  work: Work,
  plan: MapPlan,
): Promise<unknown[] | undefined> {
  const line = new Line(context), dealer = items && new Dealer(line, items, plan);
  try {
    await dealer?.run(work);
    const failure = dealer ? dealer.failure : await serve(line, plan.root, work);
    for (let rank = 0; dealer && rank < context.size; rank++) {
      if (rank !== plan.root) line.send({ failure }, rank);
    }
    await line.finish();
    if (failure) throw errorFor(failure);
    return dealer?.results;
  } finally {
    context.free();
  }
}
