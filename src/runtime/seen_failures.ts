// Which failures of requests the program has been told of, by the request or in another way.

import { MpiError } from "../core/errors.ts";
import { onReset } from "./rank_state.ts";

const seen = new WeakSet<object>();
const unseen = new Set<unknown>();
onReset(() => unseen.clear());

/** Notes the error with which a request has ended. */
export function noteFailure(error: unknown): void {
  if (!wasSeen(error) && !(error instanceof MpiError && error.code === "CANCELLED")) {
    unseen.add(error);
  }
}

/** Throws the error of a request that failed and that nobody waited for, if there is one. */
export function throwUnseenFailure(): void {
  for (const error of unseen) throw error;
}

/** Notes that the program is told of `error`, and returns it. */
export function markSeen(error: unknown): unknown {
  if (error instanceof Object) seen.add(error);
  unseen.delete(error);
  return error;
}

export function wasSeen(error: unknown): boolean {
  return seen.has(error as object);
}
