// The writes that a rank has under way. Deno lists only some of those of node:fs, so the functions
// of Deno and of web streams are wrapped. A launch leaves node:fs alone: loading it takes 5 ms.

import process from "node:process";
import { delay } from "../core/timers.ts";
import { ownIo } from "../runtime/own_io.ts";

/** After this many ms with no sign of life, what is still open is taken to be idle. */
export const QUIET_MS = 2000;
const CHECK_MS = 1;

type Method = (this: unknown, ...args: unknown[]) => Promise<unknown>;

class Count {
  begun = 0;
  ended = 0;
  readonly end = (): void => void this.ended++;

  get pending(): number {
    return this.begun - this.ended;
  }
}

/** An operation on a file always ends, whereas a stream may never take a write. */
const files = new Count(), streams = new Count();
/** Nothing waits for these, but their targets must stay. */
const reads = new Count();
/** The sum of the streams' counts when they were last given up on. */
let stalledAt = 0;

/** Has `count` follow the promises that some methods return. */
function track<T extends object>(count: Count, owner: T, names: (keyof T)[]): void {
  for (const name of names) {
    const original = owner[name] as Method;
    const counted: Method = function (...args) {
      const promise = original.apply(this, args);
      count.begun++;
      return promise.finally(count.end);
    };
    owner[name] = counted as T[keyof T];
  }
}

/** For a thread to call before any of the user's code has run. */
export function trackWrites(): void {
  track(files, Deno, ["writeFile", "writeTextFile", "copyFile", "rename", "mkdir", "create"]);
  track(files, Deno.FsFile.prototype, ["write", "sync", "syncData", "truncate"]);
  track(streams, WritableStreamDefaultWriter.prototype, ["write", "close"]);
  track(streams, ReadableStream.prototype, ["pipeTo"]);
  track(reads, Deno.FsFile.prototype, ["read"]);
  ownIo.isUnderWay = () => reads.pending > 0 || isWriting();
}

/**
 * For a pool, whose calls end without the event loop emptying. Deno does not list what a FileHandle
 * of node:fs is writing, and its class can be had only from one, so one of `readable` is opened.
 */
export async function trackFileHandles(readable: readonly string[]): Promise<void> {
  const url = readable.find((each) => each.startsWith("file:"));
  if (!url) return;
  const { open } = await import("node:fs/promises");
  // A module that is missing is reported when it is loaded.
  const handle = await open(new URL(url)).catch(() => undefined);
  if (!handle) return;
  const prototype: typeof handle = Object.getPrototypeOf(handle);
  await handle.close();
  track(files, prototype, ["writeFile", "appendFile", "write", "writev"]);
}

export function isWritingFiles(): boolean {
  // It takes 0.3 µs, where getActiveResourcesInfo takes 7.
  return files.pending > 0 || Reflect.get(process, "_getActiveRequests")?.().length > 0;
}

export function unfinishedStreamWrites(): number {
  return streams.pending;
}

const streamEvents = () => streams.begun + streams.ended;
const isWriting = () => isWritingFiles() || (streams.pending > 0 && streamEvents() !== stalledAt);

/** Waits for the writes under way, and those that follow from them. Undefined if there are none. */
export function finishWrites(): Promise<void> | undefined {
  return isWriting() ? pollWrites() : undefined;
}

async function pollWrites(): Promise<void> {
  let seen = streamEvents(), seenAt = performance.now();
  do {
    await delay(CHECK_MS);
    if (seen !== streamEvents()) [seen, seenAt] = [streamEvents(), performance.now()];
    else if (performance.now() - seenAt > QUIET_MS) stalledAt = seen;
  } while (isWriting());
}
