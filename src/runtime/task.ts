/** What the checker knows of where an operation came from. Each is as `callSite` gives it. */
export interface Origin {
  /** Where its request was started. */
  started(): string;
  /** What a deadlock's report adds about a wait for it at `site`. */
  remark(site: string): string;
}

/** Whatever a rank can wait for, as timeouts and deadlock reports see it. */
export interface Waitable {
  /** The call, as in `recv(source 1, tag 7)`. */
  describe(): string;
  /** The ranks of the world that it is waiting for, where they are known. */
  missingRanks(): number[];
  /** True for a wait that is no operation of the user's, and so never times out. */
  readonly patient?: boolean;
  /** Where the user waits for it, as `callSite` gives it, if that is not on the stack. */
  readonly site?: string;
  readonly origin?: Origin;
}

/**
 * An operation under way. It ends once, with a value or an error.
 *
 * Every call makes one, so its fields, and those of the subclasses on that path, are only declared:
 * initializers would be one more function per class for V8 to run and compile.
 */
export abstract class Task<T = unknown> implements Waitable {
  declare done: boolean;
  declare failed: boolean;
  /** Or the error. */
  declare value: unknown;
  /** Called with `holder` when it ends. It must not communicate: use `defer` for that. */
  declare onDone: ((holder: never) => void) | undefined;
  declare holder: unknown;
  /** Set only by the checker. */
  declare origin?: Origin;

  constructor() {
    this.done = false;
    this.failed = false;
    this.value = undefined;
    this.onDone = undefined;
    this.holder = undefined;
  }

  abstract describe(): string;

  missingRanks(): number[] {
    return [];
  }

  /** The user's arrays that it may reach by address. */
  buffers(): ArrayBufferView[] {
    return [];
  }

  /** Withdraws a receive that nothing has matched, and says whether it did. */
  cancel(): boolean {
    return false;
  }

  resolve(value: T): this {
    if (this.done) return this;
    this.done = true;
    this.value = value;
    this.onDone?.(this.holder as never);
    return this;
  }

  reject(error: unknown): this {
    if (this.done) return this;
    this.failed = true;
    return this.resolve(error as T);
  }

  /** The value of a task that has ended, or its error, thrown. */
  result(): T {
    if (this.failed) throw this.value;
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

/** Stands for any operation that had ended by the time it was started. */
export const DONE: Task<void> = new PlainTask<void>("nothing").resolve();
