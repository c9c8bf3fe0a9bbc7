// Walking two layouts at once, in groups of equal runs, so that a copy's inner loop needs no division.

import { contiguousLayout, type Layout } from "./layout.ts";

/** The layout in which each position is its own offset. */
export const DENSE: Layout = contiguousLayout(0);

/** A place in a layout, and the runs that follow it. */
class Cursor {
  at = 0;
  stride = 0;
  places: Float64Array | undefined = undefined;
  first = 0;
  /** What remains of the run. */
  left = 0;
  /** How many whole runs of the innermost level start here, or 1. */
  rows = 0;

  seek({ base, runBytes, levels }: Layout, position: number): void {
    let index = position < runBytes ? 0 : Math.floor(position / runBytes);
    const within = index === 0 ? position : position - index * runBytes;
    let at = base + within;
    this.left = runBytes - within;
    this.rows = 1;
    this.places = undefined;
    for (let depth = 0; depth < levels.length; depth++) {
      const { count, stride, places } = levels[depth]!;
      const above = index < count ? 0 : Math.floor(index / count), own = index - above * count;
      if (depth === 0) {
        if (within === 0) this.rows = count - own;
        this.stride = stride;
        this.places = places;
        this.first = own;
      }
      if (places === undefined) at += own * stride;
      index = above;
    }
    this.at = at;
  }

  /** How many pieces of `bytes` lie one stride apart from here on. Shorter ones cut up a single run. */
  cut(bytes: number): number {
    if (bytes === this.left && this.rows > 1) return this.rows;
    if (this.places !== undefined) this.at += this.places[this.first]! * this.stride;
    this.places = undefined;
    this.stride = bytes;
    return Math.floor(this.left / bytes);
  }
}

/** What `align` finds: `count` runs of `bytes` at each cursor. New objects would slow short copies. */
export const step = { bytes: 0, count: 0 };
export const target: Cursor = new Cursor();
export const source: Cursor = new Cursor();

/** Finds the next group of runs in a copy of which `bytes` remain. */
export function align(
  to: Layout,
  toPosition: number,
  from: Layout,
  fromPosition: number,
  bytes: number,
): void {
  target.seek(to, toPosition);
  source.seek(from, fromPosition);
  const run = step.bytes = Math.min(target.left, source.left, bytes);
  step.count = Math.min(target.cut(run), source.cut(run), Math.floor(bytes / run));
}
