// Lets a rank's event loop empty, so that its own writes are finished however it began them. Deno
// does not say what holds the loop, so what is known not to be a write is let go, and the rest is
// waited for as long as it shows signs of life.

import { after } from "../core/timers.ts";
import { clearTimers, releaseServers } from "./left_running.ts";
import { finishWrites, isWritingFiles, QUIET_MS } from "./own_writes.ts";

const CHECK_MS = 5;

/** Calls `giveUp` if the event loop neither empties nor does anything. */
export function windDown(giveUp: () => void): void {
  // In the usual case the thread has ended before this.
  after(CHECK_MS, async () => {
    try {
      // A stream's sink may need its timers, so they stay until then.
      await finishWrites();
      await quiet();
    } finally {
      giveUp();
    }
  });
}

/** Resolves once no promise has settled, and no file has been written, for a while. */
async function quiet(): Promise<void> {
  const { promiseHooks } = (await import("node:v8")).default;
  const word = new Int32Array(new SharedArrayBuffer(4)), own = new WeakSet<Promise<unknown>>();
  let quietMs = 0;
  promiseHooks.onSettled((promise) => void (own.has(promise) || (quietMs = 0)));
  await new Promise<void>((resolve) => {
    const check = () => {
      clearTimers();
      releaseServers();
      if (isWritingFiles()) quietMs = 0;
      if ((quietMs += CHECK_MS) > QUIET_MS) return resolve();
      const waited = Atomics.waitAsync(word, 0, 0, CHECK_MS).value as Promise<unknown>;
      own.add(waited).add(waited.then(check));
    };
    check();
  });
}
