// A rank's loop between calls: claim the next batch whenever free, and sleep when there is none.

import { nextTurn } from "../core/timers.ts";
import { setup } from "../runtime/rank_state.ts";
import { runFrom } from "./origins.ts";
import { PayloadReader } from "./payload.ts";
import { type Line, RunningBatch, type TaskFunction } from "./running_batch.ts";
import { Field, Flag, INLINE_BYTES, Life, MailboxWord, QueueWord, Ring } from "./shared.ts";
import { type TaskLink, TaskQueue } from "./shared.ts";
import { Spinner } from "./spinner.ts";

const { thread, threads } = setup;

/** How long one rank looks for more work before it sleeps: enough for the launcher to wake. */
const SPIN_MS = 0.15;
/** Under a flood of tasks, the rank's own timers and I/O get a turn this often. */
const MS_PER_TURN = 2;
/** How long a batch is left for a rank with fewer tasks awaiting, which may be computing. */
const DEFERENCE_MS = 1;
/** An async function that waits for nothing has settled after this many microtasks. */
const MICROTASKS = 4;

export class Runner {
  hasServed = false;
  readonly #line: Line;
  readonly #functions: readonly TaskFunction[];
  /** The record last claimed, copied out of the queue. */
  readonly #header = new Int32Array(Field.Length);
  readonly #payload = new Uint8Array(INLINE_BYTES);
  readonly #forWork = new Spinner(SPIN_MS, () => !this.#line.queue.isEmpty);
  readonly #forCargo = new Spinner(SPIN_MS, () => this.#hasCargo);
  /** How many batches are awaiting here. */
  #load = 0;
  #cargoTaken = 0;
  /** Where the queue stood after this rank last took a batch that it had left to others in vain. */
  #unrivalledAt: number | undefined;
  #isPaused = false;
  #isLooping = false;

  constructor(link: TaskLink, functions: readonly TaskFunction[]) {
    const queue = new TaskQueue(threads, link.queue);
    this.#line = { queue, mailbox: new Ring(MailboxWord.Length, link.mailbox), cargo: link.cargo };
    this.#functions = functions;
  }

  pause(): void {
    this.#isPaused = true;
  }

  resume(): void {
    this.#isPaused = false;
    if (!this.#isLooping) void this.#loop();
  }

  get #mayWork(): boolean {
    const { queue, mailbox } = this.#line;
    return !this.#isPaused && queue.words[QueueWord.Closed] === 0 &&
      Atomics.load(mailbox.words, MailboxWord.Life) !== Life.Lost;
  }

  async #loop(): Promise<void> {
    const { queue, mailbox: { words } } = this.#line;
    this.#isLooping = true;
    for (let turnAt = performance.now(), wasBusy = false; this.#mayWork;) {
      words[MailboxWord.Beat]!++;
      if (queue.isEmpty && !(wasBusy && this.#spin())) {
        wasBusy = false;
        await this.#sleep();
        continue;
      }
      const position = queue.read, defers = position !== this.#unrivalledAt && this.#isOverloaded();
      if (defers) {
        queue.wakeOne();
        await this.#sleep(DEFERENCE_MS);
        if (queue.read === position) this.#unrivalledAt = position;
        continue;
      }
      if (!this.#claim(position)) continue;
      wasBusy = true;
      const running = this.#run();
      if (running) await running;
      // What awaits may be ready to compute, and then this rank is not free.
      if (this.#load === 0 && performance.now() - turnAt < MS_PER_TURN) continue;
      await nextTurn();
      turnAt = performance.now();
    }
    this.#isLooping = false;
    // This rank may have been woken for a batch.
    if (!queue.isEmpty) queue.wakeOne();
  }

  /** Looks for a batch for a moment, unless another rank is doing so. */
  #spin(): boolean {
    const { queue } = this.#line, { words } = queue;
    if (this.#load > 0 || !this.#forWork.isWorthTrying()) return false;
    if (Atomics.exchange(words, QueueWord.Spinning, 1) !== 0) return false;
    this.#forWork.spin();
    Atomics.store(words, QueueWord.Spinning, 0);
    return !queue.isEmpty;
  }

  /** With no limit, it does not sleep if the queue has filled meanwhile. */
  #sleep(ms?: number): unknown {
    const { queue } = this.#line, bell = this.#load > 0 ? QueueWord.BusyBell : QueueWord.IdleBell;
    Atomics.store(queue.words, bell, 1);
    const woken = Atomics.waitAsync(queue.words, bell, 1, ms).value;
    // A wait cannot be withdrawn, and one left standing would swallow another rank's wake-up.
    if (ms === undefined && !queue.isEmpty) queue.wakeAll();
    return woken;
  }

  #isOverloaded(): boolean {
    if (this.#load === 0) return false;
    const { words } = this.#line.queue;
    for (let other = 0; other < threads; other++) {
      if (words[QueueWord.Loads + other]! < this.#load * 7 / 8) return true;
    }
    return false;
  }

  /** The record is copied first, since its room is free once it is taken. */
  #claim(position: number): boolean {
    const { queue, mailbox: { words } } = this.#line, header = this.#header;
    if (position === queue.written) return false;
    const at = queue.wordAt(position);
    for (let i = 0; i < Field.Length; i++) header[i] = queue.words[at + i]!;
    const bytes = header[Field.Bytes]!;
    // If another rank has taken it, this may be anything.
    if (bytes >>> 0 > INLINE_BYTES) return false;
    this.#payload.set(queue.payloadAt(position, bytes));
    const life = Atomics.compareExchange(words, MailboxWord.Life, Life.Alive, Life.Claiming);
    if (life !== Life.Alive) return false;
    const isTaken = queue.take(position, bytes);
    if (isTaken) words[MailboxWord.Current] = header[Field.Id]!;
    words[MailboxWord.Item] = 0;
    Atomics.store(words, MailboxWord.Life, Life.Alive);
    if (!isTaken) return false;
    this.#unrivalledAt = position === this.#unrivalledAt ? queue.read : undefined;
    if (!queue.isEmpty) queue.wakeOne();
    return this.hasServed = true;
  }

  /** Runs the batch just claimed. Returns a promise unless it is over. */
  #run(): Promise<void> | undefined {
    const header = this.#header, flags = header[Field.Flags]!;
    const id = header[Field.Id]!, group = header[Field.Group]!;
    const batch = new RunningBatch(this.#line, id, group, header[Field.Count]!);
    if (flags & (Flag.Timed | Flag.HasCargo)) batch.announce(Flag.Started);
    if (!(flags & Flag.HasCargo)) return this.#call(batch);
    if (this.#forCargo.isWorthTrying() && this.#forCargo.spin()) return this.#call(batch);
    return this.#awaitCargo().then(() => this.#call(batch));
  }

  /** The launcher posts it only once it knows who has the batch. */
  get #hasCargo(): boolean {
    return Atomics.load(this.#line.mailbox.words, MailboxWord.Cargo) !== this.#cargoTaken;
  }

  async #awaitCargo(): Promise<void> {
    const { words } = this.#line.mailbox;
    // A wake-up that was meant for the cargo before may come late.
    while (!this.#hasCargo) {
      await Atomics.waitAsync(words, MailboxWord.Cargo, this.#cargoTaken).value;
    }
  }

  #call(batch: RunningBatch): Promise<void> | undefined {
    const header = this.#header, flags = header[Field.Flags]!, { mailbox, cargo } = this.#line;
    if (flags & Flag.HasCargo) this.#cargoTaken = this.#cargoTaken + 1 | 0;
    const values = new PayloadReader(this.#payload, flags & Flag.HasCargo ? cargo : undefined);
    const task = this.#functions[header[Field.Function]!]!;
    runFrom(batch, () => batch.call(task, values, (flags & Flag.Spread) !== 0));
    if (!batch.isOver) return this.#leaveToAwait(batch);
    Atomics.store(mailbox.words, MailboxWord.Current, 0);
  }

  async #leaveToAwait(batch: RunningBatch): Promise<void> {
    for (let i = 0; i < MICROTASKS && !batch.isOver; i++) await undefined;
    if (!batch.isOver) {
      this.#addLoad(1);
      batch.leave(() => this.#addLoad(-1));
    }
    Atomics.store(this.#line.mailbox.words, MailboxWord.Current, 0);
  }

  #addLoad(change: number): void {
    const { queue, mailbox } = this.#line;
    this.#load += change;
    if (Atomics.load(mailbox.words, MailboxWord.Life) === Life.Lost) return;
    queue.words[QueueWord.Loads + thread] = this.#load;
  }
}
