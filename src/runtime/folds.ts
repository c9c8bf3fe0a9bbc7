// Folding, in rank order, with WebAssembly SIMD, which works on the shared heap.

import type { ElementType, TypedArray } from "../core/element_types.ts";
import { ELEMENT_TYPES, lengthOf } from "../core/element_types.ts";
import { builtinReduction, type Reduction } from "../core/reductions.ts";
import { instantiate } from "./heap.ts";
import { copyOut, copyPartIn } from "./heap_copy.ts";
import * as layout from "./layout.ts";
import { setup } from "./rank_state.ts";
import { FOLDS } from "./wasm/binaries.generated.ts";

const { SCRATCH_HALF } = layout;

/** This thread's working space in the heap: two halves. Nothing stays in it across a wait. */
export const SCRATCH: number = layout.workspace(setup.thread) + layout.SCRATCH | 0;

/** `to = left op right`, at heap offsets. It may touch up to 15 bytes past the end of each. */
type Fold = (to: number, left: number, right: number, bytes: number) => void;
/** Folds the scratch's second half into its first, from offset `to` on. Faster than a Fold. */
export type ScratchFold = (to: number, bytes: number) => void;

/** As fold_source.ts describes it. */
export const { table }: { table: WebAssembly.Table } = instantiate(FOLDS);
const folds = new Array<Fold | undefined>(16 * ELEMENT_TYPES.length).fill(undefined);
const scratchFolds = new Array<ScratchFold | undefined>(folds.length).fill(undefined);

function foldFor(reduction: Reduction, type: ElementType): Fold {
  const index = type.code << 4 | reduction.code;
  return folds[index] ??= table.get(2 * index) as Fold;
}

export function scratchFoldFor(reduction: Reduction, type: ElementType): ScratchFold {
  const index = type.code << 4 | reduction.code;
  return scratchFolds[index] ??= table.get(2 * index + 1) as ScratchFold;
}

const LOR = builtinReduction("lor")!;

/** Finishes a fold of one operand: a logical result is 0 or 1 even with nothing to combine. */
export function foldAlone(
  reduction: Reduction,
  type: ElementType,
  at: number,
  bytes: number,
): void {
  if (reduction.family === "logical") foldFor(LOR, type)(at, at, at, bytes);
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
  for (let start = 0; start < length; start += step) {
    const count = Math.min(step, length - start);
    copyPartIn(SCRATCH, accumulator, type, start, count);
    if (next) {
      copyPartIn(SCRATCH + SCRATCH_HALF, next, type, start, count);
      scratchFoldFor(reduction, type)(SCRATCH, count * type.bytes);
    } else foldAlone(reduction, type, SCRATCH, count * type.bytes);
    copyOut(accumulator, type, start, SCRATCH, count);
  }
}
