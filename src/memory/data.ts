import { checkAttached } from "../core/attached.ts";
import {
  type ElementType,
  elementTypeNamedBy,
  elementTypeOf,
  type TypedArray,
} from "../core/element_types.ts";
import { describe } from "../core/errors.ts";
import { Scattered } from "../runtime/scattered.ts";
import { Memory } from "./memory.ts";

/** The element type of a caller's buffer, or of what stands for a Region. `action` completes "Cannot ...". */
export function checkData(action: string, name: string, data: unknown): ElementType {
  const type = elementTypeOf(data);
  if (type === undefined && data instanceof Memory) return elementTypeNamedBy(data.type)!;
  if (type === undefined && data instanceof Scattered) return data.type;
  if (!type) {
    throw new TypeError(
      `Cannot ${action}: ${name} is ${
        describe(data)
      }; pass a typed array or a Memory, or send other values with comm.objects`,
    );
  }
  checkAttached(action, name, data as TypedArray);
  return type;
}
