// Who moves which part of the file in a collective call. Every rank works this out for itself, from
// the same accesses and hints.

import type { Hints } from "./hints.ts";
import { type Access, clip, isContiguous, offsetOf } from "../core/layout.ts";

/** Sharing out less than this among more aggregators only makes the file's accesses small. */
const MIN_SHARE_BYTES = 2 ** 20;
const PAGE_BYTES = 4096;

/** The offsets from `from` up to `to`. */
export interface Span {
  readonly from: number;
  readonly to: number;
}

/** The least span that holds some accesses. If they are all empty, `from` is `Infinity`. */
export function spanOf(accesses: readonly Access[]): Span {
  let [from, to] = [Infinity, 0];
  for (const { layout, begin, end } of accesses) {
    if (begin === end) continue;
    from = Math.min(from, offsetOf(layout, begin));
    to = Math.max(to, offsetOf(layout, end - 1) + 1);
  }
  return { from, to };
}

/** Whether exchanging would gain nothing, and the hints let every rank touch the file. */
export function goesDirect(accesses: readonly Access[], hints: Hints): boolean {
  const isLarge = (access: Access) =>
    isContiguous(access) || access.layout.runBytes >= hints.cb_buffer_size;
  return hints.cb_nodes === accesses.length && accesses.every(isLarge);
}

/** The size of a window: the part of the file that an aggregator handles in one round. */
export function windowBytesFor(accesses: readonly Access[], hints: Hints): number {
  const { from, to } = spanOf(accesses);
  const share = Math.max(MIN_SHARE_BYTES, (to - from) / hints.cb_nodes);
  return Math.min(hints.cb_buffer_size, Math.ceil(share / PAGE_BYTES) * PAGE_BYTES);
}

/**
 * Each round's windows, by the rank of their aggregator. Aggregators are spread evenly over the
 * ranks. Windows lie between multiples of `windowBytes`, and those that nobody touches are skipped.
 */
export function* rounds(
  accesses: readonly Access[],
  aggregators: number,
  windowBytes: number,
): Generator<Map<number, Span>> {
  const firstFrom = (offset: number) =>
    spanOf(accesses.map((access) => clip(access, offset, Infinity))).from;
  for (let from = firstFrom(0); from < Infinity;) {
    const windows = new Map<number, Span>();
    while (windows.size < aggregators && from < Infinity) {
      const to = from - from % windowBytes + windowBytes;
      windows.set(Math.floor(windows.size * accesses.length / aggregators), { from, to });
      from = firstFrom(to);
    }
    yield windows;
  }
}
