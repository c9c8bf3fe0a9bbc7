// A job's threads, and the launcher's lines to them.

import { MessageChannel, type MessagePort, receiveMessageOnPort } from "node:worker_threads";
import type { Parcel } from "../comm/parcel.ts";
import type { Control } from "../runtime/control.ts";
import { hasRoomForThreads } from "../runtime/job_heap.ts";
import { Ending, type Order, type RankSetup, type Relay, type Report } from "./protocol.ts";
import { listen, type RunOrder, Stage } from "./protocol.ts";
import { type Keeper, type Newcomer, spawnersFor, startThreads } from "./spawn.ts";

export interface ThreadListener {
  onReport(thread: number, report: Exclude<Report, Relay>): void;
  /** It follows all of the thread's reports. `crash` is an error that the thread did not catch. */
  onExit(thread: number, crash: unknown): void;
}

/** What all of a job's threads have in common. */
export type CommonSetup = Omit<
  RankSetup,
  "thread" | "seat" | "trace" | "port" | "ending" | "stage"
>;

interface Thread {
  readonly seat: number;
  readonly port: MessagePort;
  readonly mailPort: MessagePort | undefined;
  readonly stage: Int32Array;
}

/** Deno 2.8 throws for a port that has closed, which it does only after its last message. */
function nextOn(port: MessagePort): { message: Report } | undefined {
  try {
    return receiveMessageOnPort(port);
  } catch {
    return undefined;
  }
}

export class RankThreads {
  readonly #threads: Thread[] = [];
  /** Those that have been replaced and have not ended, and whether each had said that it would. */
  readonly #dismissed = new Map<Thread, boolean>();
  readonly #keepers: Keeper[];
  readonly #ending = new Int32Array(new SharedArrayBuffer(4 * Ending.Length));
  readonly #setup: CommonSetup;
  readonly #control: Control;
  readonly #traces: readonly SharedArrayBuffer[] | undefined;
  readonly #listener: ThreadListener;
  #holdsProcess = true;
  #isConnected = true;

  constructor(
    setup: CommonSetup,
    control: Control,
    traces: readonly SharedArrayBuffer[] | undefined,
    listener: ThreadListener,
  ) {
    this.#setup = setup;
    this.#control = control;
    this.#traces = traces;
    this.#listener = listener;
    const newcomers = Array.from({ length: setup.threads }, (_, i) => this.#prepare(i, i));
    const spawners = spawnersFor(setup.threads, setup.cores);
    const hasRoom = spawners > 0 && hasRoomForThreads(setup.threads + spawners);
    this.#keepers = startThreads(newcomers, hasRoom ? spawners : 0);
  }

  #prepare(thread: number, seat: number): Newcomer {
    const { port1, port2: port } = new MessageChannel();
    const mail = this.#setup.ffi ? undefined : new MessageChannel();
    const stage = new Int32Array(new SharedArrayBuffer(4));
    const own = { thread, seat, stage, port, mail: mail?.port2, trace: this.#traces?.[thread] };
    const started = this.#threads[thread] = { seat, stage, port: port1, mailPort: mail?.port1 };
    const isCurrent = () => this.#threads[thread] === started;
    listen(port1, (report: Report) => isCurrent() && this.#hear(thread, report));
    port1.unref();
    const onExit = (crash: unknown) => {
      if (isCurrent()) this.#hearWaiting(thread);
      // What was waiting may have had it replaced.
      if (isCurrent()) this.#listener.onExit(thread, crash);
      if (!this.#dismissed.delete(started)) return;
      hangUp(started);
      this.#control.vacate(seat);
    };
    return { setup: { ...this.#setup, ...own, ending: this.#ending }, onExit };
  }

  /**
   * Gives a thread up, in a job that has stopped, and starts another in its place. It starts none,
   * and returns false, if more threads than ranks would then be running on with no way to stop them.
   */
  replace(thread: number, isEnding: boolean): boolean {
    const old = this.#threads[thread]!;
    this.#control.dismiss(old.seat);
    this.#dismissed.set(old, isEnding);
    const taken = new Set([...this.#threads, ...this.#dismissed.keys()].map(({ seat }) => seat));
    let seat = 0;
    while (taken.has(seat)) seat++;
    const abandoned = [...this.#dismissed.values()].filter((ends) => !ends).length;
    if (abandoned > this.#threads.length || seat >= this.#control.seats) return false;
    this.#keepers[thread]!.unref();
    if (!isEnding) this.tell(thread, { type: "dismiss" });
    this.#keepers[thread] = startThreads([this.#prepare(thread, seat)], 0)[0]!;
    this.holdProcess(this.#holdsProcess);
    return true;
  }

  #hear(thread: number, report: Report): void {
    if (report.type === "relay") this.#threads[report.to]!.mailPort?.postMessage(report);
    else this.#listener.onReport(thread, report);
  }

  #hearWaiting(thread: number): void {
    const { port } = this.#threads[thread]!;
    const isHeard = () => this.#isConnected && this.#threads[thread]!.port === port;
    for (let next; isHeard() && (next = nextOn(port));) {
      this.#hear(thread, next.message);
    }
  }

  tell(thread: number, order: Order, transfer?: (ArrayBuffer | MessagePort)[]): void {
    if (this.#isConnected) this.#threads[thread]!.port.postMessage(order, transfer);
  }

  tellAll(order: Exclude<Order, RunOrder>): void {
    this.#threads.forEach((_, thread) => this.tell(thread, order));
  }

  /** If there is no room for every rank's copy of `args`, it throws before any rank has begun. */
  run({ name, reset, last }: Omit<RunOrder, "type" | "args">, args: Parcel): void {
    const deliveries = this.#threads.map((_, i, all) => args.deliver(i === all.length - 1));
    deliveries.forEach(({ sealed, transfer }, thread) => {
      this.tell(thread, { type: "run", name, args: sealed, reset, last }, transfer);
    });
  }

  /** Sets whether the threads keep the process alive. */
  holdProcess(hold: boolean): void {
    this.#holdsProcess = hold;
    for (const keeper of this.#keepers) hold ? keeper.ref() : keeper.unref();
  }

  /** From now on a rank reports its failures although the job has stopped. */
  announceEnd(): void {
    Atomics.store(this.#ending, Ending.Ordered, 1);
  }

  /** How many threads have taken up the order to close. */
  get closing(): number {
    return this.#threads.filter(({ stage }) => Atomics.load(stage, 0) !== Stage.Working).length;
  }

  get exitCode(): number {
    return Atomics.load(this.#ending, Ending.ExitCode);
  }

  /** For a launcher whose event loop has ended. Threads get `patience` ms to begin closing. */
  blockUntilEnded(patience: number): void {
    const deadline = performance.now() + patience;
    for (const { stage } of this.#threads) {
      for (let reached; (reached = Atomics.load(stage, 0)) !== Stage.Done;) {
        if (reached === Stage.Working && performance.now() >= deadline) break;
        Atomics.wait(stage, 0, reached, 50);
      }
    }
    this.#threads.forEach((_, thread) => this.#hearWaiting(thread));
  }

  disconnect(): void {
    this.#isConnected = false;
    for (const thread of [...this.#threads, ...this.#dismissed.keys()]) hangUp(thread);
  }
}

function hangUp({ port, mailPort }: Thread): void {
  port.close();
  mailPort?.close();
}
