import process from "node:process";
import { type Communicator, Memory } from "../../../mod.ts";

const [MARK, ARRIVED, ENDED, SIGNAL, FIRST_RANK] = [0, 1, 2, 3, 4];

/** What the ranks of a failing job and its launcher tell each other, past the library. */
export class Watch {
  constructor(readonly words = new BigInt64Array(new SharedArrayBuffer(256))) {}

  #set(index: number, value = 1n) {
    Atomics.store(this.words, index, value);
    Atomics.notify(this.words, index);
  }

  /** Notes the time from which the launch's delay is counted. */
  mark(): void {
    this.#set(MARK, BigInt(Date.now()));
  }

  sinceMark(): number {
    return Date.now() - Number(Atomics.load(this.words, MARK));
  }

  /** A barrier, to be used once. */
  meet(size: number): void {
    Atomics.add(this.words, ARRIVED, 1n);
    while (Atomics.load(this.words, ARRIVED) < size) Atomics.wait(this.words, ENDED, 0n, 1);
  }

  end(): void {
    this.#set(ENDED);
  }

  waitForEnd(): void {
    Atomics.wait(this.words, ENDED, 0n);
  }

  /** For the launcher: a signal that a rank can fire. */
  signal(): AbortSignal {
    const controller = new AbortController();
    const poll = setInterval(() => {
      if (Atomics.load(this.words, ENDED)) clearInterval(poll);
      else if (Atomics.load(this.words, SIGNAL)) controller.abort(new Error("Enough"));
    }, 2);
    return controller.signal;
  }

  fireSignal(): void {
    this.#set(SIGNAL);
  }

  noteAborted(rank: number): void {
    this.#set(FIRST_RANK + rank);
  }

  /** Those of `ranks` that have not met ABORTED even after a generous wait. */
  async unaborted(ranks: number[]): Promise<number[]> {
    for (const end = Date.now() + 10_000;; await new Promise((done) => setTimeout(done, 2))) {
      const missing = ranks.filter((rank) => !Atomics.load(this.words, FIRST_RANK + rank));
      if (missing.length === 0 || Date.now() > end) return missing;
    }
  }
}

class DiskError extends RangeError {
  override name = "DiskError";
  code = "E_FULL";
}

function breakDown(): never {
  throw new DiskError("The disk is full");
}

const stayAlive = () => new Promise((done) => setTimeout(done, 600_000));

/** The ways in which one rank can bring a job down. */
export const FAULTS = {
  throw: breakDown,
  "throw while disposing"() {
    using _resource = { [Symbol.dispose]: () => JSON.parse("{") };
    breakDown();
  },
  "throw in a timer": () => (setTimeout(breakDown), stayAlive()),
  "unhandled rejection": () => (Promise.resolve().then(breakDown), stayAlive()),
  "throw a string"() {
    throw "just words";
  },
  "Deno.exit": () => (Deno.exit(0), stayAlive()),
  "process.exit": () => (process.exit(0), stayAlive()),
  close: () => (close(), stayAlive()),
  "empty event loop": () => new Promise(() => {}),
  "let an MpiError escape"() {
    const memory = Memory.alloc(Int8Array, 1);
    memory.free();
    memory.toArray();
  },
  abort: (comm: Communicator) => comm.abort(42),
  signal: (_comm: Communicator, watch: Watch) => (watch.fireSignal(), watch.waitForEnd()),
};

/** The code with which each fault must reject the launch. */
export function codeOf(fault: string): string {
  return { "let an MpiError escape": "FREED", abort: "ABORTED", signal: "ABORTED" }[fault] ??
    "RANK_FAILED";
}
