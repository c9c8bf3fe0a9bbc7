import { rankState } from "./rank_state.ts";

const NAMED = 10;

/** Warns, unless there are no `items`, that this rank did `what` with them. It reads them all. */
export function warnOf(what: string, items: Iterable<string>): void {
  const named: string[] = [];
  let count = 0;
  for (const item of items) if (count++ < NAMED) named.push(item);
  if (count === 0) return;
  const rest = count > named.length ? `; and ${count - named.length} more` : "";
  console.warn(`mpi4deno: warning: rank ${rankState.rank} ${what}: ${named.join("; ")}${rest}`);
}
