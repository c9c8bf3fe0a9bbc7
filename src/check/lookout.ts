// Finding a deadlock among ranks that share no memory. Rank 0, once stuck, sends a question down a
// binary tree, and a rank passes it on, and the answers up, only while it is stuck itself. If two
// such waves in a row find nothing on its way and no step between them, no rank can ever go on.
// A third fetches the calls. A wave is two short messages for each rank.

import type { Reading, Soundings } from "../backends/backend.ts";
import { type Lookout, STUCK_AFTER } from "../runtime/deadlock.ts";
import { deadlockError, type Wait, waitOf } from "../runtime/deadlock_report.ts";
import { failTogether } from "../runtime/job.ts";
import type { Waitable } from "../runtime/task.ts";

const SAMPLE_MS = 5;

interface Question {
  readonly wantsWaits: boolean;
}

/** What a rank and those below it have in all. */
interface Answer extends Reading {
  readonly waits: [rank: number, wait: Wait][];
}

export class TreeLookout implements Lookout {
  readonly #children: number[];
  /** Counts as steps, since a rank may leave a wait and begin another with no traffic. */
  #waitsBegun = 0;
  #reading: Reading | undefined;
  #stillSince = 0;
  #nextSample = 0;
  #question: Question | undefined;
  #answers: Answer[] = [];
  /** At rank 0: the steps that the last wave found, if it found nothing on its way. */
  #lastSteps: number | undefined;

  constructor(readonly soundings: Soundings, readonly rank: number, size: number) {
    this.#children = [2 * rank + 1, 2 * rank + 2].filter((child) => child < size);
  }

  begin(now: number): void {
    this.#waitsBegun++;
    this.#reading = undefined;
    this.#nextSample = now + SAMPLE_MS;
  }

  isStill(now: number): boolean {
    if (now < this.#nextSample) return false;
    this.#nextSample = now + SAMPLE_MS;
    const before = this.#reading, reading = this.#reading = this.soundings.read();
    if (!reading || reading.steps !== before?.steps) this.#stillSince = now;
    return now - this.#stillSince > STUCK_AFTER;
  }

  report(subject: Waitable): void {
    for (let text; (text = this.soundings.hear()) !== undefined;) {
      const word: Question | Answer = JSON.parse(text);
      if ("waits" in word) this.#answers.push(word);
      else this.#ask(word);
    }
    if (this.rank === 0 && !this.#question) this.#ask({ wantsWaits: false });
    if (!this.#question || this.#answers.length < this.#children.length) return;
    let { balance, steps } = this.#reading!;
    let waits: Answer["waits"] = this.#question.wantsWaits ? [[this.rank, waitOf(subject)]] : [];
    steps += this.#waitsBegun;
    for (const below of this.#answers.splice(0)) {
      balance += below.balance;
      steps += below.steps;
      waits = waits.concat(below.waits);
    }
    this.#question = undefined;
    if (this.rank === 0) this.#judge({ balance, steps, waits });
    else this.soundings.tell((this.rank - 1) >> 1, JSON.stringify({ balance, steps, waits }));
  }

  #ask(question: Question): void {
    this.#question = question;
    for (const child of this.#children) this.soundings.tell(child, JSON.stringify(question));
  }

  #judge({ balance, steps, waits }: Answer): void {
    const isDeadlock = balance === 0 && steps === this.#lastSteps;
    this.#lastSteps = balance === 0 ? steps : undefined;
    if (!isDeadlock) return;
    if (waits.length === 0) return this.#ask({ wantsWaits: true });
    throw failTogether(deadlockError(waits.sort(([a], [b]) => a - b).map(([, wait]) => wait)));
  }
}
