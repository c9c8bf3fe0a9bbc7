// Folding, in rank order, with the WebAssembly SIMD kernels. They work on the shared heap.

import type { ElementType, TypedArray } from "../core/element_types.ts";
import { copyElements, ELEMENT_TYPES, lengthOf } from "../core/element_types.ts";
import { builtinReduction, fillIdentity, type Reduction } from "../core/reductions.ts";
import { allocBlock, FOR_PROTOCOL } from "./blocks.ts";
import { instantiate } from "./heap.ts";
import { copyIn, copyOut } from "./heap_copy.ts";
import { SCRATCH_HALF } from "./layout.ts";
import { onReset } from "./rank_state.ts";
import { KERNELS } from "./wasm/binaries.generated.ts";

/** `to = left op right`, at heap offsets. It may touch up to 15 bytes past the end of each. */
export type Kernel = (to: number, left: number, right: number, bytes: number) => void;

let exported: Record<string, unknown> | undefined;
const kernels = new Array<Kernel | undefined>(16 * ELEMENT_TYPES.length).fill(undefined);

function load<K>(prefix: string, { name }: Reduction, type: ElementType): K {
  exported ??= instantiate<Record<string, unknown>>(KERNELS);
  return exported[`${prefix}${name} ${type.name}`] as K;
}

export function kernelFor(reduction: Reduction, type: ElementType): Kernel {
  return kernels[type.code << 4 | reduction.code] ??= load<Kernel>("", reduction, type);
}

/** Folds the scratch's second half into its first, from offset `to` on. Faster than a Kernel. */
export type ScratchKernel = (to: number, bytes: number) => void;
const scratchKernels = new Array<ScratchKernel | undefined>(kernels.length).fill(undefined);

export function scratchKernelFor(reduction: Reduction, type: ElementType): ScratchKernel {
  return scratchKernels[type.code << 4 | reduction.code] ??= load<ScratchKernel>(
    "into ",
    reduction,
    type,
  );
}

const LOR = builtinReduction("lor")!;

/** Folds `count` operands, `stride` bytes apart, and returns where the result is: `to` or `first`. */
export function foldStrided(
  reduction: Reduction,
  type: ElementType,
  to: number,
  first: number,
  stride: number,
  count: number,
  bytes: number,
): number {
  if (count === 1) {
    // A logical result is 0 or 1 even if there is nothing to combine it with.
    if (reduction.family !== "logical") return first;
    kernelFor(LOR, type)(to, first, first, bytes);
    return to;
  }
  const kernel = kernelFor(reduction, type);
  kernel(to, first, first + stride, bytes);
  for (let operand = 2; operand < count; operand++) kernel(to, to, first + operand * stride, bytes);
  return to;
}

let scratch = 0;
onReset(() => scratch = 0);

/** This thread's working space in the heap: two halves. Nothing stays in it across a wait. */
export function scratchOffset(): number {
  return scratch ||= allocBlock(2 * SCRATCH_HALF, FOR_PROTOCOL);
}

/** Two pieces of this size stay in the first-level cache. */
export const PIECE_BYTES = 8192;

/** Folds `next` into `accumulator`. Without `next`, finishes a fold that has only one operand. */
export function foldInto(
  reduction: Reduction,
  type: ElementType,
  accumulator: TypedArray,
  next: TypedArray | undefined,
): void {
  if (!next && reduction.family !== "logical") return;
  const length = lengthOf(accumulator), step = PIECE_BYTES / type.bytes;
  if (reduction.combine) return void (length > 0 && reduction.combine(accumulator, next!));
  const left = scratchOffset();
  for (let start = 0; start < length; start += step) {
    const count = Math.min(step, length - start);
    copyIn(left, accumulator, type, start, count);
    if (next) {
      copyIn(left + SCRATCH_HALF, next, type, start, count);
      scratchKernelFor(reduction, type)(left, count * type.bytes);
    } else foldStrided(reduction, type, left, left, 0, 1, count * type.bytes);
    copyOut(accumulator, type, start, left, count);
  }
}

/**
 * Folds the first `count` rows of a small table whose rows are `length` long, and writes the
 * columns from `begin` on to `output`. It may change the table.
 */
export function foldRows(
  reduction: Reduction,
  type: ElementType,
  table: TypedArray,
  length: number,
  count: number,
  begin: number,
  output: TypedArray,
): void {
  if (count === 0) return fillIdentity(output, reduction, type.family);
  if (reduction.combine) {
    const accumulator = table.subarray(0, length);
    for (let row = 1; row < count; row++) {
      foldInto(reduction, type, accumulator, table.subarray(row * length, (row + 1) * length));
    }
    return copyElements(output, accumulator.subarray(begin, begin + output.length));
  }
  const rows = scratchOffset(), bytes = length * type.bytes;
  copyIn(rows, table, type, 0, count * length);
  const result = foldStrided(reduction, type, rows + SCRATCH_HALF, rows, bytes, count, bytes);
  copyOut(output, type, 0, result + begin * type.bytes, output.length);
}
