// Where the user made a call.

import { siteOutside } from "../runtime/call_site.ts";

/** Capturing one takes up to 5 µs and reading it 20, so it is read only for a finding. */
export interface Stack {
  readonly stack?: string;
  /** For a call whose own stack was not taken, that of an earlier one with like arguments. */
  readonly like?: Stack;
}

const v8 = Error as unknown as {
  stackTraceLimit: number;
  captureStackTrace(holder: object, above: unknown): void;
};

/** Leaves room for a built-in, such as `map`, between the user's code and the call. */
const FRAMES = 3;
/** The same for the library's own frames, as when `saveNpy` writes a file. */
const DEEP_FRAMES = 12;

/** The stack of whoever called `method`. */
export function stackAbove(method: unknown, frames = FRAMES): Stack {
  const holder = {}, limit = v8.stackTraceLimit;
  v8.stackTraceLimit = frames;
  v8.captureStackTrace(holder, method);
  v8.stackTraceLimit = limit;
  return holder;
}

/** Stacks may be taken in a burst of this many, and in the long run at one every so many ms. */
const BURST = 2000, MS_PER_STACK = 0.2;
const REMEMBERED = 1024;

let spentUntil = -Infinity;

const fold = (hash: number, value: unknown) =>
  Math.imul(hash, 1000003) + (typeof value === "number" ? value : -1) & 0x3fffffff;

/** A summary of the peers, tags and lengths among a call's arguments. */
function likenessOf(args: readonly unknown[]): number {
  let hash = 0;
  for (let i = 0; i < args.length; i++) {
    const arg = args[i] as number | { length?: number; source?: number; tag?: number } | undefined;
    hash = typeof arg === "number"
      ? fold(hash, arg)
      : fold(fold(fold(hash, arg?.length), arg?.source), arg?.tag);
  }
  return hash;
}

/** The stacks of one method's calls. In a tight loop they would cost more than all else. */
export class Stacks {
  readonly #earlier = new Map<number, Stack>();

  /** `isDeep` is for a method that the library also calls. */
  constructor(readonly isDeep = false) {}

  take(method: unknown, args: readonly unknown[]): Stack {
    const now = performance.now(), likeness = likenessOf(args);
    const like = spentUntil > now ? this.#earlier.get(likeness) : undefined;
    if (like) return { like };
    spentUntil = Math.min(now, Math.max(spentUntil, now - BURST * MS_PER_STACK)) + MS_PER_STACK;
    if (this.#earlier.size === REMEMBERED) this.#earlier.clear();
    const stack = stackAbove(method, this.isDeep ? DEEP_FRAMES : FRAMES);
    this.#earlier.set(likeness, stack);
    return stack;
  }
}

const LIBRARY = new URL("../", import.meta.url).href;

/** As in " at app.ts:12", or else "". */
export function siteOf({ stack = "", like }: Stack = {}): string {
  if (like) return siteOf(like) && `${siteOf(like)} (going by an earlier call like it)`;
  return siteOutside(LIBRARY, String(stack));
}
