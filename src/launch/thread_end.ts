// Every way in which a rank's thread can end. Peers may hold its addresses, so however it ends, the
// job is stopped first.

import process from "node:process";
import { isMpiError } from "../core/failure_report.ts";
import { after } from "../core/timers.ts";
import { failJob } from "../runtime/job.ts";
import { endThread, rankState } from "../runtime/rank_state.ts";
import { trackServers } from "./left_running.ts";
import { finishWrites, trackWrites, unfinishedStreamWrites } from "./own_writes.ts";
import { Ending, type RankSetup, Stage } from "./protocol.ts";
import { catchUncaught } from "./uncaught.ts";
import { windDown } from "./wind_down.ts";

type Emit = (name: string, ...args: unknown[]) => boolean;

const SLOW_END_MS = 10_000;

/** What a rank does about trouble that may concern less than the whole job. */
export interface Trouble {
  /** Says whether it has dealt with an error that nothing caught. */
  absorb(error: unknown): boolean;
  /** The thread is about to end unasked, so the job must be stopped. */
  cutShort(error: Error): void;
}

export class ThreadEnd {
  readonly #words: Int32Array;
  readonly #sharedStage: Int32Array;
  readonly #trouble: Trouble;
  readonly #closeThread = globalThis.close.bind(globalThis);
  #stage: "working" | "winding down" | "ending" = "working";
  #jobFailed = false;
  #finished = false;

  constructor({ ending, stage }: RankSetup, trouble: Trouble) {
    this.#words = ending;
    this.#sharedStage = stage;
    this.#trouble = trouble;
    trackServers();
    trackWrites();
    catchUncaught(
      (error) => trouble.absorb(error) || this.#fail(error),
      () => this.#stage !== "ending",
    );
    addEventListener("unload", () => this.#cutShort("it called Deno.exit"));
    process.on("exit", () => {
      if (this.#stage !== "working") return;
      const called = /process\.exit|\bexit \(node:process/.test(new Error().stack ?? "");
      this.#cutShort(
        called
          ? "it called process.exit"
          : "its event loop emptied, so it awaits something that nothing can resolve",
      );
    });
    globalThis.close = () => {
      this.#cutShort("it called close()");
      this.#closeThread();
    };
  }

  /**
   * Calls `leaveJob`, and then ends the thread as a program ends: once its writes are done, and
   * with its exit listeners.
   */
  inOrder(jobFailed: boolean, leaveJob: () => void): void {
    this.#stage = "winding down";
    this.#jobFailed = jobFailed;
    Atomics.store(this.#sharedStage, 0, Stage.Begun);
    leaveJob();
    // Deno emits "exit" when the event loop has emptied. No listener could come after all others.
    const emit = process.emit.bind(process) as Emit;
    const emitLast: Emit = (name, ...args) => {
      if (name !== "exit" || this.#stage === "ending") return emit(name, ...args);
      this.#runListeners(emit);
      return true;
    };
    process.emit = emitLast as typeof process.emit;
    this.#warnIfSlow();
    windDown(() => {
      this.#warn("was ended with something open and idle, such as a connection or a subprocess");
      this.#runListeners(emit);
      this.#closeThread();
    });
  }

  /** For the end of a call that is not the thread's last. Undefined if there is nothing to wait for. */
  finishWrites(): Promise<void> | undefined {
    return finishWrites()?.finally(this.#warnIfSlow());
  }

  /** Returns a function that calls the warning off. */
  #warnIfSlow(): () => void {
    return after(
      SLOW_END_MS,
      () => this.#warn("has returned, but work it began is holding the job"),
    );
  }

  #runListeners(emit: Emit): void {
    this.#stage = "ending";
    const unfinished = unfinishedStreamWrites();
    if (unfinished > 0) this.#warn(`ended with writes that a stream never took: ${unfinished}`);
    // A listener may itself call Deno.exit, which does not return.
    addEventListener("unload", () => this.#finish());
    try {
      emit("exit", Deno.exitCode);
    } catch (error) {
      this.#fail(error);
    }
    dispatchEvent(new Event("unload"));
    this.#finish();
  }

  #cutShort(how: string): void {
    if (this.#stage === "ending") return;
    if (this.#stage === "working") {
      Atomics.store(this.#sharedStage, 0, Stage.Begun);
      this.#jobFailed = true;
      this.#trouble.cutShort(new Error(`The rank's thread ended before its work did: ${how}`));
    }
    this.#stage = "ending";
    this.#finish();
  }

  #finish(): void {
    if (this.#finished) return;
    this.#finished = true;
    try {
      endThread();
    } catch (error) {
      this.#fail(error);
    }
    if (!this.#jobFailed) Atomics.compareExchange(this.#words, Ending.ExitCode, 0, Deno.exitCode);
    Atomics.store(this.#sharedStage, 0, Stage.Done);
    Atomics.notify(this.#sharedStage, 0);
  }

  #fail(error: unknown): void {
    failJob(error);
    if (Atomics.load(this.#words, Ending.Ordered) === 0) return;
    // The job has been stopped in order to end it, which also rejects what still awaited it.
    if (!(isMpiError(error) && error.code === "ABORTED")) rankState.report(error, false);
  }

  #warn(what: string): void {
    if (this.#jobFailed) return;
    const advice = "close it, or await it before returning";
    console.warn(`mpi4deno: warning: rank ${rankState.rank} ${what}; ${advice}`);
  }
}
