// The launcher's side of tasks: it keeps calls in order, writes batches into the shared queue, takes
// in the answers, and sees that every batch is settled exactly once, whatever becomes of its rank.

import { MpiError } from "../core/errors.ts";
import { unpackError } from "../core/packed_error.ts";
import { Batch } from "./batch.ts";
import type { Crew, CrewListener } from "./crew.ts";
import { Fifo } from "./fifo.ts";
import { COMEBACK_MS, Lane } from "./lane.ts";
import { Listener, type Work } from "./listener.ts";
import type { PoolStats } from "./options.ts";
import { PayloadReader } from "./payload.ts";
import { Field, Flag, precedes, QueueWord, TaskQueue } from "./shared.ts";

/** A call that keeps its place in line, and everything behind it waiting, for as long as it likes. */
export interface Turn {
  /** Called whenever it is first and something has changed. Says whether it has left the line. */
  advance(): boolean;
  /** How many tasks it is known to have that have yet to be made. */
  readonly unmade: number;
}

export class Scheduler implements CrewListener, Work {
  readonly size: number;
  readonly #crew: Crew;
  readonly #queue: TaskQueue;
  readonly #lanes: Lane[] = [];
  readonly #listener: Listener;
  readonly #line = new Fifo<Batch | Turn>();
  /** Batches whose turn has come: those of the first in line, and those tried again. */
  readonly #due = new Fifo<Batch>();
  /** The batches that have been written to the queue and have not ended, by id. */
  readonly #posted = new Map<number, Batch>();
  readonly #timed = new Set<Batch>();
  /** Batches that were given up before it was known which rank, if any, has them. */
  readonly #unplaced = new Set<Batch>();
  /** Of the batches that are not settled: all, those posted, and those known to be awaiting. */
  readonly #unsettled = { all: 0, posted: 0, awaiting: 0 };
  /** How many of them are calls of their own, not chunks, and are not known to be awaiting. */
  #singles = 0;
  readonly #totals = { completed: 0, failed: 0, replacedRanks: 0 };
  #lastId = 0;
  #isAdvancing = false;
  #isTaking = false;
  #mustAdvance = false;
  #ended: MpiError | undefined;

  /** With no `ranks` it only keeps calls in order. */
  constructor(crew: Crew, ranks: number) {
    this.size = ranks;
    this.#crew = crew;
    this.#queue = new TaskQueue(ranks);
    this.#listener = new Listener(this.#queue, this);
    crew.listener = this;
    for (let thread = 0; thread < ranks; thread++) this.#connect(thread);
  }

  #connect(thread: number): void {
    this.#queue.words[QueueWord.Loads + thread] = 0;
    this.#crew.serve(thread, (this.#lanes[thread] = new Lane(thread, this.#queue)).link);
  }

  get busy(): boolean {
    return this.#unsettled.all > 0 || this.#isInDoubt;
  }

  /** Whether a rank may yet be lost to a task that was given up. */
  get #isInDoubt(): boolean {
    return this.#unplaced.size > 0 || this.#lanes.some((lane) => lane.isSuspect);
  }

  /** Whether all that came before the first in line has ended. */
  get isDrained(): boolean {
    return this.#unsettled.posted === 0 && !this.#due.first && !this.#isInDoubt;
  }

  /** Whether a call that is made now has nothing before it in line. */
  get isLineEmpty(): boolean {
    return !this.#line.first && !this.#due.first;
  }

  /** How many batches have been posted and are not known to be awaiting. */
  get computing(): number {
    return this.#unsettled.posted - this.#unsettled.awaiting;
  }

  /** How many submitted tasks have no rank free for them. */
  get backlog(): number {
    const { all, posted } = this.#unsettled;
    return Math.min(this.#singles, all - posted + Math.max(0, this.computing - this.size));
  }

  newId(): number {
    return this.#lastId = (this.#lastId + 1 | 0) || 1;
  }

  /** Puts a batch in line, or for the first in line, `ahead` of the rest. */
  add(batch: Batch, ahead = false): void {
    batch.id = this.newId();
    batch.group ||= batch.id;
    this.#unsettled.all++;
    if (batch.isSingle) this.#singles++;
    if (this.#ended) return this.#reject(batch, this.#ended);
    if (this.isLineEmpty && this.#post(batch)) return;
    (ahead ? this.#due : this.#line).push(batch);
    if (ahead) this.#postDue();
  }

  addTurn(turn: Turn): void {
    this.#line.push(turn);
    this.advance();
  }

  /** Starts whatever may start. */
  advance(): void {
    this.#mustAdvance = true;
    if (this.#isAdvancing) return;
    this.#isAdvancing = true;
    while (this.#mustAdvance) {
      this.#mustAdvance = false;
      for (let first; this.#postDue() && (first = this.#line.first); this.#line.dropFirst()) {
        if (!(first instanceof Batch ? this.#post(first) : first.advance())) break;
      }
    }
    this.#isAdvancing = false;
  }

  #postDue(): boolean {
    for (let batch; (batch = this.#due.first); this.#due.dropFirst()) {
      if (!this.#post(batch)) return false;
    }
    return true;
  }

  /** False if the queue has no room. */
  #post(batch: Batch): boolean {
    if (batch.isSettled) return true;
    const queue = this.#queue, position = queue.written, { request, id, group, count } = batch;
    const { bytes, cargo } = batch.payload!;
    const flags = (cargo ? Flag.HasCargo : 0) | (batch.isSingle ? Flag.Spread : 0) |
      (request.timeout < Infinity ? Flag.Timed : 0);
    if (!queue.write(id, flags, count, request.index, group, bytes)) return false;
    queue.wakeOne();
    if (!cargo && batch.triesLeft === 0) batch.payload = undefined;
    batch.position = position;
    this.#posted.set(id, batch);
    this.#unsettled.posted++;
    this.#listener.start();
    return true;
  }

  /** Keeps a group's items from starting, from the batch `from` on. */
  stopGroup(group: number, from: number): void {
    this.#queue.stop(group, from);
  }

  /** Stops waiting for a batch, `failed` of whose items count as failures. */
  giveUp(batch: Batch, failed: number): void {
    if (batch.isSettled) return;
    this.#totals.failed += failed;
    this.#settle(batch);
    if (batch.position === undefined) batch.payload = undefined;
    else if (batch.thread === undefined) this.#unplaced.add(batch);
    else this.#lanes[batch.thread]!.suspect(batch);
  }

  /** For a batch that has been stopped. An item that has started may take its time to end. */
  withdraw(batch: Batch): void {
    batch.triesLeft = 0;
    if (batch.position === undefined) this.giveUp(batch, 0);
  }

  #settle(batch: Batch): void {
    batch.isSettled = true;
    this.#unsettled.all--;
    this.#uncount(batch);
    if (batch.isSingle) this.#singles--;
  }

  #uncount(batch: Batch): void {
    if (batch.position !== undefined) this.#unsettled.posted--;
    if (batch.isAwaiting) this.#countAwaiting(batch, -1);
    if (batch.deadline < Infinity) this.#timed.delete(batch);
  }

  #countAwaiting(batch: Batch, change: number): void {
    this.#unsettled.awaiting += change;
    if (batch.isSingle) this.#singles -= change;
  }

  #reject(batch: Batch, error: MpiError): void {
    if (batch.isSettled) return;
    this.#totals.failed += batch.open;
    this.#settle(batch);
    batch.onFailure(batch.count - batch.open, error);
    batch.onOver(undefined);
  }

  get isExpecting(): boolean {
    return this.#unsettled.posted > 0 || this.#isInDoubt;
  }

  get isLone(): boolean {
    return this.#unsettled.posted === 1 && this.#unsettled.awaiting === 0;
  }

  get hasAnswers(): boolean {
    for (const lane of this.#lanes) if (!lane.mailbox.isEmpty) return true;
    return false;
  }

  takeAnswers(): void {
    // An `onProgress` may ask for the pool's counts, or submit a task.
    if (this.#isTaking || this.#ended) return;
    this.#isTaking = true;
    for (const lane of this.#lanes) this.#takeFrom(lane);
    this.#isTaking = false;
    if (!this.isLineEmpty) this.advance();
  }

  #takeFrom(lane: Lane): void {
    const { mailbox } = lane, { words } = mailbox, end = mailbox.written;
    for (let position; (position = mailbox.read) !== end && !this.#ended;) {
      const at = mailbox.wordAt(position), bytes = words[at + Field.Bytes]!;
      const batch = this.#posted.get(words[at + Field.Id]!)!, flags = words[at + Field.Flags]!;
      const count = words[at + Field.Count]!, first = words[at + Field.First]!;
      if (flags & Flag.Started) this.#onStarted(lane, batch, (flags & Flag.Awaiting) !== 0);
      if (count > 0) {
        const port = flags & Flag.HasCargo ? lane.port : undefined;
        const values = new PayloadReader(mailbox.payloadAt(position, bytes), port);
        if (!batch.isSettled) this.#onOutcome(lane, batch, flags, first, count, values);
      }
      if (flags & Flag.Last) this.#onLast(lane, batch, words[at + Field.Cost]!);
      mailbox.take(position, bytes);
    }
  }

  #onStarted(lane: Lane, batch: Batch, isAwaiting: boolean): void {
    if (!lane.started.has(batch)) {
      lane.started.add(batch);
      batch.thread = lane.thread;
      if (batch.payload?.cargo) lane.send(batch.payload.cargo, batch.triesLeft > 0);
      if (batch.triesLeft === 0) batch.payload = undefined;
      if (this.#unplaced.delete(batch)) lane.suspect(batch);
      if (batch.request.timeout < Infinity && !batch.isSettled) {
        batch.deadline = this.#listener.now + batch.request.timeout;
        this.#timed.add(batch);
      }
    }
    if (!isAwaiting || batch.isSettled) return;
    batch.isAwaiting = true;
    this.#countAwaiting(batch, 1);
    batch.onAwaiting();
  }

  #onOutcome(
    lane: Lane,
    batch: Batch,
    flags: number,
    first: number,
    count: number,
    values: PayloadReader,
  ): void {
    batch.open -= count;
    if (flags & Flag.Failed) {
      this.#totals.failed++;
      batch.threw(first, lane.thread, unpackError(values.next() as Uint8Array));
    } else {
      this.#totals.completed += count;
      batch.onResults(first, count, values);
    }
  }

  #onLast(lane: Lane, batch: Batch, cost: number): void {
    this.#forget(lane, batch);
    if (batch.isSettled) return;
    this.#settle(batch);
    batch.onOver(cost);
  }

  #forget(lane: Lane, batch: Batch): void {
    this.#posted.delete(batch.id);
    if (batch.isSettled) this.#unplaced.delete(batch);
    lane.forget(batch);
  }

  tick(): void {
    const { now } = this.#listener;
    for (const batch of this.#timed) {
      if (now < batch.deadline) continue;
      this.giveUp(batch, 1);
      batch.timedOut();
      batch.onOver(undefined);
    }
    for (const lane of this.#lanes) this.#checkOn(lane, now);
    const { stalled } = this.#crew;
    if (stalled) this.#rejectPosted(stalled);
    // A rank that was woken for a batch may have turned out to be busy.
    const mustLook = !this.#queue.isEmpty || this.#lanes.some((lane) => lane.givenUp.size > 0);
    if (mustLook) this.#queue.wakeAll();
    this.advance();
  }

  #checkOn(lane: Lane, now: number): void {
    const current = this.#posted.get(lane.current), rank = lane.thread;
    if (current && this.#unplaced.delete(current)) {
      current.thread = rank;
      lane.suspect(current);
    }
    if (lane.givenUp.size === 0 || !lane.isOverdue(now, current)) return;
    const [culprit] = lane.givenUp;
    const message = `Rank ${rank} was given up, since it did not come back within ` +
      `${COMEBACK_MS} ms of the timeout or abort of task ${culprit!.request.name}`;
    this.#crew.lose(rank, new MpiError("RANK_FAILED", message, { rank }));
  }

  #rejectPosted(error: MpiError): void {
    for (const batch of this.#posted.values()) {
      this.#queue.stop(batch.group, batch.group);
      this.#reject(batch, error);
    }
    this.#unplaced.clear();
  }

  onLost(thread: number, error: MpiError): void {
    const lane = this.#lanes[thread]!;
    lane.seal();
    // In this order, since a thread answers for a batch before it leaves it.
    const { current, currentItem } = lane;
    this.takeAnswers();
    if (this.#ended) return;
    const inHand = this.#posted.get(current), lost = new Set(lane.started);
    if (inHand) lost.add(inHand);
    if (lost.size === 0 && !this.#crew.failure) {
      console.warn(`mpi4deno: warning: a rank was replaced between tasks. ${error.message}`);
    }
    for (const batch of lost) {
      this.#forget(lane, batch);
      if (batch.isSettled) continue;
      if (batch.triesLeft > 0) {
        batch.triesLeft--;
        this.#uncount(batch);
        batch.rewind();
        this.#due.push(batch);
        continue;
      }
      this.#totals.failed++;
      this.#settle(batch);
      batch.lostRank(batch === inHand ? currentItem : batch.count - batch.open, error);
      batch.onOver(undefined);
    }
    lane.port.close();
    if (this.#crew.ended) return;
    this.#totals.replacedRanks++;
    this.#connect(thread);
    this.#queue.wakeAll();
    this.advance();
  }

  onEnd(error: MpiError): void {
    if (this.#ended) return;
    this.#ended = error;
    Atomics.store(this.#queue.words, QueueWord.Closed, 1);
    this.#rejectPosted(error);
    for (const entry of [...this.#due, ...this.#line]) {
      if (entry instanceof Batch) this.#reject(entry, error);
    }
    for (const lane of this.#lanes.splice(0)) lane.port.close();
    this.#listener.stop();
    this.advance();
  }

  stats(): PoolStats {
    let queued = 0, running = 0;
    const { read } = this.#queue;
    for (const entry of [...this.#posted.values(), ...this.#due, ...this.#line]) {
      if (!(entry instanceof Batch)) queued += entry.unmade;
      else if (!entry.isSettled) {
        const isClaimed = entry.thread !== undefined ||
          (entry.position !== undefined && precedes(entry.position, read));
        const started = !isClaimed ? 0 : entry.isAwaiting ? entry.open : Math.min(1, entry.open);
        running += started;
        queued += entry.open - started;
      }
    }
    return { queued, running, ...this.#totals };
  }
}
