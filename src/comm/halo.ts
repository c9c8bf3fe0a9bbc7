// Ghost cells. Each face, and with corners each edge and corner too, is one message straight to the
// rank that needs it, so an exchange is a single round in any number of dimensions.

import { Call } from "../calls/call.ts";
import { ALLGATHER, HALO } from "../calls/operations.ts";
import { NONE } from "../calls/signature.ts";
import { fingerprintOf } from "../core/counts.ts";
import { type ElementType, FLOAT64 } from "../core/element_types.ts";
import { checkInteger, describe, MpiError } from "../core/errors.ts";
import { footprintOf } from "../core/footprint.ts";
import { type Subarray, subarrayLayout } from "../core/layout.ts";
import { checkIntegers } from "../core/layout_checks.ts";
import { checkOptions } from "../core/options.ts";
import { checkData } from "../memory/data.ts";
import type { Data } from "../memory/memory.ts";
import { Selection } from "../memory/selection.ts";
import { rankState } from "../runtime/rank_state.ts";
import type { MpiRequest } from "../runtime/request.ts";
import { PROC_NULL } from "./arguments.ts";
import { runOwn } from "./collectives.ts";
import type { Context } from "./context.ts";
import { derive } from "./derive.ts";
import { Exchange, legFrom, legInto, type Legs } from "./exchange.ts";
import { checkPerDimension, coordsOf, productOf } from "./grid_shape.ts";
import { Packing } from "./packing.ts";

/** Fills an array's ghost cells from the neighbouring ranks. Each call may pass another array. */
export interface Halo extends Disposable {
  /** Collective. Fills each ghost cell that has an owner. Those past an open edge are left alone. */
  exchange(data: Data): void;
  /** Starts an `exchange`. Until it ends, leave the ghosts alone and only read the cells next to them. */
  iexchange(data: Data): MpiRequest<void>;
}

/** The arrays that a halo serves. */
export interface HaloOptions {
  /** The local array's, with its ghosts. Dimensions past the grid's are components, and have none. */
  shape: readonly number[];
  /** Ghosts on each side, for all of the grid's dimensions or for each. Default 1. */
  width?: number | readonly number[];
  /** Whether to fill the ghosts that lie diagonally, too. Default false. */
  corners?: boolean;
}

/** What a halo needs to know of its grid. */
interface Lattice {
  readonly dims: readonly number[];
  readonly coords: readonly number[];
  rankAt(coords: readonly number[]): number;
}

interface Border<B> {
  readonly peer: number;
  readonly block: B;
}

/** The messages of one array. They are kept as legs once it is known that those never change. */
interface Plan {
  readonly sends: readonly Border<Selection>[];
  readonly targets: readonly Border<Selection>[];
  legs: Legs | undefined;
}

const ACTION = "make a halo";

/** The parts of an array that an exchange reads and fills. Undefined if it has the wrong length. */
export let bordersOf: (halo: GridHalo, data: Data, type: ElementType) => Plan | undefined;

export class GridHalo implements Halo {
  readonly #context: Context;
  readonly #shape: readonly number[];
  readonly #length: number;
  readonly #sends: Border<Subarray>[] = [];
  readonly #targets: Border<Subarray>[] = [];
  readonly #plans = new WeakMap<Data, Plan>();

  static {
    bordersOf = (halo, data, type) =>
      data.length === halo.#length ? halo.#plans.get(data) ?? halo.#plan(data, type) : undefined;
  }

  /** Collective. */
  constructor(parent: Context, grid: Lattice, options: HaloOptions) {
    const { shape, widths, corners } = checkHalo(options, grid.dims.length);
    const detail = fingerprintOf([shape.length, Number(corners), ...widths]);
    const context = this.#context = derive(parent, {
      name: HALO,
      color: 0,
      info: parent.policy.info,
      detail,
    })!;
    try {
      checkNeighbours(context, grid, shape, widths);
    } catch (error) {
      context.free();
      throw error;
    }
    this.#shape = shape;
    this.#length = productOf(shape);
    // A message sent one way comes from the other, so both ends list a pair's messages in one order.
    for (const way of directions(widths, corners)) {
      const peerAt = (sign: number) =>
        grid.rankAt(grid.coords.map((coord, axis) => coord + sign * way[axis]!));
      const blockAt = (low: number, high: number) => ({
        shape,
        start: shape.map((extent, axis) =>
          fromEdge(extent, widths[axis] ?? 0, !way[axis] ? 1 : way[axis] < 0 ? low : high)
        ),
        count: shape.map((extent, axis) =>
          way[axis] ? widths[axis]! : extent - 2 * (widths[axis] ?? 0)
        ),
      });
      const [dest, source] = [peerAt(1), peerAt(-1)];
      if (dest !== PROC_NULL) this.#sends.push({ peer: dest, block: blockAt(1, -2) });
      if (source !== PROC_NULL) this.#targets.push({ peer: source, block: blockAt(-1, 0) });
    }
  }

  exchange(data: Data): void {
    this.#run("halo.exchange", true, data);
  }

  iexchange(data: Data): MpiRequest<void> {
    return this.#run("halo.iexchange", false, data) as MpiRequest<void>;
  }

  #run(action: string, blocking: boolean, data: Data): unknown {
    const context = this.#context;
    context.enter(action);
    const type = checkData(action, "data", data);
    if (data.length !== this.#length) {
      throw new RangeError(
        `Cannot ${action}: data has ${data.length} elements, but the shape [${
          this.#shape.join(", ")
        }] has ${this.#length}; pass the local array with its ghosts`,
      );
    }
    const plan = this.#plans.get(data) ?? this.#plan(data, type);
    if (blocking && plan.legs) return new Exchange(context, action, plan.legs).run(true);
    const packing = new Packing(context, action, blocking);
    const start = () => {
      // A rank with no neighbours refuses the same kinds of memory as the others.
      packing.locate(data, type);
      const targets = plan.targets.map(({ peer, block }) =>
        legInto(context, packing, "data", peer, block)
      );
      const sends = plan.sends.map(({ peer, block }) =>
        legFrom(context, packing, "data", peer, block)
      );
      if (packing.isReusable) plan.legs = { sends, targets };
      return new Exchange(context, action, { sends, targets }).run(blocking);
    };
    return packing.run(start, () => packing.deliver());
  }

  #plan(data: Data, type: ElementType): Plan {
    const select = ({ peer, block }: Border<Subarray>) => ({
      peer,
      block: new Selection(data, type, footprintOf(subarrayLayout(0, type.bytes, block, 1))),
    });
    const plan = {
      sends: this.#sends.map(select),
      targets: this.#targets.map(select),
      legs: undefined,
    };
    this.#plans.set(data, plan);
    return plan;
  }

  [Symbol.dispose](): void {
    this.#context.free();
  }
}

/** The index that is so many widths from the low edge, or if negative, from the high one. */
function fromEdge(extent: number, width: number, widths: number): number {
  return widths * width + (widths < 0 ? extent : 0);
}

/** The steps to each neighbour: -1, 0 or 1 in each dimension, and 0 wherever there are no ghosts. */
function directions(widths: readonly number[], corners: boolean): number[][] {
  let ways: number[][] = [[]];
  for (const width of widths) {
    ways = ways.flatMap((way) => {
      const steps = width > 0 && (corners || !way.some(Boolean)) ? [0, -1, 1] : [0];
      return steps.map((step) => [...way, step]);
    });
  }
  return ways.slice(1);
}

function checkHalo(options: HaloOptions, dimensions: number) {
  checkOptions(ACTION, options, ["shape", "width", "corners"]);
  const shape = checkIntegers(ACTION, "shape", options?.shape, 0),
    { width = 1, corners = false } = options;
  if (shape.length < dimensions) {
    throw new RangeError(
      `Cannot ${ACTION}: shape has ${shape.length} entries; pass at least one for each of the grid's ${dimensions} dimensions`,
    );
  }
  if (typeof corners !== "boolean") {
    throw new TypeError(`Cannot ${ACTION}: corners is ${describe(corners)}; pass true or false`);
  }
  if (Array.isArray(width)) checkPerDimension(ACTION, "width", width, dimensions);
  const widths = Array.isArray(width)
    ? checkIntegers(ACTION, "width", width, 0)
    : new Array<number>(dimensions).fill(checkInteger(ACTION, "width", width, 0));
  return { shape, widths, corners };
}

/** Every rank looks at all the shapes, so that all throw alike. */
function checkNeighbours(
  context: Context,
  grid: Lattice,
  own: readonly number[],
  widths: readonly number[],
): void {
  const call = new Call(ALLGATHER, true, FLOAT64, NONE), { length } = own;
  call.length = length;
  call.makeOutput(context.size * length);
  const all = runOwn(context, call, Float64Array.from(own), HALO) as Float64Array;
  const shapeOf = (rank: number) => all.subarray(rank * length, (rank + 1) * length);
  const told = (rank: number) => `rank ${rank} has the shape [${shapeOf(rank).join(", ")}]`;
  for (let rank = 0; rank < context.size; rank++) {
    const shape = shapeOf(rank), coords = coordsOf(rank, grid.dims);
    for (const [axis, width] of widths.entries()) {
      const [before, after] = [-1, 1].map((step) =>
        grid.rankAt(coords.with(axis, coords[axis]! + step))
      );
      const interior = shape[axis]! - 2 * width,
        gives = before !== PROC_NULL || after !== PROC_NULL;
      if (interior < (gives ? width : 0)) {
        throw new RangeError(
          `Cannot ${ACTION}: ${
            told(rank)
          }, which in dimension ${axis} leaves ${interior} cells between ghosts of width ${width}; pass a smaller width, or use fewer ranks`,
        );
      }
      if (after === PROC_NULL || width === 0) continue;
      if (shapeOf(after!).every((extent, other) => other === axis || extent === shape[other])) {
        continue;
      }
      throw new MpiError(
        "MISMATCH",
        `Cannot ${ACTION}: ${told(rank)}, but its neighbour in dimension ${axis}, ${
          told(after!).replace(" has", ", has")
        }; make their other dimensions equal`,
        { rank: rankState.rank },
      );
    }
  }
}
