// Asking the garbage collector what is unreachable, from code that never lets the event loop turn.

import { type Context, createContext, runInContext } from "node:vm";

const WEAK_REFS_PER_LOOSENING = 4096;

let ownQueue: Context | undefined;
let weakRefsMade = 0;

/**
 * A WeakRef keeps its target until a queue of microtasks has been run to its end. This runs one
 * that is empty and nobody else's.
 */
export function loosenWeakRefs(): void {
  runInContext("", ownQueue ??= createContext({}, { microtaskMode: "afterEvaluate" }));
}

/** A WeakRef that a loop can make without end, and not keep every target until the loop is over. */
export function weakRefTo<T extends object>(target: T): WeakRef<T> {
  if (++weakRefsMade % WEAK_REFS_PER_LOOSENING === 0) loosenWeakRefs();
  return new WeakRef(target);
}

/** A full collection, of about 10 ms for a small heap. It needs no flag or permission. */
export function collectGarbage(): void {
  try {
    new ArrayBuffer(2 ** 50);
  } catch {
    // V8 has collected all that it can before it refuses.
  }
}
