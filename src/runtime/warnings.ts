import { rankState } from "./rank_state.ts";

const NAMED = 10;

/** A further line for the report of a long wait. */
export function suggestCheck({ check }: { readonly check: boolean }): string {
  return check ? "" : "\n  Run with --check, or check: true, to look for the cause";
}

/** Things to warn of: the first few by name, and how many there are. */
export class Tally {
  readonly #named: string[] = [];
  #count = 0;

  add(item: string): void {
    if (this.#count++ < NAMED) this.#named.push(item);
  }

  /** Warns, unless there are none, that this rank did `what` with them. */
  warn(what: string): void {
    if (this.#count === 0) return;
    const named = this.#named.join("; ");
    const rest = this.#count > NAMED ? `; and ${this.#count - NAMED} more` : "";
    console.warn(`mpi4deno: warning: rank ${rankState.rank} ${what}: ${named}${rest}`);
  }
}

/** Warns, unless there are no `items`, that this rank did `what` with them. It reads them all. */
export function warnOf(what: string, items: Iterable<string>): void {
  const tally = new Tally();
  for (const item of items) tally.add(item);
  tally.warn(what);
}
