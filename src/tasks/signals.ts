// One listener on each signal, however many tasks share it: an EventTarget searches its whole list
// for every listener that is added or removed.

const watched = new WeakMap<AbortSignal, { callbacks: Set<() => void>; listener(): void }>();

/** Calls `callback` when the signal fires, unless the returned function has been called. */
export function onAbort(signal: AbortSignal, callback: () => void): () => void {
  let entry = watched.get(signal);
  if (!entry) {
    const callbacks = new Set<() => void>();
    // The latest first, so that no task starts in the place of one that has just been stopped.
    const listener = () => [...callbacks].reverse().forEach((each) => each());
    watched.set(signal, entry = { callbacks, listener });
    signal.addEventListener("abort", listener);
  }
  const { callbacks, listener } = entry;
  callbacks.add(callback);
  return () => {
    if (!callbacks.delete(callback) || callbacks.size > 0) return;
    signal.removeEventListener("abort", listener);
    watched.delete(signal);
  };
}
