// Which failures of requests the program has been told of, by the request or in another way.

const seen = new WeakSet<object>();

/** Notes that the program is told of `error`, and returns it. */
export function markSeen(error: unknown): unknown {
  if (error instanceof Object) seen.add(error);
  return error;
}

export function wasSeen(error: unknown): boolean {
  return seen.has(error as object);
}
