import type { MpiErrorCode } from "../core/errors.ts";
import * as at from "./layout.ts";

/** Why a job stopped, as the other ranks learn it. */
export interface StopCause {
  code: MpiErrorCode;
  message: string;
  rank?: number;
}

export const MIN_PAGES = 256;

/** Reserves a job's heap: as much address space as the system grants, up to 2 GiB. */
export function createHeap(pages: number = at.MAX_PAGES): WebAssembly.Memory {
  try {
    return new WebAssembly.Memory({ initial: pages, maximum: pages, shared: true });
  } catch (error) {
    if (pages < 8 * MIN_PAGES) throw error;
    return createHeap(pages >> 1);
  }
}

/** The rare operations on a job's shared state, which the launcher and the ranks both perform. */
export class Control {
  /** How many threads may have the heap at once, dismissed ones included. */
  readonly seats: number;
  readonly #words: Int32Array;
  readonly #bytes: Uint8Array;
  readonly #threads: number;

  constructor(memory: WebAssembly.Memory, threads: number) {
    this.#words = new Int32Array(memory.buffer);
    this.#bytes = new Uint8Array(memory.buffer);
    this.#threads = threads;
    this.seats = at.SEATS_PER_RANK * threads;
  }

  /** Stops the job and wakes every rank. False if it had stopped already, for another cause. */
  stop(cause: StopCause): boolean {
    if (Atomics.compareExchange(this.#words, at.STATE >> 2, 0, at.FAILING) !== 0) return false;
    for (let seat = 0; seat < this.seats; seat++) {
      Atomics.or(this.#words, at.seatWord(seat) >> 2, at.STOPPED);
    }
    // JSON may take six bytes for one character.
    const message = cause.message.slice(0, at.FAILURE_TEXT_BYTES / 8);
    this.writeJson(at.FAILURE_TEXT, at.FAILURE_TEXT_BYTES, { ...cause, message });
    Atomics.store(this.#words, at.STATE >> 2, at.FAILED);
    this.wakeAll();
    return true;
  }

  /** Why the job stopped. Only for a job that has. */
  cause(): StopCause {
    while (Atomics.wait(this.#words, at.STATE >> 2, at.FAILING, 0.05) !== "not-equal");
    return this.readJson(at.FAILURE_TEXT);
  }

  wakeAll(): void {
    for (let thread = 0; thread < this.#threads; thread++) {
      const bell = at.threadRecord(thread) + at.BELL >> 2;
      if (Atomics.exchange(this.#words, bell, 0) !== 0) Atomics.notify(this.#words, bell);
    }
  }

  /** Shuts a thread out of a stopped job for good. */
  dismiss(seat: number): void {
    Atomics.or(this.#words, at.seatWord(seat) >> 2, at.DISMISSED);
  }

  /** Frees the seat of a dismissed thread that has ended. */
  vacate(seat: number): void {
    Atomics.and(this.#words, at.seatWord(seat) >> 2, ~at.DISMISSED);
  }

  /** The threads whose function has yet to return, in a call that is under way. */
  stillInCall(): number[] {
    const returned = Atomics.load(this.#words, at.RETURNED >> 2);
    const isIn = (thread: number) =>
      (Atomics.load(this.#words, at.threadRecord(thread) + at.HAS_RETURNED >> 2) - returned | 0) <=
        0;
    return Array.from({ length: this.#threads }, (_, thread) => thread).filter(isIn);
  }

  /** Returns the heap to its first state. No rank may be using it. */
  wipe(): void {
    const threads = this.#threads;
    this.#bytes.fill(0, 0, at.seatWord(0));
    for (let seat = 0; seat < this.seats; seat++) {
      Atomics.and(this.#words, at.seatWord(seat) >> 2, at.DISMISSED);
    }
    this.#bytes.fill(0, at.threadRecord(0), at.threadRecord(threads));
    this.#bytes.fill(0, at.queueHead(0, 0), at.queueHead(0, threads));
    this.#bytes.fill(0, at.worldBoard(threads), at.firstBlock(threads));
  }

  writeJson(offset: number, capacity: number, value: unknown): void {
    const text = new TextEncoder().encode(JSON.stringify(value));
    this.#bytes.subarray(offset + 4, offset + capacity).set(text);
    Atomics.store(this.#words, offset >> 2, text.length);
  }

  readJson<T>(offset: number): T {
    const end = offset + 4 + Atomics.load(this.#words, offset >> 2);
    return JSON.parse(new TextDecoder().decode(this.#bytes.slice(offset + 4, end)));
  }
}
