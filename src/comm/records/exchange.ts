// `comm.exchange`: each row goes to its owner.

import { EXCHANGE } from "../../calls/operations.ts";
import { Scratch } from "../../calls/scratch.ts";
import { overlapOffset } from "../../core/buffers.ts";
import { copyOf, elementTypeOf, INT32, type TypedArray } from "../../core/element_types.ts";
import { checkInteger, describe } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import type { Context } from "../context.ts";
import type { IntoOptions, Pieces } from "../options.ts";
import type { Columns } from "./types.ts";
import { agreeOnColumns, type Column, listColumns, measureColumns, recordLike } from "./columns.ts";
import { Router, rowsPerPiece } from "./router.ts";

/** If at most one row in so many leaves, copying the runs between them beats picking out each row. */
const FEW = 24;

/** Lists the rows that leave and returns how many they are, or -1 if `leavers` is too short. */
function findLeavers(owners: ArrayLike<number>, rank: number, leavers: Int32Array): number {
  let count = 0;
  for (let row = 0, rows = owners.length; row < rows; row++) {
    if (owners[row] === rank) continue;
    if (count === leavers.length) return -1;
    leavers[count++] = row;
  }
  return count;
}

/** Checks the owners of the listed rows, or else of all, and counts each rank's. */
function countOwners(owners: ArrayLike<number>, size: number, rows?: Int32Array): Float64Array {
  const counts = new Float64Array(size);
  for (let i = 0, end = (rows ?? owners).length; i < end; i++) {
    const row = rows ? rows[i]! : i, owner = owners[row];
    if (typeof owner === "number" && owner >>> 0 === owner && owner < size) counts[owner]!++;
    else checkInteger("exchange", `owners[${row}]`, owner, 0, size - 1);
  }
  return counts;
}

const offsetIn = (inner: Pick<Column, "array" | "type">, outer: Column) =>
  overlapOffset(inner.array, outer.array, inner.type, outer.type);

function checkInto(context: Context, columns: Column[], given: unknown): Column[] {
  const into = listColumns(context, "exchange", "into", given);
  const tell = (list: Column[]) => list.map(({ name, type }) => `${name}: ${type.name}`).join(", ");
  if (tell(into) !== tell(columns)) {
    throw new TypeError(
      `Cannot exchange: into is { ${tell(into)} } and columns is { ${
        tell(columns)
      } }; give them the same names and types`,
    );
  }
  into.forEach((column, i) => {
    const other = into.find((other, j) => j > i && offsetIn(other, column) !== undefined);
    if (!other) return;
    throw new RangeError(
      `Cannot exchange: into.${column.name} and into.${other.name} overlap; give each its own memory`,
    );
  });
  return into;
}

export function exchange<C extends Columns>(
  context: Context,
  given: C,
  owners: ArrayLike<number>,
  options: IntoOptions<C> | undefined,
): Pieces<C> {
  const { rank, size } = context;
  context.enter("exchange");
  context.channel.refuseStrangers?.("exchange");
  checkOptions("exchange", options, ["into"]);
  const columns = listColumns(context, "exchange", "columns", given);
  if (typeof owners !== "object" || !Number.isInteger(owners?.length)) {
    throw new TypeError(`Cannot exchange: owners is ${describe(owners)}; pass a rank for each row`);
  }
  const rows = owners.length;
  measureColumns("exchange", columns, rows, "owners");
  const into = options?.into === undefined ? undefined : checkInto(context, columns, options.into);

  using scratch = new Scratch();
  const most = Math.min(Math.ceil(rows / FEW), rowsPerPiece(size, columns));
  const room = scratch.array(INT32, most) as Int32Array;
  const leaving = rows < 2 ** 31 ? findLeavers(owners, rank, room) : -1;
  const leavers = leaving < 0 ? undefined : room.subarray(0, leaving);
  const sizes = countOwners(owners, size, leavers);
  if (leavers) sizes[rank] = rows - leaving;

  agreeOnColumns(context, EXCHANGE, columns, rows);
  const router = new Router(context, EXCHANGE, columns, sizes), total = router.starts[1]!;
  // The other ranks are already in the call, so it runs to its end before this one is told.
  const short = into?.findIndex(({ array }, i) => array.length < total * columns[i]!.width) ?? -1;
  const targets = short < 0 ? into : undefined;
  const result: TypedArray[] = targets?.map(({ array }, i) => {
    const length = total * columns[i]!.width;
    return length === array.length ? array : array.subarray(0, length);
  }) ?? router.newResult();

  const inPlace = columns.map((column, i) => {
    const met = targets?.filter((target) => offsetIn(column, target) !== undefined) ?? [];
    if (met.length === 0) return false;
    if (leavers && met.length === 1 && offsetIn(column, targets![i]!) === 0) return true;
    column.array = copyOf(column.array, column.type);
    return false;
  });
  if (leavers) router.moveFew(owners, leavers, result, inPlace);
  else {
    const type = elementTypeOf(owners), array = owners as Int32Array;
    const isSpoilt = type && targets?.some((to) => offsetIn({ array, type }, to) !== undefined);
    router.moveAll(isSpoilt ? copyOf(array, type) as Int32Array : owners, result);
  }
  if (short < 0) return { data: recordLike(given, columns, result), counts: router.counts };
  const { name, array } = into![short]!;
  throw new RangeError(
    `Cannot exchange: into.${name} has ${array.length} elements and the ${total} rows that came need ${
      result[short]!.length
    }; pass a longer array, or leave into out`,
  );
}
