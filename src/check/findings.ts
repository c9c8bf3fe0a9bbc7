import { MpiError } from "../core/errors.ts";
import { failTogether } from "../runtime/job.ts";
import { rankState } from "../runtime/rank_state.ts";

/** Stops the job, so that no `catch` can hide the fault. Returns the error, for the caller to throw. */
export function misuse(message: string, rank: number = rankState.rank): MpiError {
  return failTogether(new MpiError("MISUSE", message, { rank }));
}
