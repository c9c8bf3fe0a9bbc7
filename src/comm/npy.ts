// One array across the ranks, saved to and loaded from NumPy's format.

import { LOAD_NPY, type Operation, SAVE_NPY } from "../calls/operations.ts";
import { evenCounts, totalOf } from "../core/counts.ts";
import type { ElementType, TypedArray } from "../core/element_types.ts";
import { checkInteger, describe } from "../core/errors.ts";
import type { Subarray } from "../core/layout.ts";
import { checkSubarray } from "../core/layout_checks.ts";
import { checkOptions } from "../core/options.ts";
import { formatHeader, fromFileOrder, productOf, readHeader } from "../io/npy_format.ts";
import { checkOpen } from "../io/open.ts";
import { abandonReplacement, beginReplacement, finishReplacement } from "../io/replacement.ts";
import { agree, checkSame, systemCall } from "../io/team.ts";
import { type Part, selectionIn } from "../memory/region.ts";
import { Communicator, contextOf, createCommunicator } from "./communicator.ts";
import { derive } from "./derive.ts";

/** How the ranks' data make up the array that `saveNpy` writes. */
export type SaveNpyOptions = {
  /** The shape of one row. The ranks' rows are stacked in rank order. Default: one element. */
  rowShape?: readonly number[];
} | {
  /** This rank's block. Together the blocks hold each element once. */
  block: Subarray;
};

/** Which part of the array `loadNpy` gives this rank. */
export interface LoadNpyOptions {
  /** Picks a block for the file's shape. Blocks may overlap. Default: a share of the rows. */
  block?(shape: readonly number[]): Subarray;
}

const list = (extents: readonly number[]) => `[${extents.join(", ")}]`;

/** Runs a call on a communicator of its own, so that reports and traces give it its name. */
function withTeam<T>(comm: Communicator, call: Operation, work: (team: Communicator) => T): T {
  if (!(comm instanceof Communicator)) {
    throw new TypeError(
      `Cannot ${call.name}: comm is ${describe(comm)}; pass a communicator first`,
    );
  }
  return comm.span(call.name, () => {
    using team = createCommunicator(derive(contextOf(comm), { name: call, color: 0 })!);
    return work(team);
  });
}

function checkBlock(action: string, block: Subarray, type: ElementType): Subarray {
  if (typeof block !== "object" || block === null) {
    throw new TypeError(
      `Cannot ${action}: the block is ${describe(block)}; pass { shape, start, count }`,
    );
  }
  checkSubarray(action, block, type);
  return { shape: [...block.shape], start: [...block.start], count: [...block.count] };
}

/** This rank's rows, as a block that does not yet know of the others. */
function checkRows(action: string, rowShape: readonly number[], length: number): Subarray {
  if (!Array.isArray(rowShape)) {
    throw new TypeError(
      `Cannot ${action}: rowShape is ${describe(rowShape)}; pass an array of integers, such as [3]`,
    );
  }
  for (const [axis, extent] of rowShape.entries()) {
    checkInteger(action, `rowShape[${axis}]`, extent, 1);
  }
  const count = [length / productOf(rowShape), ...rowShape];
  if (Number.isInteger(count[0])) return { shape: count, start: count.map(() => 0), count };
  throw new RangeError(
    `Cannot ${action}: the data has ${length} elements, and a row of ${list(rowShape)} has ` +
      `${productOf(rowShape)}; pass whole rows`,
  );
}

function checkOffer(action: string, type: ElementType, length: number, options?: SaveNpyOptions) {
  checkOptions(action, options, ["rowShape", "block"]);
  const { rowShape, block }: { rowShape?: readonly number[]; block?: Subarray } = options ?? {};
  if (block === undefined) {
    const rows = checkRows(action, rowShape ?? [], length);
    return { stacked: true, block: rows, form: `${type.name} in rows of ${list(rowShape ?? [])}` };
  }
  if (rowShape !== undefined) {
    throw new TypeError(`Cannot ${action}: both rowShape and block are given; pass one of them`);
  }
  const own = checkBlock(action, block, type);
  if (productOf(own.count) !== length) {
    throw new RangeError(
      `Cannot ${action}: the data has ${length} elements, and a block of ${list(own.count)} has ` +
        `${productOf(own.count)}; pass the block's elements and no others`,
    );
  }
  return { stacked: false, block: own, form: `${type.name} in a block of ${list(own.shape)}` };
}

/** Given `blocks` that each start at row 0, where one of them lies once they are stacked. */
function stack(blocks: readonly Subarray[], rank: number): Subarray {
  const rows = blocks.map(({ count }) => count[0]!), { count, start } = blocks[rank]!;
  return { shape: count.with(0, totalOf(rows)), start: start.with(0, totalOf(rows, rank)), count };
}

/** A gap would be saved as zeros, and an overlap as either rank's data. */
function checkTiling(action: string, blocks: readonly Subarray[], rank: number): void {
  const { shape, start, count } = blocks[rank]!;
  const overlaps = (other: Subarray) =>
    start.every((from, axis) =>
      Math.max(from, other.start[axis]!) <
        Math.min(from + count[axis]!, other.start[axis]! + other.count[axis]!)
    );
  const other = blocks.findIndex((block, index) => index !== rank && overlaps(block));
  const held = totalOf(blocks.map((block) => productOf(block.count)));
  if (other < 0 && held >= productOf(shape)) return;
  const fault = other < 0
    ? `the blocks hold ${held} of the ${productOf(shape)} elements of ${list(shape)}`
    : `rank ${rank}'s block of ${list(count)} at ${list(start)} overlaps rank ${other}'s of ` +
      `${list(blocks[other]!.count)} at ${list(blocks[other]!.start)}`;
  throw new RangeError(`Cannot ${action}: ${fault}; pass blocks that hold each element once`);
}

/**
 * Collective. Writes one array that NumPy loads. By default the ranks' rows are stacked in rank
 * order; with `block`, each rank holds that block. It writes beside the path and then renames, so a
 * failure leaves the old file.
 *
 * @example Each rank's points, as one array of shape (n, 3)
 * ```ts
 * saveNpy(comm, "points.npy", new Float64Array(3 * 1000), { rowShape: [3] });
 * ```
 */
export function saveNpy(
  comm: Communicator,
  path: string | URL,
  data: Part,
  options?: SaveNpyOptions,
): void {
  withTeam(comm, SAVE_NPY, (team) => {
    const together = <T>(step: () => T) => agree(team, "saveNpy", step);
    let name!: string, action!: string, type!: ElementType;
    const offers = together(() => {
      name = checkOpen(path, {}).path;
      action = `save "${name}"`;
      type = selectionIn(action, "the data", data).type;
      return { name, ...checkOffer(action, type, data.length, options) };
    });
    checkSame(
      team,
      "save an array",
      "passed",
      offers.map(({ name, form }) => `"${name}" and ${form}`),
    );
    const blocks = offers.map(({ block }) => block), { stacked } = offers[0]!;
    if (!stacked) together(() => checkTiling(action, blocks, team.rank));
    const block = stacked ? stack(blocks, team.rank) : blocks[team.rank]!;
    const header = formatHeader(type, block.shape), isRoot = team.rank === 0;

    const replacement = together(() => isRoot ? beginReplacement(action, name) : undefined)[0]!;
    try {
      using file = team.openFile(replacement.partial, { write: true });
      together(() => void (isRoot && file.writeAt(0, header)));
      file.setView({ type: type.array, offset: header.length, subarray: block });
      file.writeAtAll(0, data);
      file.sync();
      file.close();
      together(() => void (isRoot && finishReplacement(action, replacement)));
    } catch (error) {
      // Each rank tries, since under mpiexec the first to fail has the others killed.
      abandonReplacement(replacement);
      throw error;
    }
  });
}

function shareOfRows(shape: readonly number[], { rank, size }: Communicator): Subarray {
  if (shape.length === 0) return { shape: [], start: [], count: [] };
  const rows = evenCounts(shape[0]!, size), start = shape.map(() => 0);
  return { shape, start: start.with(0, totalOf(rows, rank)), count: shape.with(0, rows[rank]!) };
}

/**
 * Collective. Reads an array that NumPy or `saveNpy` wrote. Each rank gets its share of the rows, or
 * the block that `block` picks, in row-major order and with the file's element type.
 *
 * @example
 * ```ts
 * saveNpy(comm, "points.npy", new Float64Array(3 * 1000), { rowShape: [3] });
 * const { data, block } = loadNpy(comm, "points.npy");
 * console.log(`${block.count[0]} of ${block.shape[0]} rows, in ${data.length} elements`);
 * ```
 */
export function loadNpy(
  comm: Communicator,
  path: string | URL,
  options?: LoadNpyOptions,
): { data: TypedArray; block: Subarray } {
  return withTeam(comm, LOAD_NPY, (team) => {
    using file = team.openFile(path);
    const action = `load "${checkOpen(path, {}).path}"`;
    let header!: ReturnType<typeof readHeader>, block!: Subarray, data!: TypedArray;
    agree(team, "loadNpy", () => {
      checkOptions(action, options, ["block"]);
      if (options?.block !== undefined && typeof options.block !== "function") {
        const found = describe(options.block);
        throw new TypeError(`Cannot ${action}: block is ${found}; pass a function of the shape`);
      }
      header = systemCall(action, () => readHeader(file));
      const { shape, type } = header;
      const picked = options?.block ? options.block([...shape]) : shareOfRows(shape, team);
      block = checkBlock(action, picked, type);
      if (list(block.shape) !== list(shape)) {
        throw new RangeError(
          `Cannot ${action}: the file's shape is ${list(shape)}, and the block's is ` +
            `${list(block.shape)}; return a block of the shape that block is given`,
        );
      }
      data = new type.array(productOf(block.count));
    });
    const stored = (extents: readonly number[]) =>
      header.fortranOrder ? extents.toReversed() : extents;
    const { shape, start, count } = block;
    const subarray = { shape: stored(shape), start: stored(start), count: stored(count) };
    file.setView({ type: header.type.array, offset: header.offset, subarray });
    const moved = file.readAtAll(0, data);
    agree(team, "loadNpy", () =>
      systemCall(action, () => {
        if (moved < data.length) throw new Error("it was cut while being read; load it again");
        data = fromFileOrder(data, header, count);
      }));
    return { data, block };
  });
}
