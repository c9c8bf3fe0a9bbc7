// The library's own timers. node:test mocks setTimeout and its kin from the inside, so that even a
// reference taken earlier stops working.

import timers from "node:timers";
import { MessageChannel } from "node:worker_threads";

const { clearImmediate, clearInterval, setImmediate, setInterval } = timers;

/** The classes of real timers, once they are known. Those are faster than the ways round them. */
let real: { Immediate: unknown; Timeout: unknown } | undefined;

/** For a thread to call before any of the user's code has run. */
export function noteRealTimers(): void {
  const immediate = setImmediate(() => {}), interval = setInterval(() => {}, 2 ** 30);
  real = { Immediate: immediate.constructor, Timeout: interval.constructor };
  clearImmediate(immediate);
  clearInterval(interval);
}

/** Calls `callback` after `ms`, unless the returned function cancels it. It holds no event loop. */
export function after(ms: number, callback: () => void): () => void {
  const word = new Int32Array(new SharedArrayBuffer(4));
  let cancelled = false;
  void Promise.resolve(Atomics.waitAsync(word, 0, 0, ms).value).then(() => cancelled || callback());
  return () => {
    cancelled = true;
    Atomics.notify(word, 0);
  };
}

/** The most ms that one suspension, as by Ctrl-Z, takes from `afterRunning`. */
const SLICE_MS = 100;

/** As `after`, but time for which the process was suspended hardly counts. */
export function afterRunning(ms: number, callback: () => void): () => void {
  const next = () => void (cancel = waitSlice());
  const waitSlice = () => {
    const slice = Math.min(ms, SLICE_MS);
    return after(slice, (ms -= slice) > 0 ? next : callback);
  };
  let cancel = waitSlice();
  return () => cancel();
}

/** Keeps the event loop alive until the returned function is called. */
export function holdEventLoop(): () => void {
  const timer = setInterval(() => {}, 2 ** 30);
  if (timer.constructor === real?.Timeout) return () => void timer.close();
  clearInterval(timer);
  const { port1, port2 } = new MessageChannel();
  port1.on("message", () => {});
  return () => {
    port1.close();
    port2.close();
  };
}

/**
 * Whether anything keeps the event loop alive. Nothing public says so: a worker gets no `beforeExit`,
 * and `getActiveResourcesInfo` leaves out Deno's own operations. If Deno stops telling, it is true.
 */
export function isEventLoopHeld(): boolean {
  return Reflect.get(Deno, Reflect.get(Deno, "internal"))?.core?.eventLoopHasMoreWork?.() ?? true;
}

/** Resolves after `ms`, and holds the event loop until then. */
export function delay(ms: number): Promise<void> {
  const release = holdEventLoop();
  return new Promise<void>((resolve) => after(ms, resolve)).finally(release);
}

/** Resolves once the event loop has had a turn. */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => {
    const immediate = setImmediate(resolve);
    if (immediate.constructor === real?.Immediate) return;
    clearImmediate(immediate);
    resolve(delay(0.01));
  });
}
