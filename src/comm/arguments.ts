// Checks of a caller's arguments. Each keeps its accepting path short, so that V8 inlines it.

import { type ElementType, elementTypeNamedBy, elementTypeOf } from "../core/element_types.ts";
import { copyElements } from "../core/element_types.ts";
import { checkInteger, describe } from "../core/errors.ts";
import { checkOptions, holdsOptions, unknownOption } from "../core/options.ts";
import { BUILTIN_REDUCTIONS, builtinReduction, type Reduction } from "../core/reductions.ts";
import { userReduction } from "../core/reductions.ts";
import { checkData } from "../memory/data.ts";
import { type Data, Memory } from "../memory/memory.ts";
import { withoutCommunication } from "../runtime/pending.ts";
import type { UserOp } from "./options.ts";

/** A peer with which communication does nothing, such as the neighbour past a grid's edge. */
export const PROC_NULL: number = -2;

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

/** What a call returns may serve as the options of the next: a Message, an Envelope or a shift. */
const RESULT_FIELDS = [["source", "dest"], ["data", "source", "tag"], [
  "source",
  "tag",
  "byteLength",
]];

function isPartOfResult(options: object, key: string): boolean {
  const field = key === "count" ? "data" : key;
  return RESULT_FIELDS.some((fields) =>
    fields.includes(field) && fields.every((f) => f in options)
  );
}

/** Throws unless `options` is an object whose keys are all among `known`. */
export function checkKeys(action: string, options: object, known: readonly string[]): void {
  if (!holdsOptions(options)) checkOptions(action, options, known);
  for (const key in options) {
    if (known.includes(key) || (known.includes("tag") && isPartOfResult(options, key))) continue;
    throw unknownOption(action, key, known);
  }
}

/** One count per rank, or for `each` of something else. If `total` is given, they must add up to it. */
export function checkCounts(
  action: string,
  name: string,
  counts: ArrayLike<number>,
  size: number,
  total?: number,
  each = "ranks",
): number[] {
  if (typeof counts !== "object" || counts?.length !== size) {
    refuseList(action, name, counts, size, each);
  }
  const checked = new Array<number>(size);
  let sum = 0;
  for (let rank = 0; rank < size; rank++) {
    const count = counts[rank]!;
    sum += checked[rank] = typeof count === "number" && (count | 0) === count && count >= 0
      ? count | 0
      : checkInteger(action, `${name}[${rank}]`, count, 0);
  }
  if (total === undefined || sum === total) return checked;
  throw new RangeError(
    `Cannot ${action}: ${name} add up to ${sum}, but data has ${total} elements; make them equal`,
  );
}

function refuseList(
  action: string,
  name: string,
  counts: ArrayLike<number>,
  size: number,
  each: string,
): never {
  if (typeof counts !== "object" || typeof counts?.length !== "number") {
    throw new TypeError(
      `Cannot ${action}: ${name} is ${describe(counts)}; pass one count per rank`,
    );
  }
  throw new RangeError(
    `Cannot ${action}: ${name} has ${counts.length} entries; pass one for each of the ${size} ${each}`,
  );
}

/** The error for what is no operation that a call on `type` can use. */
export function refuseOp(action: string, op: unknown, type: ElementType): never {
  if (builtinReduction(op)) {
    throw new TypeError(
      `Cannot ${action}: the operation "${op}" is bitwise and the data is ${type.name}; pass integers (a bigint, for a scalar)`,
    );
  }
  if (op === "minloc" || op === "maxloc") {
    throw new TypeError(
      `Cannot ${action}: the operation "${op}" is for allreduce on a number; for buffers, pass an object with a combine method`,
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
  const combine = (accumulator: Data, next: Data) => {
    const returned: unknown = withoutCommunication(() => op.combine(accumulator, next));
    if (returned !== accumulator) takeReturned(action, accumulator, returned);
  };
  if (!ofMemory) return userReduction(combine, width);
  return userReduction((accumulator, next) => {
    const { array } = elementTypeOf(next)!;
    using left = Memory.alloc(array, next.length).copyFrom(accumulator);
    using right = Memory.alloc(array, next.length).copyFrom(next);
    combine(left, right);
    copyElements(accumulator, left.array);
  }, width);
}

/** A `combine` that returns a buffer or a promise has not left its result in the accumulator. */
function takeReturned(action: string, accumulator: Data, returned: unknown): void {
  const isBuffer = returned instanceof Memory || elementTypeOf(returned) !== undefined;
  if (!isBuffer && !Array.isArray(returned) && !(returned instanceof Promise)) return;
  const type = checkData(action, "data", accumulator), result = returned as Data;
  if (
    !isBuffer || checkData(action, "data", result) !== type || result.length !== accumulator.length
  ) {
    const found = describe(result) + (isBuffer ? ` of ${result.length} elements` : "");
    throw new TypeError(
      `Cannot ${action}: combine returned ${found}; change its first argument, or return a ${type.name} of ${accumulator.length}`,
    );
  }
  if (accumulator instanceof Memory) accumulator.copyFrom(result);
  else copyElements(accumulator, result instanceof Memory ? result.toArray() : result);
}
