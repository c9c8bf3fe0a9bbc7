import {
  type ArrayType,
  type ElementType,
  elementTypeNamedBy,
  UINT8,
} from "../core/element_types.ts";
import { checkInteger, describe } from "../core/errors.ts";
import { checkOptions } from "../core/options.ts";
import { checkSubarray } from "../core/layout_checks.ts";
import {
  type Access,
  contiguousLayout,
  type Layout,
  offsetOf,
  subarrayLayout,
} from "../core/layout.ts";

/** The part of a file that this rank sees, as one run of `type` elements from byte `offset` on. */
export interface FileView {
  /** What positions count. Buffers have this type too, unless one of the two is `Uint8Array`. */
  type: ArrayType;
  /** Bytes to skip, such as a header's. Default: 0. */
  offset?: number;
  /** A block of a row-major array. Past the array's end the pattern repeats. */
  subarray?: { shape: readonly number[]; start: readonly number[]; count: readonly number[] };
}

/** A view that has been checked. */
export interface View {
  readonly type: ElementType;
  readonly layout: Layout;
}

export function wholeFile(): View {
  return { type: UINT8, layout: contiguousLayout(0) };
}

export function checkView(action: string, view: FileView): View {
  checkOptions(action, view, ["type", "offset", "subarray"], "the view");
  const type = elementTypeNamedBy(view?.type);
  if (!type) {
    throw new TypeError(
      `Cannot ${action}: the view's type is ${describe(view?.type)}; ` +
        "pass a view such as { type: Float64Array }",
    );
  }
  const offset = checkInteger(action, "offset", view.offset ?? 0, 0);
  const layout = view.subarray === undefined
    ? contiguousLayout(offset)
    : subarrayLayout(offset, type.bytes, checkSubarray(action, view.subarray, type));
  return { type, layout };
}

/** The bytes of a view that `length` elements of `type` cover, from its element `position` on. */
export function checkAccess(
  action: string,
  view: View,
  position: number,
  buffer: { type: ElementType; length: number },
  writing: boolean,
): Access {
  const { layout } = view;
  const begin = checkInteger(action, "the position", position, 0) * view.type.bytes;
  if (buffer.type !== view.type && buffer.type !== UINT8 && view.type !== UINT8) {
    throw new TypeError(
      `Cannot ${action}: the buffer holds ${buffer.type.name} elements and the view ` +
        `${view.type.name}; use one type for both, or Uint8Array for raw bytes`,
    );
  }
  if (buffer.length === 0 || (layout.runBytes === 0 && !writing)) {
    return { layout, begin: 0, end: 0 };
  }
  if (layout.runBytes === 0) {
    throw new RangeError(
      `Cannot ${action}: the buffer has ${buffer.length} elements, but the view's block is empty; ` +
        "pass an empty buffer",
    );
  }
  const end = begin + buffer.length * buffer.type.bytes;
  if (offsetOf(layout, end - 1) < Number.MAX_SAFE_INTEGER) return { layout, begin, end };
  throw new RangeError(
    `Cannot ${action}: the position ${position} leads past byte 2^53; pass a smaller one`,
  );
}
