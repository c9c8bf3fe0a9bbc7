// How the launcher hears from the ranks without holding up its event loop, which may be serving.

import timers from "node:timers";
import { after, holdEventLoop } from "../core/timers.ts";
import { QueueWord, type TaskQueue } from "./shared.ts";
import { Spinner } from "./spinner.ts";

const { setImmediate } = timers;

/** A lone task is waited for in place for long enough that a sleeping rank can answer. */
const SPIN_MS = 0.1;
/** However fast answers come, the event loop gets a turn this often. */
const MS_PER_TURN = 0.5;
const TICK_MS = 10;
/** A longer gap between ticks is taken for a suspension, which counts against no timeout. */
const LONGEST_TICK_MS = 250;

export interface Work {
  /** Whether any answer is still to come. */
  readonly isExpecting: boolean;
  /** Whether one answer is all that can come, so that waiting in place keeps no rank off a core. */
  readonly isLone: boolean;
  readonly hasAnswers: boolean;
  takeAnswers(): void;
  /** Called every few ms while any answer is still to come. */
  tick(): void;
}

export class Listener {
  readonly #queue: TaskQueue;
  readonly #work: Work;
  readonly #spinner = new Spinner(SPIN_MS, () => this.#work.hasAnswers);
  #isDue = false;
  #isAsleep = false;
  #turnAt = 0;
  #clock = 0;
  #tickedAt = 0;
  #stopTicking: (() => void) | undefined;
  #release: (() => void) | undefined;

  constructor(queue: TaskQueue, work: Work) {
    this.#queue = queue;
    this.#work = work;
  }

  /** Milliseconds for which the process has been running and listening. */
  get now(): number {
    return this.#clock + Math.min(performance.now() - this.#tickedAt, LONGEST_TICK_MS);
  }

  /** Listens until no answer is expected, and keeps the process alive meanwhile. */
  start(): void {
    if (!this.#release) {
      this.#release = holdEventLoop();
      this.#tickedAt = this.#turnAt = performance.now();
      this.#stopTicking = after(TICK_MS, this.#tick);
    }
    if (this.#isDue) return;
    this.#isDue = true;
    void Promise.resolve().then(this.#listen);
  }

  stop(): void {
    this.#stopTicking?.();
    this.#release = void this.#release?.();
  }

  readonly #tick = () => {
    this.#clock = this.now;
    this.#tickedAt = performance.now();
    this.#work.takeAnswers();
    this.#work.tick();
    if (!this.#work.isExpecting || !this.#release) return this.stop();
    this.#stopTicking = after(TICK_MS, this.#tick);
    // In case the user has mocked setImmediate.
    this.#afterTurn();
  };

  readonly #afterTurn = () => {
    this.#turnAt = performance.now();
    this.#listen();
  };

  readonly #listen = () => {
    const work = this.#work, now = performance.now();
    this.#isDue = work.isExpecting;
    if (!this.#isDue) return;
    if (now - this.#turnAt > MS_PER_TURN) return void setImmediate(this.#afterTurn);
    this.#isDue = false;
    if (work.hasAnswers || this.#spin() || !this.#sleep()) {
      work.takeAnswers();
      if (work.isExpecting) this.start();
    }
  };

  #spin(): boolean {
    return this.#work.isLone && this.#spinner.isWorthTrying() && this.#spinner.spin();
  }

  /** Asks to be woken by the next answer. False if one has come meanwhile. */
  #sleep(): boolean {
    const { words } = this.#queue;
    Atomics.store(words, QueueWord.LauncherBell, 1);
    if (this.#work.hasAnswers) return false;
    if (this.#isAsleep) return true;
    const wait = Atomics.waitAsync(words, QueueWord.LauncherBell, 1);
    if (!wait.async) return false;
    void wait.value.then(this.#onWoken);
    return this.#isAsleep = true;
  }

  /** Wake-ups can follow each other with no turn between, so this does not count as one. */
  readonly #onWoken = () => {
    this.#isAsleep = false;
    this.#work.takeAnswers();
    if (this.#work.isExpecting) this.start();
  };
}
