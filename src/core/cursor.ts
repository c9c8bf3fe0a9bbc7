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
  /** The distance from one group of runs to the next. See `repeats`. */
  leap = 0;
  /** The innermost level's stride, and how often that whole level repeats from here, `#planeStride` apart. */
  #rowStride = 0;
  #planes = 0;
  #planeStride = 0;

  seek({ base, runBytes, levels }: Layout, position: number): void {
    let index = position < runBytes ? 0 : Math.floor(position / runBytes);
    const within = index === 0 ? position : position - index * runBytes;
    let at = base + within;
    this.left = runBytes - within;
    this.rows = this.#planes = 1;
    this.places = undefined;
    for (let depth = 0; depth < levels.length; depth++) {
      const { count, stride, places } = levels[depth]!;
      const above = index < count ? 0 : Math.floor(index / count), own = index - above * count;
      if (depth === 0) {
        if (within === 0) this.rows = count - own;
        this.stride = this.#rowStride = stride;
        this.places = places;
        this.first = own;
      } else if (depth === 1 && this.first === 0) {
        this.#planes = count - own;
        this.#planeStride = stride;
      }
      if (places === undefined) at += own * stride;
      index = above;
    }
    this.at = at;
  }

  /** How many pieces of `bytes` lie one stride apart from here on. Shorter ones cut up a single run. */
  cut(bytes: number): number {
    if (bytes === this.left && this.rows > 1) return this.rows;
    if (this.places !== undefined) {
      this.at += this.places[this.first]! * this.stride;
      this.rows = 1;
    }
    this.places = undefined;
    this.stride = bytes;
    return Math.floor(this.left / bytes);
  }

  /** After `cut`: how many groups of `count` such pieces lie one `leap` apart from here on. */
  group(bytes: number, count: number): number {
    if (this.places !== undefined || (bytes === this.left && this.rows === 1)) return 1;
    const isOfRuns = bytes === this.left, room = isOfRuns ? this.rows : this.left / bytes;
    if (count < room) {
      this.leap = count * this.stride;
      return Math.floor(room / count);
    }
    this.leap = isOfRuns ? this.#planeStride : this.#rowStride;
    return isOfRuns ? this.#planes : this.rows;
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

/** How often the group that `align` has found repeats, each cursor's `leap` apart, within `bytes`. */
export function repeats(bytes: number): number {
  const { bytes: run, count } = step, most = Math.floor(bytes / (run * count));
  return most === 1 ? 1 : Math.min(target.group(run, count), source.group(run, count), most);
}
