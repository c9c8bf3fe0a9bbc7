// Letting go of a window is local, but MPI_Win_free is collective. So windows are freed when their
// ranks next meet to make or close one, and at the end.

import { CLOSE_WINDOW } from "../../../calls/operations.ts";
import { NONE, packWord } from "../../../calls/signature.ts";
import type { WindowShape } from "../../../calls/window_memory.ts";
import { UINT8 } from "../../../core/element_types.ts";
import { blocking } from "../library_comm.ts";

export interface Reclaimable {
  readonly size: number;
  /** Whether this rank will never touch it again. */
  readonly isUnused: boolean;
  /** Collective. */
  free(): void;
}

/** By a number that all of a window's ranks know, and in whose order they free, so none waits in a cycle. */
export const unfreed: Map<number, Reclaimable> = new Map();

function freeInOrder(ids: Iterable<number>): void {
  for (const id of [...ids].sort((a, b) => a - b)) {
    unfreed.get(id)!.free();
    unfreed.delete(id);
  }
}

/** Collective. Frees the windows whose ranks all take part in `exchange`, and have all let go. */
export function reclaimWindows(exchange: WindowShape["exchange"]): void {
  const unused = [...unfreed].filter(([, window]) => window.isUnused).map(([id]) => id);
  const most = exchange(Float64Array.of(unused.length)).reduce((a, b) => Math.max(a, b));
  if (most === 0) return;
  const offered = new Float64Array(most).fill(NONE);
  offered.set(unused);
  const votes = Map.groupBy(exchange(offered), (id) => id);
  blocking.enter(packWord(CLOSE_WINDOW, true, UINT8, NONE, NONE));
  try {
    freeInOrder(unused.filter((id) => votes.get(id)!.length === unfreed.get(id)!.size));
  } finally {
    blocking.leave();
  }
}

/** For when every rank is leaving. */
export function freeAllWindows(): void {
  freeInOrder(unfreed.keys());
}
