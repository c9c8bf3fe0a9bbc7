import { markSeen, wasSeen } from "../runtime/seen_failures.ts";

/** The failures of one file's nonblocking writes, for which nobody may have waited. */
export class LostWrites {
  #failures: unknown[] = [];

  add(failure: unknown): void {
    this.#failures.push(failure);
  }

  /** Throws the first since the last call, seen here or not, because other ranks must learn of it. */
  throwAny(): void {
    const failures = this.#failures;
    this.#failures = [];
    throwFirst(failures);
  }

  /** Throws the first that the program has not been told of. */
  throwUnseen(): void {
    const failures = this.#failures;
    this.#failures = failures.slice(0, 1);
    throwFirst(failures.filter((failure) => !wasSeen(failure)));
  }
}

/** One error says that the file is not whole, so it stands for the rest. */
function throwFirst(failures: unknown[]): void {
  failures.forEach(markSeen);
  if (failures.length > 0) throw failures[0];
}
