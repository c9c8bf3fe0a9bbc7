import { describe } from "./errors.ts";

/** Hints, as an {@linkcode Info} or a plain object of strings. */
export type InfoInit = Info | Record<string, string>;

/**
 * MPI's string hints. Communicators and files keep their own copy.
 *
 * @example Assert that a communicator will see no GPU memory
 * ```ts
 * import { Info } from "../../mod.ts";
 *
 * const info = new Info().set("mpi_assert_memory_alloc_kinds", "system");
 * console.log([...info]);
 * ```
 */
export class Info implements Iterable<[string, string]> {
  readonly #entries = new Map<string, string>();

  /** Copies `entries`. */
  constructor(entries: InfoInit = {}) {
    if (typeof entries !== "object" || entries === null || Array.isArray(entries)) {
      throw new TypeError(
        `Cannot make an Info from ${describe(entries)}; pass an Info or an object of strings`,
      );
    }
    const pairs = Symbol.iterator in entries ? entries as Info : Object.entries(entries);
    for (const [key, value] of pairs) this.set(key, value);
  }

  /** The number of keys. */
  get size(): number {
    return this.#entries.size;
  }

  /** The value of `key`, if it has one. */
  get(key: string): string | undefined {
    return this.#entries.get(key);
  }

  /** Whether `key` has a value. */
  has(key: string): boolean {
    return this.#entries.has(key);
  }

  /** Gives `key` a value. Both are strings. */
  set(key: string, value: string): this {
    if (typeof key !== "string" || typeof value !== "string") {
      throw new TypeError(
        `Cannot set the info key ${describe(key)} to ${describe(value)}; pass strings for both`,
      );
    }
    this.#entries.set(key, value);
    return this;
  }

  /** Removes `key`, and says whether it was there. */
  delete(key: string): boolean {
    return this.#entries.delete(key);
  }

  /** The keys and values, in the order first set. */
  [Symbol.iterator](): Iterator<[string, string]> {
    return this.#entries.entries();
  }
}

Object.defineProperty(Info.prototype, Symbol.for("Deno.customInspect"), {
  value(this: Info, inspect: typeof Deno.inspect, options: Deno.InspectOptions): string {
    return `Info ${inspect(Object.fromEntries(this), options)}`;
  },
});
