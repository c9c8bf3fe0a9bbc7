// The memory through which a pool's launcher and ranks pass tasks. It is apart from the job's heap,
// so a failed call does not touch it.
//
// The launcher writes batches into one queue, from which any free rank claims the next. Each thread
// answers through a mailbox of its own, which is dropped with it.

import type { MessagePort } from "node:worker_threads";

/** What a thread needs to take tasks. */
export interface TaskLink {
  readonly queue: SharedArrayBuffer;
  readonly mailbox: SharedArrayBuffer;
  /** For what does not go through shared memory. It has no listener: a record says when to read. */
  readonly cargo: MessagePort;
}

/** A payload beyond this many bytes travels as cargo. */
export const INLINE_BYTES = 32 * 1024;
const RING_BYTES = 256 * 1024;
/** In words. Those that different threads write lie this far apart. */
const LINE = 32;

/** The words that start every record. */
export const enum Field {
  Bytes,
  Id,
  Flags,
  Count,
  /** Of a batch: its function, and the id that stops it together with its kin. */
  Function,
  Group,
  /** Of an answer: its first item's place in the batch, and the nanoseconds that one item took. */
  First = Function,
  Cost = Group,
  Length = 6,
}
const HEADER_BYTES = 4 * Field.Length;

export const enum Flag {
  HasCargo = 1,
  /** Of a batch: its one value is a list of arguments, where otherwise each value is an item. */
  Spread = 2,
  /** Of a batch: the launcher wants to know when it starts. */
  Timed = 4,
  /** Of an answer: the batch has been claimed, it awaits, an item has thrown, it is over. */
  Started = 8,
  Awaiting = 16,
  Failed = 32,
  Last = 64,
}

/** Records of any length in a circle of bytes. One that passes the end runs on into spare room. */
export class Ring {
  readonly words: Int32Array;
  readonly #bytes: Uint8Array;
  readonly #start: number;
  static readonly #READ = 0;
  static readonly #WRITTEN = LINE;

  /** `ownWords` come first, after the ring's two counters. */
  constructor(ownWords: number, buffer?: SharedArrayBuffer) {
    this.#start = 4 * ownWords;
    buffer ??= new SharedArrayBuffer(this.#start + RING_BYTES + HEADER_BYTES + INLINE_BYTES);
    this.words = new Int32Array(buffer);
    this.#bytes = new Uint8Array(buffer);
  }

  get buffer(): SharedArrayBuffer {
    return this.words.buffer as SharedArrayBuffer;
  }

  /** Positions count bytes from the first record ever, and wrap at 32 bits. */
  get read(): number {
    return Atomics.load(this.words, Ring.#READ);
  }

  get written(): number {
    return Atomics.load(this.words, Ring.#WRITTEN);
  }

  get isEmpty(): boolean {
    return this.read === this.written;
  }

  /** For the one writer. Returns false if there is no room. */
  write(
    id: number,
    flags: number,
    count: number,
    functionOrFirst: number,
    groupOrCost: number,
    payload: Uint8Array | undefined,
  ): boolean {
    const { words } = this, position = words[Ring.#WRITTEN]!, bytes = payload?.length ?? 0;
    const end = after(position, bytes), at = this.wordAt(position);
    if ((end - this.read | 0) > RING_BYTES) return false;
    words[at + Field.Bytes] = bytes;
    words[at + Field.Id] = id;
    words[at + Field.Flags] = flags;
    words[at + Field.Count] = count;
    words[at + Field.Function] = functionOrFirst;
    words[at + Field.Group] = groupOrCost;
    if (payload) this.#bytes.set(payload, 4 * at + HEADER_BYTES);
    Atomics.store(words, Ring.#WRITTEN, end);
    return true;
  }

  /** The index of the first word of the record at a position. */
  wordAt(position: number): number {
    return this.#start + (position & RING_BYTES - 1) >> 2;
  }

  payloadAt(position: number, bytes: number): Uint8Array {
    const start = 4 * this.wordAt(position) + HEADER_BYTES;
    return this.#bytes.subarray(start, start + bytes);
  }

  /** Takes the record at a position, unless another reader has. Its room may be reused at once. */
  take(position: number, bytes: number): boolean {
    const end = after(position, bytes);
    return Atomics.compareExchange(this.words, Ring.#READ, position, end) === position;
  }
}

function after(position: number, payloadBytes: number): number {
  return position + HEADER_BYTES + (payloadBytes + 3 & ~3) | 0;
}

/** Whether one id or position comes before another, allowing for their wrapping. */
export function precedes(a: number, b: number): boolean {
  return (a - b | 0) < 0;
}

const STOP_SLOTS = 16384;

/** The queue's own words. */
export const enum QueueWord {
  /** 1 while a rank is looking for work without sleeping, so that none need be woken. */
  Spinning = 64,
  /** Ranks sleep on the first if they have no task, and on the second if theirs are awaiting. */
  IdleBell = 96,
  BusyBell,
  /** 1 while the launcher wants waking. */
  LauncherBell = 128,
  Closed = 160,
  /** For each rank, how many of its batches are awaiting. */
  Loads = 192,
}

export class TaskQueue extends Ring {
  /** Pairs of a group and the first of its batches that may not go on. */
  readonly #stops: number;

  constructor(ranks: number, buffer?: SharedArrayBuffer) {
    const stops = QueueWord.Loads + Math.ceil(ranks / LINE) * LINE;
    super(stops + 2 * STOP_SLOTS, buffer);
    this.#stops = stops;
  }

  /** Keeps the items of a group's batches from starting, from the batch `from` on. */
  stop(group: number, from: number): void {
    if (this.isStopped(group, from)) return;
    const slot = this.#stops + 2 * (group & STOP_SLOTS - 1);
    Atomics.store(this.words, slot + 1, from);
    Atomics.store(this.words, slot, group);
  }

  isStopped(group: number, id: number): boolean {
    const { words } = this, slot = this.#stops + 2 * (group & STOP_SLOTS - 1);
    return Atomics.load(words, slot) === group && !precedes(id, words[slot + 1]!);
  }

  /** Makes sure that some free rank looks at the queue. One with tasks may be computing unseen. */
  wakeOne(): void {
    const { words } = this;
    if (Atomics.load(words, QueueWord.Spinning) !== 0) return;
    if (!this.#ring(QueueWord.IdleBell, 1)) this.#ring(QueueWord.BusyBell, Infinity);
  }

  wakeAll(): void {
    this.#ring(QueueWord.IdleBell, Infinity);
    this.#ring(QueueWord.BusyBell, Infinity);
  }

  /** A bell is 1 while anybody may be asleep on it. */
  #ring(bell: QueueWord, most: number): boolean {
    const { words } = this;
    if (Atomics.load(words, bell) === 0) return false;
    if (most === 1 && Atomics.notify(words, bell, 1) > 0) return true;
    Atomics.store(words, bell, 0);
    return Atomics.notify(words, bell) > 0;
  }

  wakeLauncher(): void {
    this.#ring(QueueWord.LauncherBell, Infinity);
  }
}

/** A mailbox's own words. */
export const enum MailboxWord {
  Life = 64,
  /** The batch whose code the thread is in, or 0, and the item in it. */
  Current,
  Item,
  /** Changes whenever the thread looks for work. */
  Beat,
  /** How many loads of cargo the launcher has posted. */
  Cargo = 96,
  Length = 128,
}

/** The launcher ends a life only between claims, so it knows of every batch that the thread took. */
export const enum Life {
  Alive,
  Claiming,
  Lost,
}
