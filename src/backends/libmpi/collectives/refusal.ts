import { MpiError } from "../../../core/errors.ts";
import { rankState } from "../../../runtime/rank_state.ts";

/** For a call that would wait for ever, since a rank in another language does not know its part. */
export function needsOursError(call: string, because: string): MpiError {
  return new MpiError(
    "UNSUPPORTED",
    `Cannot ${call} beside ranks that are not mpi4deno's: ${because}, or split off a communicator without them`,
    { rank: rankState.rank },
  );
}
