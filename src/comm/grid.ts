import { fingerprintOf } from "../core/counts.ts";
import { checkInteger } from "../core/errors.ts";
import type { InfoInit } from "../core/info.ts";
import type { Subarray } from "../core/layout.ts";
import { checkIntegers } from "../core/layout_checks.ts";
import { CARTESIAN, SUB } from "../calls/operations.ts";
import { PROC_NULL } from "./arguments.ts";
import type { Context } from "./context.ts";
import { derive } from "./derive.ts";
import { checkPerDimension, completeDims, coordsOf, rankOf } from "./grid_shape.ts";
import { GridHalo, type Halo, type HaloOptions } from "./halo.ts";

/** A `Grid`, whose communicator is of class `C`. That class makes grids, so this file cannot name it. */
export interface GridOf<C> extends Disposable {
  /** The grid's own communicator. */
  readonly comm: C;
  /** The number of ranks along each dimension. */
  readonly dims: readonly number[];
  /** This rank's position. */
  readonly coords: readonly number[];
  /** Whether each dimension wraps around. */
  readonly periodic: readonly boolean[];
  /** A rank's position. */
  coordsOf(rank: number): number[];
  /**
   * A rank's block of a global array, by default this rank's. Each dimension is cut as `scatterv`
   * does, and those past the grid's are whole.
   */
  block(shape: readonly number[], rank?: number): Subarray;
  /**
   * Collective. Describes the ghost cells around each rank's block.
   *
   * @example Fill the ghosts of a tile
   * ```ts
   * using grid = comm.cartesian([0, 0]);
   * const shape = grid.block([100, 100]).count.map((cells) => cells + 2);
   * using halo = grid.halo({ shape });
   * halo.exchange(new Float64Array(shape[0]! * shape[1]!));
   * ```
   */
  halo(options: HaloOptions): Halo;
  /**
   * The ranks `displacement` places (default 1) behind and ahead along a dimension. Each is
   * PROC_NULL past an edge that is not periodic.
   */
  shift(dimension: number, displacement?: number): { source: number; dest: number };
  /** The rank at a position, or PROC_NULL past an edge that is not periodic. */
  rankAt(coords: readonly number[]): number;
  /** Collective. The smaller grid through this rank that spans the dimensions kept. */
  sub(keep: readonly boolean[]): GridOf<C>;
}

type Wrap<C> = (context: Context) => C;

export class CartesianGrid<C> implements GridOf<C> {
  readonly comm: C;
  readonly dims: readonly number[];
  readonly coords: readonly number[];
  readonly periodic: readonly boolean[];
  readonly #context: Context;
  readonly #wrap: Wrap<C>;

  /** Collective. `wrap` makes the public face of a communicator. */
  static create<C>(
    parent: Context,
    wanted: readonly number[],
    { periodic, info }: { periodic?: readonly boolean[]; info?: InfoInit },
    wrap: Wrap<C>,
  ): GridOf<C> {
    const dims = completeDims(wanted, parent.size);
    if (periodic !== undefined) checkPerDimension("make a grid", "periodic", periodic, dims.length);
    const wraps = dims.map((_, i) => Boolean(periodic?.[i]));
    const detail = fingerprintOf([...dims, ...wraps.map(Number)]);
    const context = derive(parent, { name: CARTESIAN, color: 0, info, detail })!;
    return new CartesianGrid(context, dims, wraps, wrap);
  }

  private constructor(context: Context, dims: number[], periodic: boolean[], wrap: Wrap<C>) {
    this.comm = wrap(context);
    this.dims = Object.freeze(dims);
    this.coords = Object.freeze(coordsOf(context.rank, dims));
    this.periodic = Object.freeze(periodic);
    this.#context = context;
    this.#wrap = wrap;
  }

  shift(dimension: number, displacement = 1): { source: number; dest: number } {
    checkInteger("shift", "dimension", dimension, 0, this.dims.length - 1);
    checkInteger("shift", "displacement", displacement, -(2 ** 31), 2 ** 31);
    return {
      source: this.#along(dimension, -displacement),
      dest: this.#along(dimension, displacement),
    };
  }

  /** Stencils ask in every step, so this makes no arrays. */
  #along(dimension: number, by: number): number {
    const length = this.dims[dimension]!, from = this.coords[dimension]!;
    const to = this.periodic[dimension] ? ((from + by) % length + length) % length : from + by;
    if (to < 0 || to >= length) return PROC_NULL;
    let stride = 1;
    for (let inner = dimension + 1; inner < this.dims.length; inner++) stride *= this.dims[inner]!;
    return this.#context.rank + (to - from) * stride | 0;
  }

  rankAt(coords: readonly number[]): number {
    checkPerDimension("find a rank", "coords", coords, this.dims.length);
    const wrapped = this.dims.map((length, i) => {
      const coord = checkInteger("find a rank", `coords[${i}]`, coords[i], -(2 ** 32), 2 ** 32);
      return this.periodic[i] ? (coord % length + length) % length : coord;
    });
    const inside = wrapped.every((coord, i) => coord >= 0 && coord < this.dims[i]!);
    return inside ? rankOf(wrapped, this.dims) : PROC_NULL;
  }

  coordsOf(rank: number): number[] {
    return coordsOf(
      checkInteger("find coordinates", "the rank", rank, 0, this.#context.size - 1),
      this.dims,
    );
  }

  block(shape: readonly number[], rank: number = this.#context.rank): Subarray {
    const action = "find a block",
      { dims } = this,
      extents = checkIntegers(action, "shape", shape, 0);
    const coords = coordsOf(
      checkInteger(action, "the rank", rank, 0, this.#context.size - 1),
      dims,
    );
    if (extents.length < dims.length) checkPerDimension(action, "shape", shape, dims.length);
    const edges = (side: number) =>
      extents.map((extent, axis) => {
        const parts = dims[axis] ?? 1, part = (coords[axis] ?? 0) + side;
        return part * Math.floor(extent / parts) + Math.min(part, extent % parts);
      });
    const start = edges(0);
    return { shape: extents, start, count: edges(1).map((end, axis) => end - start[axis]!) };
  }

  halo(options: HaloOptions): Halo {
    return new GridHalo(this.#context, this, options);
  }

  sub(keep: readonly boolean[]): GridOf<C> {
    checkPerDimension("make a subgrid", "keep", keep, this.dims.length);
    const kept = <T>(list: readonly T[]) => list.filter((_, i) => keep[i]);
    const color = rankOf(this.coords.map((coord, i) => keep[i] ? 0 : coord), this.dims);
    const detail = fingerprintOf(keep.map((flag) => flag ? 1 : 0));
    const context = derive(this.#context, { name: SUB, color, detail })!;
    return new CartesianGrid(context, kept(this.dims), kept(this.periodic), this.#wrap);
  }

  [Symbol.dispose](): void {
    this.#context.free();
  }
}
