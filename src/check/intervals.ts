/** From `low` up to `high`. */
export interface Interval {
  readonly low: number;
  readonly high: number;
}

/** So many are quicker to go through than to look up. */
const LISTED = 16;

/** An interval belongs to the cell where it begins, in the finest grid whose cells are no shorter. */
const cellWidthFor = ({ low, high }: Interval) => 2 ** Math.ceil(Math.log2(high - low));

/** A set of intervals that are not empty, in which those that meet another are quick to find. */
export class Intervals<T extends Interval> {
  readonly #listed: T[] = [];
  /** By the width of their cells. */
  readonly #grids = new Map<number, Map<number, Set<T>>>();

  add(item: T): void {
    if (this.#listed.length < LISTED) return void this.#listed.push(item);
    const width = cellWidthFor(item), cell = Math.floor(item.low / width);
    if (!this.#grids.has(width)) this.#grids.set(width, new Map());
    const grid = this.#grids.get(width)!;
    grid.set(cell, (grid.get(cell) ?? new Set<T>()).add(item));
  }

  delete(item: T): void {
    const listed = this.#listed, place = listed.indexOf(item);
    if (place >= 0) {
      listed[place] = listed.at(-1)!;
      return void listed.pop();
    }
    const width = cellWidthFor(item), cell = Math.floor(item.low / width);
    const grid = this.#grids.get(width), items = grid?.get(cell);
    if (items?.delete(item) && items.size === 0) grid!.delete(cell);
    if (grid?.size === 0) this.#grids.delete(width);
  }

  /** One that meets the interval and passes the test. */
  find({ low, high }: Interval, test: (item: T) => boolean): T | undefined {
    for (const item of this.#listed) {
      if (item.low < high && low < item.high && test(item)) return item;
    }
    if (this.#grids.size === 0) return undefined;
    for (const [width, grid] of this.#grids) {
      const first = Math.floor(low / width) - 1, last = Math.floor(high / width);
      const cells = last - first >= grid.size
        ? grid.keys().filter((cell) => first <= cell && cell <= last)
        : Array.from({ length: last - first + 1 }, (_, i) => first + i);
      for (const cell of cells) {
        for (const item of grid.get(cell) ?? []) {
          if (item.low < high && low < item.high && test(item)) return item;
        }
      }
    }
  }
}
