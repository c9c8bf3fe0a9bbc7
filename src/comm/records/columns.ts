// A caller's columns: checked on this rank, and then compared with the other ranks'.

import { ALLGATHER, type Operation } from "../../calls/operations.ts";
import { onHost } from "../../core/buffers.ts";
import { checkAttached } from "../../core/attached.ts";
import { fingerprintOfText } from "../../core/counts.ts";
import { type ElementType, elementTypeOf, type TypedArray } from "../../core/element_types.ts";
import { describe, MpiError } from "../../core/errors.ts";
import { holdsOptions } from "../../core/options.ts";
import type { Context } from "../context.ts";
import { dealLists } from "./keyed.ts";
import { swapNumbers } from "./rounds.ts";

export interface Column {
  readonly name: string;
  readonly type: ElementType;
  array: TypedArray;
  /** Elements per row. It is 0 on a rank with no rows, until `agreeOnColumns`. */
  width: number;
}

/** The columns in the order of their names, which is then the same on every rank. */
export function listColumns(
  context: Context,
  action: string,
  label: string,
  given: unknown,
): Column[] {
  if (!holdsOptions(given)) {
    throw new TypeError(
      `Cannot ${action}: ${label} is ${
        describe(given)
      }; pass an object of typed arrays, such as { x, id }`,
    );
  }
  return Object.keys(given).sort().map((name) => {
    const array = Reflect.get(given, name), type = elementTypeOf(array);
    if (!type) {
      throw new TypeError(
        `Cannot ${action}: ${label}.${name} is ${describe(array)}; pass a typed array`,
      );
    }
    checkAttached(action, `${label}.${name}`, array);
    if (onHost(context.locate(action, array, type))) return { name, type, array, width: 0 };
    throw new MpiError(
      "MEMORY_KIND",
      `Cannot ${action}: ${label}.${name} is CUDA memory; pass a copy in host memory`,
      { rank: context.channel.worldRank(context.rank) },
    );
  });
}

/** Sets the widths. `counter` names the array that has one element for each of the `rows`. */
export function measureColumns(action: string, columns: Column[], rows: number, counter: string) {
  for (const column of columns) {
    const { name, array: { length } } = column;
    column.width = rows === 0 ? 0 : length / rows;
    if (rows === 0 ? length === 0 : length > 0 && length % rows === 0) continue;
    throw new RangeError(
      `Cannot ${action}: columns.${name} has ${length} elements and ${counter} has ${rows}; give every column one element for each row, or the same few for each`,
    );
  }
}

/**
 * Collective. Returns every rank's number of rows, and teaches the widths to a rank that has none.
 * If the ranks' columns differ, all of them throw. `suffix` is what else they must agree on.
 */
export function agreeOnColumns(
  context: Context,
  name: Operation,
  columns: Column[],
  rows: number,
  suffix = "",
): number[] {
  const widths = columns.map(({ width }) => width);
  const kinds = columns.map(({ name, type }) => `${name}: ${type.name}`);
  const own = Float64Array.of(
    rows,
    fingerprintOfText(kinds + suffix),
    fingerprintOfText(`${widths}`),
  );
  const all = swapNumbers(context, name, ALLGATHER, own);
  const rowCounts = Array.from({ length: context.size }, (_, rank) => all[3 * rank]!);
  if (all.every((value, i) => i % 3 === 0 || value === all[i % 3])) return rowCounts;

  const shapes = dealLists(context, name, rowCounts.map(() => [{ kinds, widths, suffix }])).flat();
  const model = Math.max(0, rowCounts.findIndex((count) => count > 0));
  const tell = (rank: number, withWidths = rowCounts[rank]! > 0) => {
    const { kinds, widths, suffix } = shapes[rank]!;
    const wide = (i: number) => withWidths && widths[i]! > 1 ? ` of width ${widths[i]}` : "";
    return `{ ${kinds.map((kind, i) => kind + wide(i)).join(", ")} }${suffix}`;
  };
  const other = rowCounts.findIndex((count, rank) => tell(rank) !== tell(model, count > 0));
  if (other >= 0) {
    const told = [Math.min(model, other), Math.max(model, other)]
      .map((rank) => `rank ${context.channel.worldRank(rank)} passed ${tell(rank)}`);
    throw new MpiError(
      "MISMATCH",
      `Ranks disagree on the columns in ${name.name}: ${told.join(", but ")}`,
      { rank: context.channel.worldRank(context.rank) },
    );
  }
  columns.forEach((column, i) => column.width = shapes[model]!.widths[i]!);
  return rowCounts;
}

/** The caller's own record, with other arrays in it. */
export function recordLike<C>(model: object, columns: Column[], arrays: TypedArray[]): C {
  const byName = new Map(columns.map(({ name }, i) => [name, arrays[i]]));
  return Object.fromEntries(Object.keys(model).map((name) => [name, byName.get(name)])) as C;
}
