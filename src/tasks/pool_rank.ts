// What a pool's rank does beyond a launch's: it takes tasks between calls, and keeps what a failed
// call left running away from the calls that follow.

import { MpiError } from "../core/errors.ts";
import { rankState } from "../runtime/rank_state.ts";
import { blame, blameTimers, currentOrigin, type Origin, originOf } from "./origins.ts";
import { runFrom, warnOfStray } from "./origins.ts";
import type { TaskFunction } from "./running_batch.ts";
import { Runner } from "./runner.ts";
import type { TaskLink } from "./shared.ts";

class CallOrigin implements Origin {
  hasFailed = false;

  absorb(error: unknown): boolean {
    if (!this.hasFailed) return false;
    // These only repeat that the call has failed.
    const isEcho = error instanceof MpiError &&
      (error.code === "ABORTED" || error.code === "FREED");
    if (!isEcho) warnOfStray(rankState.rank, "a failed call", error);
    return true;
  }
}

function refuseLeftover(action: string): void {
  const origin = currentOrigin();
  if (!origin?.hasFailed) return;
  const message = `Cannot ${action}: this code was begun by a call of the pool that has failed; ` +
    "begin it again in a later call";
  throw blame(new MpiError("ABORTED", message, { rank: rankState.rank }), origin);
}

export class PoolRank {
  #runner: Runner | undefined;
  #latestCall: CallOrigin | undefined;

  /** For a thread to call before any of the user's code has run. */
  constructor() {
    blameTimers();
  }

  serve(link: TaskLink, functions: readonly TaskFunction[]): void {
    this.#runner = new Runner(link, functions);
    this.#runner.resume();
  }

  get hasServed(): boolean {
    return this.#runner?.hasServed ?? false;
  }

  beginCall<T>(call: () => T): T {
    this.#runner?.pause();
    return runFrom(this.#latestCall = new CallOrigin(), call);
  }

  /** A call that has ended well on this rank can yet fail on another, and is then ended again. */
  endCall(hasFailed: boolean): void {
    if (hasFailed && this.#latestCall) {
      this.#latestCall.hasFailed = true;
      rankState.refuseLeftover = refuseLeftover;
    }
    this.#runner?.resume();
  }

  absorb(error: unknown): boolean {
    return originOf(error)?.absorb(error) ?? false;
  }

  stop(): void {
    this.#runner?.pause();
  }
}
