// Checks of the shapes that callers describe layouts with.

import type { ElementType } from "./element_types.ts";
import { checkInteger, describe } from "./errors.ts";
import type { Subarray } from "./layout.ts";
import { checkOptions } from "./options.ts";

const SUBARRAY_KEYS = ["shape", "start", "count"] as const;

/** A copy of an array of integers, each from `min` to `max`. */
export function checkIntegers(
  action: string,
  name: string,
  list: unknown,
  min: number,
  max?: number,
): number[] {
  if (!Array.isArray(list)) {
    throw new TypeError(
      `Cannot ${action}: ${name} is ${describe(list)}; pass an array of integers`,
    );
  }
  return Array.from(list, (value, i) => checkInteger(action, `${name}[${i}]`, value, min, max) + 0);
}

export function checkSubarray(action: string, subarray: Subarray, type: ElementType): Subarray {
  checkOptions(action, subarray, SUBARRAY_KEYS, "subarray");
  for (const name of SUBARRAY_KEYS) {
    const { length } = checkIntegers(action, `subarray.${name}`, subarray?.[name], 0);
    if (length !== subarray.shape.length) {
      throw new RangeError(
        `Cannot ${action}: subarray.${name} has ${length} entries and subarray.shape ` +
          `${subarray.shape.length}; pass one for each dimension`,
      );
    }
  }
  const { shape, start, count } = subarray;
  const axis = shape.findIndex((extent, axis) => start[axis]! + count[axis]! > extent);
  if (axis >= 0) {
    throw new RangeError(
      `Cannot ${action}: in dimension ${axis}, start ${start[axis]} and count ${count[axis]} ` +
        `reach past the shape's ${shape[axis]}; pass a block that lies inside [${
          shape.join(", ")
        }]`,
    );
  }
  if (shape.reduce((bytes, extent) => bytes * extent, type.bytes) > Number.MAX_SAFE_INTEGER) {
    throw new RangeError(
      `Cannot ${action}: the shape [${
        shape.join(", ")
      }] has 2^53 bytes or more; pass a smaller one`,
    );
  }
  return subarray;
}
