import type { Signature } from "../core/signature.ts";

/** Whatever a rank can wait for, as timeouts and deadlock reports see it. */
export interface Waitable {
  /** The call, as in `recv(source 1, tag 7)`. */
  describe(): string;
  /** The ranks of the world that it is waiting for, where they are known. */
  missingRanks(): number[];
  /** For a collective: its communicator's id and its signature. */
  collective?(): { context: number; signature: Signature } | undefined;
  /** The thread whose post on a board would end the wait. */
  readonly watched?: number;
  /** True for a wait that is no operation of the user's, and so never times out. */
  readonly patient?: boolean;
}

/** An operation under way. It ends once, with a value or an error. */
export abstract class Task<T = unknown> implements Waitable {
  done = false;
  failed = false;
  value: T | undefined = undefined;
  error: unknown = undefined;
  /** Called when it ends. It must not communicate: use `defer` for that. */
  onDone: (() => void) | undefined = undefined;

  abstract describe(): string;

  missingRanks(): number[] {
    return [];
  }

  collective(): ReturnType<NonNullable<Waitable["collective"]>> {
    return undefined;
  }

  /** Withdraws a receive that nothing has matched, and says whether it did. */
  cancel(): boolean {
    return false;
  }

  resolve(value: T): this {
    if (this.done) return this;
    this.done = true;
    this.value = value;
    this.onDone?.();
    return this;
  }

  reject(error: unknown): this {
    if (this.done) return this;
    this.failed = true;
    this.error = error;
    return this.resolve(undefined as T);
  }

  /** The value of a task that has ended, or its error, thrown. */
  result(): T {
    if (this.failed) throw this.error;
    return this.value as T;
  }
}

/** A task that its maker ends by calling `resolve` or `reject`. */
export class PlainTask<T> extends Task<T> {
  readonly #description: string;

  constructor(description: string) {
    super();
    this.#description = description;
  }

  describe(): string {
    return this.#description;
  }
}
