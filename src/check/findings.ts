import { MpiError } from "../core/errors.ts";
import { failTogether } from "../runtime/job.ts";
import { rankState, setup } from "../runtime/rank_state.ts";

/** How many ms the rank that a finding names gets to print it, before the others do. */
const HEAD_START_MS = 500;

/** Stops the job, so that no `catch` can hide the fault. Returns the error, for the caller to throw. */
export function misuse(message: string, rank: number = rankState.rank): MpiError {
  // Each process prints for itself, and the first to do so ends them all.
  if (rank !== rankState.rank && setup.threads === 1) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, HEAD_START_MS);
  }
  return failTogether(new MpiError("MISUSE", message, { rank }));
}
