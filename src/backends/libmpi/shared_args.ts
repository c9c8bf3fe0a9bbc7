// A SharedArrayBuffer in `args` is one for all threads, but a copy in each process. A program that
// writes to it would go wrong in silence.

import { MpiError } from "../../core/errors.ts";
import { rankState } from "../../runtime/rank_state.ts";

/** Each step is one-to-one, so no change of a single word goes unseen. */
function fingerprintOf({ buffer, byteOffset, byteLength }: ArrayBufferView): number {
  const view = new DataView(buffer, byteOffset, byteLength);
  let hash = 1, at = 0;
  const mix = (value: number) => hash = Math.imul(hash ^ hash >>> 15 ^ value, 0x2c1b3c6d);
  for (; at + 4 <= byteLength; at += 4) mix(view.getInt32(at, true));
  for (; at < byteLength; at++) mix(view.getUint8(at));
  return hash;
}

/** Returns a function that throws if any of the buffers has changed. */
export function watchSharedArgs(shared: readonly ArrayBufferView[]): () => void {
  const before = shared.map(fingerprintOf);
  return () => {
    if (shared.every((view, i) => fingerprintOf(view) === before[i])) return;
    throw new MpiError(
      "UNSUPPORTED",
      "Cannot share a SharedArrayBuffer between processes: one in args was changed, and no other rank saw that; use comm.allocShared or allocWindow, or send the data",
      { rank: rankState.rank },
    );
  };
}
