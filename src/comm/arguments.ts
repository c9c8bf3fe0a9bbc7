// Checks of a caller's arguments. Each keeps its accepting path short, so that V8 inlines it.

import { totalOf } from "../core/counts.ts";
import { type ElementType, elementTypeNamedBy, elementTypeOf } from "../core/element_types.ts";
import { copyElements, lengthOf, type TypedArray } from "../core/element_types.ts";
import { checkInteger, describe } from "../core/errors.ts";
import { BUILTIN_REDUCTIONS, builtinReduction, type Reduction } from "../core/reductions.ts";
import { userReduction } from "../core/reductions.ts";
import { Memory } from "../memory/memory.ts";
import { withoutCommunication } from "../runtime/request.ts";
import { ANY } from "../calls/channel.ts";
import type { UserOp } from "./options.ts";

/** A peer with which communication does nothing, such as the neighbour past a grid's edge. */
export const PROC_NULL: number = -2;

/** The element type of a buffer. */
export function checkData(action: string, name: string, data: unknown): ElementType {
  const type = elementTypeOf(data);
  if (type !== undefined && lengthOf(data as TypedArray) > 0) return type;
  return checkUnusualData(action, name, data, type);
}

/** As `checkData`, for a caller that reads the length anyway, and calls that if it is 0. */
export function checkDataType(action: string, name: string, data: unknown): ElementType {
  return elementTypeOf(data) ?? checkUnusualData(action, name, data);
}

function checkUnusualData(action: string, name: string, data: unknown, type?: ElementType) {
  if (data instanceof Memory) return elementTypeNamedBy(data.type)!;
  if (!type) {
    throw new TypeError(
      `Cannot ${action}: ${name} is ${
        describe(data)
      }; pass a typed array or a Memory, or use comm.objects for other values`,
    );
  }
  try {
    // This throws for a view that has lost its bytes, which otherwise looks merely empty.
    (data as TypedArray).at(0);
  } catch {
    throw new TypeError(
      `Cannot ${action}: ${name} is a ${type.name} whose buffer is detached or has shrunk; pass one that has not been transferred`,
    );
  }
  return type;
}

/** The element type of a target: a buffer, or the constructor of a new one. */
export function checkTarget(action: string, target: unknown): ElementType {
  return (typeof target === "function" && elementTypeNamedBy(target)) ||
    checkData(action, "target", target);
}

export function checkSameType(action: string, name: string, found: ElementType, data: ElementType) {
  if (found === data) return;
  throw new TypeError(
    `Cannot ${action}: ${name} holds ${found.name} elements and data holds ${data.name}; use one type`,
  );
}

/** Catches a rank or buffer passed where MPI's C interface would take it. */
export function checkOptions(action: string, options: unknown): void {
  if (options === undefined || (typeof options === "object" && !ArrayBuffer.isView(options))) {
    return;
  }
  throw new TypeError(
    `Cannot ${action}: options is ${
      describe(options)
    }; pass an object that names them, such as { tag: 1 }, { root: 1 } or { into }`,
  );
}

/** An integer from 0 to `max`, or `fallback` if it is left out. */
export function checkIndex(
  action: string,
  name: string,
  value: number | undefined,
  max: number,
  fallback: number,
): number {
  if (value === undefined) return fallback;
  if (typeof value === "number" && (value | 0) === value && value >= 0 && value <= max) {
    return value | 0;
  }
  return checkInteger(action, name, value, 0, max);
}

export function checkDest(action: string, dest: number, size: number): number {
  if (dest === undefined) checkInteger(action, "dest", dest, 0, size - 1);
  return dest === PROC_NULL ? dest : checkIndex(action, "dest", dest, size - 1, 0);
}

export function checkSource(action: string, source: number | undefined, size: number): number {
  return source === PROC_NULL ? source : checkIndex(action, "source", source, size - 1, ANY);
}

/** One count per rank. If `total` is given, they must add up to it. */
export function checkCounts(
  action: string,
  name: string,
  counts: ArrayLike<number>,
  size: number,
  total?: number,
): number[] {
  if (typeof counts !== "object" || typeof counts?.length !== "number") {
    throw new TypeError(
      `Cannot ${action}: ${name} is ${describe(counts)}; pass one count per rank`,
    );
  }
  if (counts.length !== size) {
    throw new RangeError(
      `Cannot ${action}: ${name} has ${counts.length} entries; pass one for each of the ${size} ranks`,
    );
  }
  const checked = Array.from(counts, (count, i) => checkInteger(action, `${name}[${i}]`, count, 0));
  if (total === undefined || totalOf(checked) === total) return checked;
  throw new RangeError(
    `Cannot ${action}: ${name} add up to ${
      totalOf(checked)
    }, but data has ${total} elements; make them equal`,
  );
}

export function checkBuiltinOp(action: string, op: unknown, type: ElementType): Reduction {
  const reduction = builtinReduction(op);
  if (reduction && (reduction.family !== "bitwise" || type.family !== "float")) return reduction;
  if (reduction) {
    throw new TypeError(
      `Cannot ${action}: the operation "${op}" is bitwise and the data is ${type.name}; pass integers (a bigint, for a scalar)`,
    );
  }
  const names = BUILTIN_REDUCTIONS.map(({ name }) => name).join(", ");
  throw new TypeError(
    `Cannot ${action}: the operation is ${
      describe(op)
    }; pass one of ${names}, or with a buffer, except in exscan, an object with a combine method`,
  );
}

export function isUserOp(op: unknown): op is UserOp<unknown> {
  return typeof op === "object" && typeof (op as UserOp<unknown> | null)?.combine === "function";
}

/** `ofMemory` says that the caller passed a Memory, so that `combine` expects them too. */
export function checkUserOp(
  action: string,
  op: UserOp<unknown>,
  length: number,
  ofMemory: boolean,
): Reduction {
  const width = checkInteger(action, "width", op.width ?? 1, 1, 2 ** 30);
  if (length % width !== 0) {
    throw new RangeError(
      `Cannot ${action}: data has ${length} elements; pass a multiple of the operation's width, ${width}`,
    );
  }
  const combine = (a: unknown, b: unknown) => withoutCommunication(() => op.combine(a, b));
  if (!ofMemory) return userReduction(combine, width);
  return userReduction((accumulator, next) => {
    const { array } = elementTypeOf(next)!;
    using left = Memory.alloc(array, next.length).copyFrom(accumulator);
    using right = Memory.alloc(array, next.length).copyFrom(next);
    combine(left, right);
    copyElements(accumulator, left.array);
  }, width);
}
