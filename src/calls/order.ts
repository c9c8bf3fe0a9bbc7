import { PlainTask, type Task } from "../runtime/task.ts";
import { idle } from "../runtime/wait.ts";

/** One call's place in the order. Disposing of it says that the call is over. */
export interface Turn extends Disposable {
  /** Ends when the call may start collectives beneath it. */
  readonly begun: Task | undefined;
  /** Says that the call will start no more of them. */
  pass(): void;
}

/**
 * The collectives of a communicator pair by their order. A nonblocking call that starts one of
 * them later, as a second step, must therefore hold back the calls that follow it.
 */
export class CollectiveOrder {
  /** Ends when the latest turn has been passed on. */
  #latest: Task<void> | undefined;
  #unfinished = 0;

  /** Whether a new call may start a collective at once. */
  get isOpen(): boolean {
    return this.#latest === undefined;
  }

  takeTurn(): Turn {
    const begun = this.#latest,
      passed = this.#latest = new PlainTask<void>("an earlier collective");
    const pass = () => {
      if (this.#latest === passed) this.#latest = undefined;
      passed.resolve();
    };
    this.#unfinished++;
    return {
      begun,
      pass,
      [Symbol.dispose]: () => {
        this.#unfinished--;
        pass();
      },
    };
  }

  /** Finishes the calls that took a turn. They could not advance during a blocking collective. */
  drain(): void {
    if (this.#unfinished === 0) return;
    const subject = new PlainTask("an earlier nonblocking collective");
    for (let round = 0; this.#unfinished > 0;) round = idle(round, subject);
  }
}
