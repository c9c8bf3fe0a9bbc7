// Which bytes a finite layout covers, and whether any is covered twice. Arithmetic settles the usual
// cases at once, and the rest are marked off one run at a time.

import { align, DENSE, source, step } from "./cursor.ts";
import type { Layout } from "./layout.ts";
import { runAt } from "./strided_copy.ts";

/** A layout of `bytes` in all, with offsets from `low` up to `high`. */
export interface Footprint {
  readonly layout: Layout;
  readonly bytes: number;
  readonly low: number;
  readonly high: number;
}

/** The first offset and the end, leaving out the levels whose strides are multiples of `period`. */
function reachOf({ base, runBytes, levels }: Layout, period?: number): [number, number] {
  let low = base, high = base + runBytes;
  for (const { count, stride, places } of levels) {
    if (period !== undefined && stride % period === 0) continue;
    const least = places?.reduce((a, b) => Math.min(a, b)) ?? 0;
    const most = places?.reduce((a, b) => Math.max(a, b)) ?? count - 1;
    low += Math.min(least * stride, most * stride);
    high += Math.max(least * stride, most * stride);
  }
  return [low, high];
}

export function footprintOf(layout: Layout): Footprint {
  const bytes = layout.levels.reduce((bytes, { count }) => bytes * count, layout.runBytes);
  const [low, high] = bytes === 0 ? [0, 0] : reachOf(layout);
  return { layout, bytes, low, high };
}

/** Calls `visit` with the offset and size of each run, until it returns a number. */
function findInRuns(
  { layout, bytes }: Footprint,
  visit: (offset: number, bytes: number) => number | undefined,
): number | undefined {
  for (let done = 0; done < bytes; done += step.bytes * step.count) {
    align(DENSE, 0, layout, done, bytes - done);
    for (let index = 0; index < step.count; index++) {
      const found = visit(runAt(source, index), step.bytes);
      if (found !== undefined) return found;
    }
  }
}

/** One bit for each `unit` bytes from `low` up to `high`. */
class Marks {
  readonly #bits: Uint8Array;

  constructor(readonly low: number, readonly high: number, readonly unit: number) {
    this.#bits = new Uint8Array(Math.ceil((high - low) / unit / 8));
  }

  /** Returns the first offset of a run that is marked already, and if `marks`, marks the others. */
  visit(offset: number, bytes: number, marks: boolean): number | undefined {
    const { low, high, unit } = this, end = (Math.min(offset + bytes, high) - low) / unit;
    for (let bit = Math.max(0, offset - low) / unit; bit < end; bit++) {
      const byte = Math.floor(bit / 8), mask = 1 << (bit & 7);
      if (this.#bits[byte]! & mask) return low + bit * unit;
      if (marks) this.#bits[byte]! |= mask;
    }
  }
}

/** An offset that the layout names twice, if there is one. `unit` is the size of its elements. */
export function repeatedOffset(footprint: Footprint, unit: number): number | undefined {
  const { runBytes, levels } = footprint.layout;
  let reach = runBytes;
  const nests = levels.toSorted((a, b) => Math.abs(a.stride) - Math.abs(b.stride))
    .every(({ count, stride, places }) => {
      const clears = !places && Math.abs(stride) >= reach;
      reach += (count - 1) * Math.abs(stride);
      return clears;
    });
  if (nests) return undefined;
  const marks = new Marks(footprint.low, footprint.high, unit);
  return findInRuns(footprint, (offset, bytes) => marks.visit(offset, bytes, true));
}

/** Whether the two keep to different parts of each period, as two columns of a matrix do. */
function alternate(a: Layout, b: Layout, shift: number, period: number): boolean {
  const [aLow, aHigh] = reachOf(a, period), [bLow, bHigh] = reachOf(b, period);
  const gap = ((bLow + shift - aLow) % period + period) % period;
  return gap >= aHigh - aLow && gap + bHigh - bLow <= period;
}

/** An offset of `a` that `b` covers too, if there is one, when `b` is moved `shift` bytes along. */
export function sharedOffset(
  a: Footprint,
  b: Footprint,
  shift: number,
  unit: number,
): number | undefined {
  const low = Math.max(a.low, b.low + shift), high = Math.min(a.high, b.high + shift);
  if (low >= high) return undefined;
  const levels = [...a.layout.levels, ...b.layout.levels];
  if (levels.length === 0) return low;
  const apart = levels.some(({ stride }) =>
    stride !== 0 && alternate(a.layout, b.layout, shift, Math.abs(stride))
  );
  if (apart) return undefined;
  const marks = new Marks(low, high, unit);
  findInRuns(a, (offset, bytes) => {
    // `a` may repeat itself, so marking goes on past what is marked.
    for (let at: number | undefined = offset - unit; at !== undefined;) {
      at = marks.visit(at + unit, offset + bytes - at - unit, true);
    }
    return undefined;
  });
  return findInRuns(b, (offset, bytes) => marks.visit(offset + shift, bytes, false));
}
