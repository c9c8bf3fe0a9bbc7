// The errors that a launch or a pool's call rejects with.

import { MpiError, summarize } from "../core/errors.ts";

/** For an error that a rank reported. `shared` says that it is the fault of no one rank. */
export function launchError(rank: number, cause: unknown, shared: boolean): MpiError {
  if (cause instanceof MpiError) {
    if (shared) return cause;
    const { code, message, exitCode } = cause;
    return new MpiError(code, message, { rank: cause.rank ?? rank, cause, exitCode });
  }
  const message = `Rank ${rank} failed with ${summarize(cause)}`;
  return new MpiError("RANK_FAILED", message, { rank, cause });
}

export function abortedBy(signal: AbortSignal, grace?: number): MpiError {
  const late = grace ? `: its ranks had not ended after a grace of ${grace} ms` : "";
  const message = `The job was aborted by its signal${late}`;
  return new MpiError("ABORTED", message, { cause: signal.reason });
}
