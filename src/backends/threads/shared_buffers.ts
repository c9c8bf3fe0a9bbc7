// Without FFI there are no addresses, but a receiver can read a sender's SharedArrayBuffer once it
// holds that object. Threads can pass one only as a message, so the launcher relays it.

import { setup } from "../../runtime/rank_state.ts";

const ids = new WeakMap<SharedArrayBuffer, number>();
let nextId = 0;

/** A number for one of this thread's buffers, unique in the job. */
export function idOfBuffer(buffer: SharedArrayBuffer): number {
  let id = ids.get(buffer);
  if (id === undefined) ids.set(buffer, id = setup.thread + setup.threads * nextId++);
  return id;
}

/** Holding a buffer keeps its memory from the system, so only the latest few are kept. */
const KEPT = 16;
const borrowed = new Map<number, SharedArrayBuffer>();

export function borrowBuffer(id: number, buffer: SharedArrayBuffer): void {
  borrowed.set(id, buffer);
  if (borrowed.size > KEPT) borrowed.delete(borrowed.keys().next().value!);
}

export function borrowedBuffer(id: number): SharedArrayBuffer | undefined {
  return borrowed.get(id);
}

export function returnBuffers(): void {
  borrowed.clear();
}
