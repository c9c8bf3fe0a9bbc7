// Without FFI there are no addresses, but a receiver can read a sender's SharedArrayBuffer once it
// holds that object. Threads can pass one only as a message, so the launcher relays it.

import { watch } from "../../runtime/progress.ts";
import { onReset, rankState, setup } from "../../runtime/rank_state.ts";

const ids = new WeakMap<SharedArrayBuffer, number>();
let nextId = 0;

/** A number for one of this thread's buffers, unique in the job. */
export function idOfBuffer(buffer: SharedArrayBuffer): number {
  let id = ids.get(buffer);
  if (id === undefined) ids.set(buffer, id = setup.thread + setup.threads * nextId++);
  return id;
}

/** Holding a buffer keeps its memory from the system, so only the latest are kept. */
const KEPT = 1024, KEPT_BYTES = 512 * 2 ** 20;
const borrowed = new Map<number, SharedArrayBuffer>();
let borrowedBytes = 0;

/** The receives that wait for each buffer to be relayed. */
const waiting = new Map<number, { read(buffer: SharedArrayBuffer): void; giveUp(): void }[]>();

function borrow(id: number, buffer: SharedArrayBuffer): void {
  if (!borrowed.has(id)) borrowedBytes += buffer.byteLength;
  borrowed.set(id, buffer);
  for (const [oldest, { byteLength }] of borrowed) {
    if (oldest === id || (borrowed.size <= KEPT && borrowedBytes <= KEPT_BYTES)) break;
    borrowed.delete(oldest);
    borrowedBytes -= byteLength;
  }
  const readers = waiting.get(id);
  waiting.delete(id);
  readers?.forEach(({ read }) => read(buffer));
}

/** The launcher's thread may be busy. After this many ms, two copies beat waiting for its relay. */
const RELAY_PATIENCE = 250;

/** Calls `read` with another thread's buffer, now or once `ask` has had it relayed, or else `giveUp`. */
export function withBuffer(
  id: number,
  read: (buffer: SharedArrayBuffer) => void,
  ask: () => void,
  giveUp: () => void,
): void {
  const known = borrowed.get(id);
  if (known) return read(known);
  if (waiting.get(id)?.push({ read, giveUp })) return;
  const readers = [{ read, giveUp }], deadline = performance.now() + RELAY_PATIENCE;
  waiting.set(id, readers);
  ask();
  const stop = watch(() => {
    rankState.readMail(borrow);
    if (waiting.get(id) === readers) {
      if (performance.now() < deadline) return false;
      waiting.delete(id);
      for (const reader of readers) reader.giveUp();
    }
    stop();
    return true;
  });
}

export function returnBuffers(): void {
  borrowed.clear();
  waiting.clear();
  borrowedBytes = 0;
}
onReset(returnBuffers);

export function isWaitingForBuffers(): boolean {
  return waiting.size > 0;
}
