// How the ranks of a file agree, so that a failure on one is a failure on all.

import { MpiError } from "../core/errors.ts";
import { type PackedError, packError, unpackError } from "../core/packed_error.ts";
import { callSite } from "../runtime/call_site.ts";
import { rankState } from "../runtime/rank_state.ts";

/** What a file needs of its private communicator. */
export interface Team {
  readonly rank: number;
  readonly size: number;
  readonly objects: { allgather<T>(value: T): T[] };
  isend(data: Uint8Array, dest: number): { wait(): void };
  recv(target: Uint8Array, options: { source: number }): unknown;
  free(): void;
}

/** An error as it travels between ranks. */
interface Failure {
  message: string;
  rank: number;
  cause: PackedError;
}

/** The IO error for one of the system's. Any other error is returned as it is. */
export function asIoError(action: string, error: unknown): unknown {
  if (error instanceof MpiError) return error;
  const message = `Cannot ${action}: ${(error as Error).message}`;
  return new MpiError("IO", message, { rank: rankState.rank, cause: error });
}

/** Makes system calls, and throws their failure as IO. `action` completes "Cannot ...". */
export function systemCall<T>(action: string, call: () => T): T {
  try {
    return call();
  } catch (error) {
    throw asIoError(action, error);
  }
}

function describeFailure(error: Error): Failure {
  const isIo = error instanceof MpiError && error.code === "IO";
  const cause = packError(isIo ? error.cause : error);
  return { message: error.message, rank: rankState.rank, cause };
}

/**
 * Runs a local step on every rank and gathers the results. A rank whose step throws gets its own
 * error, and the others get IO. `call` names the user's call, and must be the same on every rank.
 */
export function agree<T>(team: Team, call: string, step: () => T): T[] {
  let own: { call: string; value?: T; failure?: Failure };
  let ownError: unknown;
  try {
    own = { call, value: step() };
  } catch (error) {
    ownError = error;
    own = { call, failure: describeFailure(error as Error) };
  }
  const all = team.objects.allgather(own);
  checkSame(team, "make a collective call on a file", "called", all.map((entry) => entry.call));
  if (own.failure) throw ownError;
  const failed = all.findIndex((entry) => entry.failure);
  if (failed < 0) return all.map((entry) => entry.value as T);
  const { message, rank, cause } = all[failed]!.failure!;
  throw new MpiError("IO", `${message} (in ${call} on rank ${failed})`, {
    rank,
    cause: unpackError(cause),
  });
}

/** Collective. Throws MISMATCH unless the ranks' values are equal. `verb` says what each did with its own. */
export function checkSame(
  team: Team,
  action: string,
  verb: string,
  values: readonly (string | number)[],
): void {
  const other = values.findIndex((value) => value !== values[0]);
  if (other < 0) return;
  const sites = team.objects.allgather(callSite());
  const tell = (rank: number) => `rank ${rank} ${verb} ${values[rank]}${sites[rank]}`;
  throw new MpiError(
    "MISMATCH",
    `Cannot ${action}: ${tell(0)}, but ${tell(other)}; make the same call on every rank`,
  );
}
