// The launcher's side of one thread: its mailbox, and whether it still answers.

import { MessageChannel, type MessagePort } from "node:worker_threads";
import type { Batch } from "./batch.ts";
import { type Cargo, postCargo } from "./payload.ts";
import { Life, MailboxWord, Ring, type TaskLink, type TaskQueue } from "./shared.ts";

/** A rank that has not come back this many ms after its task was given up is lost. */
export const COMEBACK_MS = 1000;

export class Lane {
  readonly mailbox = new Ring(MailboxWord.Length);
  readonly port: MessagePort;
  readonly link: TaskLink;
  /** The batches that it has said it started, and has not ended. */
  readonly started = new Set<Batch>();
  /** Those of its batches that were aborted or ran out of time, and have not ended. */
  readonly givenUp = new Set<Batch>();
  /** Whether it has shown no sign of life since the latest of those. */
  isSuspect = false;
  #probe: { beat: number; since: number } | undefined;

  constructor(readonly thread: number, queue: TaskQueue) {
    const { port1, port2 } = new MessageChannel();
    this.port = port1;
    this.link = { queue: queue.buffer, mailbox: this.mailbox.buffer, cargo: port2 };
  }

  /** The id of the batch whose code the thread is in, or 0. */
  get current(): number {
    return Atomics.load(this.mailbox.words, MailboxWord.Current);
  }

  get currentItem(): number {
    return Atomics.load(this.mailbox.words, MailboxWord.Item);
  }

  send(cargo: Cargo, keep: boolean): void {
    postCargo(this.port, cargo, keep);
    Atomics.add(this.mailbox.words, MailboxWord.Cargo, 1);
    Atomics.notify(this.mailbox.words, MailboxWord.Cargo);
  }

  suspect(batch: Batch): void {
    this.givenUp.add(batch);
    if (!this.isSuspect) this.#probe = undefined;
    this.isSuspect = true;
  }

  forget(batch: Batch): void {
    if (batch.thread === undefined) return;
    this.started.delete(batch);
    if (this.givenUp.delete(batch) && this.givenUp.size === 0) this.isSuspect = false;
  }

  /**
   * For a lane with batches given up, whose thread is woken between looks. `current` is the batch
   * that it is in. A silence is blamed on them only at first, or if nothing else can explain it.
   */
  isOverdue(now: number, current: Batch | undefined): boolean {
    const beat = Atomics.load(this.mailbox.words, MailboxWord.Beat);
    const probe = this.#probe ??= { beat, since: now };
    if (current ? !current.isSettled : beat !== probe.beat) {
      this.isSuspect = false;
      this.#probe = undefined;
      return false;
    }
    if (now - probe.since < COMEBACK_MS) return false;
    return this.isSuspect || !!current || this.started.values().every((batch) => batch.isSettled);
  }

  /** After this the thread claims nothing. A claim is a few instructions, which always end. */
  seal(): void {
    const { words } = this.mailbox;
    while (
      Atomics.compareExchange(words, MailboxWord.Life, Life.Alive, Life.Lost) === Life.Claiming
    );
  }
}
