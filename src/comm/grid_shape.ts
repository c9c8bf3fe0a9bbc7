// The arithmetic of row-major Cartesian grids. Nothing here communicates.

import { checkInteger, describe } from "../core/errors.ts";

/** Far more than can be longer than 1: there are fewer than 2^31 ranks. */
const MAX_DIMENSIONS = 64;

export const productOf = (dims: readonly number[]): number => dims.reduce((a, b) => a * b, 1);

/** Every way to write `size` as `parts` factors of at most `largest`, in falling order. */
function* factorizations(size: number, parts: number, largest: number): Generator<number[]> {
  if (size === 1) return yield new Array<number>(parts).fill(1);
  for (let first = 2; parts > 0 && first <= Math.min(size, largest); first++) {
    if (size % first !== 0) continue;
    for (const rest of factorizations(size / first, parts - 1, first)) yield [first, ...rest];
  }
}

function squarest(size: number, parts: number): number[] {
  const spread = (factors: number[]) => factors[0]! - factors.at(-1)!;
  return [...factorizations(size, parts, size)].reduce((a, b) => spread(b) < spread(a) ? b : a);
}

/** Checks `dims` against the number of ranks, and chooses a length for each zero. */
export function completeDims(dims: readonly number[], size: number): number[] {
  const action = "make a grid";
  if (!Array.isArray(dims)) {
    throw new TypeError(
      `Cannot ${action}: dims is ${describe(dims)}; pass an array such as [0, 0]`,
    );
  }
  if (dims.length > MAX_DIMENSIONS) {
    throw new RangeError(
      `Cannot ${action}: dims has ${dims.length} entries; pass at most ${MAX_DIMENSIONS}`,
    );
  }
  const given = Array.from(dims, (length, i) => checkInteger(action, `dims[${i}]`, length, 0));
  const fixed = given.filter((length) => length > 0), open = given.length - fixed.length;
  const rest = size / productOf(fixed);
  if (open === 0 ? rest !== 1 : !Number.isInteger(rest)) {
    throw new RangeError(
      `Cannot ${action}: dims [${
        given.join(", ")
      }] cannot hold exactly ${size} ranks; pass lengths with that product, or 0 to have one chosen`,
    );
  }
  const chosen = squarest(rest, open);
  return given.map((length) => length || chosen.shift()!);
}

export function coordsOf(rank: number, dims: readonly number[]): number[] {
  return dims.map((length, i) => Math.floor(rank / productOf(dims.slice(i + 1))) % length);
}

export function rankOf(coords: readonly number[], dims: readonly number[]): number {
  return coords.reduce((rank, coord, i) => rank * dims[i]! + coord, 0);
}

/** Checks that `list` is an array with one entry per dimension. */
export function checkPerDimension(action: string, name: string, list: unknown, dimensions: number) {
  const advice = `pass an array of ${dimensions}, one for each dimension`;
  if (!Array.isArray(list)) {
    throw new TypeError(`Cannot ${action}: ${name} is ${describe(list)}; ${advice}`);
  }
  if (list.length !== dimensions) {
    throw new RangeError(`Cannot ${action}: ${name} has ${list.length} entries; ${advice}`);
  }
}
