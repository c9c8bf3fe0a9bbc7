import { elementTypeOf, lengthOf, type TypedArray } from "./element_types.ts";

/** Throws for a view that has lost its bytes, which otherwise looks merely empty. */
export function checkAttached(action: string, name: string, array: TypedArray): void {
  // The first element may lie in device memory, which must not be read.
  if (lengthOf(array) > 0) return;
  try {
    array.at(0);
  } catch {
    throw new TypeError(
      `Cannot ${action}: ${name} is a ${elementTypeOf(array)!.name} whose buffer is detached or ` +
        "has shrunk; pass one that has not been transferred, and whose Memory has not been freed",
    );
  }
}
