// A job's threads, and the launcher's lines to them.

import { MessageChannel, type MessagePort, receiveMessageOnPort } from "node:worker_threads";
import { SHARE_ENV, Worker } from "node:worker_threads";
import type { Parcel } from "../comm/parcel.ts";
import { Ending, type Order, type RankSetup, type Relay, type Report } from "./protocol.ts";
import { listen, type RunOrder } from "./protocol.ts";

export interface ThreadListener {
  onReport(thread: number, report: Exclude<Report, Relay>): void;
  /** It follows all of the thread's reports. `crash` is an error that the thread did not catch. */
  onExit(thread: number, crash: unknown): void;
}

function startWorker(setup: RankSetup): Worker {
  // This kind of worker can be unreferenced, but takes a remote entry only through a data URL.
  const entry = setup.entry.startsWith("file:")
    ? setup.entry
    : `data:text/javascript,${encodeURIComponent(`import ${JSON.stringify(setup.entry)};`)}`;
  return new Worker(new URL(entry), {
    workerData: { mpi4deno: setup },
    transferList: setup.mail ? [setup.port, setup.mail] : [setup.port],
    argv: [...setup.programArgs],
    // Without this, Deno copies the environment, and prompts for permission to read it.
    env: SHARE_ENV,
  });
}

export class RankThreads {
  readonly #workers: Worker[] = [];
  readonly #ports: MessagePort[] = [];
  readonly #mailPorts: MessagePort[] = [];
  readonly #ending = new Int32Array(new SharedArrayBuffer(4 * Ending.Length));
  readonly #listener: ThreadListener;

  constructor(
    setup: Omit<RankSetup, "thread" | "trace" | "port" | "ending">,
    traces: readonly SharedArrayBuffer[] | undefined,
    listener: ThreadListener,
  ) {
    this.#listener = listener;
    for (let thread = 0; thread < setup.threads; thread++) {
      const { port1, port2: port } = new MessageChannel();
      const mail = setup.ffi ? undefined : new MessageChannel();
      if (mail) this.#mailPorts.push(mail.port1);
      const own = { thread, port, mail: mail?.port2, trace: traces?.[thread] };
      const worker = startWorker({ ...setup, ...own, ending: this.#ending });
      let crash: unknown;
      listen(port1, (report: Report) => this.#hear(thread, report));
      port1.unref();
      worker.on("error", (error) => crash = error);
      worker.on("exit", () => {
        this.#hearWaiting(thread);
        listener.onExit(thread, crash);
      });
      this.#workers.push(worker);
      this.#ports.push(port1);
    }
  }

  #hear(thread: number, report: Report): void {
    if (report.type === "relay") this.#mailPorts[report.to]?.postMessage(report);
    else this.#listener.onReport(thread, report);
  }

  #hearWaiting(thread: number): void {
    const port = this.#ports[thread];
    for (let next; port && (next = receiveMessageOnPort(port));) this.#hear(thread, next.message);
  }

  tellAll(order: Exclude<Order, RunOrder>): void {
    for (const port of this.#ports) port.postMessage(order);
  }

  /** If there is no room for every rank's copy of `args`, it throws before any rank has begun. */
  run({ name, reset, last }: Omit<RunOrder, "type" | "args">, args: Parcel): void {
    const deliveries = this.#ports.map((_, i, all) => args.deliver(i === all.length - 1));
    deliveries.forEach(({ sealed, transfer }, thread) => {
      const order: RunOrder = { type: "run", name, args: sealed, reset, last };
      this.#ports[thread]!.postMessage(order, transfer);
    });
  }

  /** Sets whether the threads keep the process alive. */
  holdProcess(hold: boolean): void {
    for (const worker of this.#workers) hold ? worker.ref() : worker.unref();
  }

  /** From now on a rank reports its failures although the job has stopped. */
  announceEnd(): void {
    Atomics.store(this.#ending, Ending.Ordered, 1);
  }

  /** How many threads have taken up the order to close. */
  get closing(): number {
    return Atomics.load(this.#ending, Ending.Begun);
  }

  get exitCode(): number {
    return Atomics.load(this.#ending, Ending.ExitCode);
  }

  /** For a launcher whose event loop has ended. Threads get `patience` ms to begin closing. */
  blockUntilEnded(patience: number): void {
    const deadline = performance.now() + patience;
    for (let done; (done = Atomics.load(this.#ending, Ending.Done)) < this.#workers.length;) {
      if (done >= this.closing && performance.now() >= deadline) break;
      Atomics.wait(this.#ending, Ending.Done, done, 50);
    }
    this.#ports.forEach((_, thread) => this.#hearWaiting(thread));
  }

  disconnect(): void {
    for (const port of [...this.#ports.splice(0), ...this.#mailPorts.splice(0)]) port.close();
  }
}
