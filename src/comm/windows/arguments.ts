// What a window refuses, and why.

import type { Element } from "../../calls/window_memory.ts";
import type { ElementType } from "../../core/element_types.ts";
import { checkInteger, describe } from "../../core/errors.ts";
import { BUILTIN_REDUCTIONS, builtinReduction } from "../../core/reductions.ts";

const { isInteger } = Number;

export function refuseRange(
  action: string,
  count: number,
  rank: number,
  offset: number,
  length: number,
): never {
  checkInteger(action, "offset", offset, 0);
  throw new RangeError(
    `Cannot ${action}: ${count} elements at offset ${offset} reach past the ${length} of rank ${rank}'s part; offsets count elements, from the start of each part`,
  );
}

export function refuseType(
  action: string,
  name: string,
  found: ElementType,
  type: ElementType,
): never {
  throw new TypeError(
    `Cannot ${action}: ${name} holds ${found.name} elements and the window holds ${type.name}; use one type`,
  );
}

export function refuseUpdate(action: string, op: unknown, type: ElementType): never {
  const names = BUILTIN_REDUCTIONS.map(({ name }) => name).join(", ");
  throw new TypeError(
    builtinReduction(op)
      ? `Cannot ${action}: the operation "${op}" is bitwise and the window holds ${type.name}; use a window of integers`
      : `Cannot ${action}: the operation is ${
        describe(op)
      }; pass one of ${names} or replace, or hold a lock around get and put`,
  );
}

/** Returns a scalar if it is of the window's kind. An integer out of range wraps, as in an array. */
export function checkElement(
  action: string,
  name: string,
  value: unknown,
  type: ElementType,
): Element {
  const isFloat = type.family === "float", isWide = !isFloat && type.bytes === 8;
  const fits = isWide
    ? typeof value === "bigint"
    : typeof value === "number" && (isFloat || isInteger(value));
  return fits ? value as Element : refuseElement(action, name, value, type, isWide);
}

function refuseElement(
  action: string,
  name: string,
  value: unknown,
  type: ElementType,
  isWide: boolean,
): never {
  const wanted = isWide ? "a bigint" : type.family === "float" ? "a number" : "an integer";
  const message = `Cannot ${action}: ${name} is ${
    describe(value)
  } and the window holds ${type.name}; pass ${wanted}`;
  throw typeof value === "number" && !isWide ? new RangeError(message) : new TypeError(message);
}
