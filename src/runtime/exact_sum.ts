// Sums with no rounding until the end. A partial sum is a list of integers, the limbs of
// exact_sum.wat, so any number of them can be added up in any order with one result.

import { FLOAT32, FLOAT64, lengthOf } from "../core/element_types.ts";
import { builtinReduction } from "../core/reductions.ts";
import { SCRATCH, scratchFoldFor } from "./folds.ts";
import { heap, instantiate } from "./heap.ts";
import { copyPartIn } from "./heap_copy.ts";
import { SCRATCH_HALF } from "./layout.ts";
import { EXACT_SUM } from "./wasm/binaries.generated.ts";

/** A Float64 reaches limb 64, and 2^53 of them limb 66. */
const LIMBS = 67;
/** So many terms can overflow neither a limb nor the sum of a slice. */
const PIECE = 1024;
const OTHER = SCRATCH + SCRATCH_HALF, SUM = SCRATCH + 16 * PIECE, SKIMMED = SUM + 8 * LIMBS;

interface Kernels {
  addTerms(limbs: number, at: number, end: number): number;
  greatest(at: number, end: number): number;
  skim(sums: number, at: number, end: number, ceiling: number): number;
  carry(at: number, end: number): void;
  widen(to: number, at: number, end: number): void;
}

let kernels: Kernels | undefined;

/**
 * Adds the `count` terms in the scratch to the limbs, and returns the sum of those that are not
 * finite. A term takes 3 ns in `addTerms`, but most data has nothing left for it after `skim`.
 */
function addPiece({ greatest, skim, addTerms, carry }: Kernels, count: number): number {
  const end = SCRATCH + 8 * count;
  heap.doubles.fill(0, end >> 3, (end >> 3) + 3);
  const ceiling = 2 ** Math.ceil(Math.log2(greatest(SCRATCH, end)) + 12);
  const canSkim = ceiling < Infinity;
  const isLeft = !canSkim || skim(SKIMMED, SCRATCH, end, ceiling);
  const others = (canSkim ? addTerms(SUM, SKIMMED, SKIMMED + 32) : 0) +
    (isLeft ? addTerms(SUM, SCRATCH, end) : 0);
  carry(SUM, SUM + 8 * LIMBS);
  return others;
}

/**
 * The limbs of a sum, and last the sum of its terms that are not finite. Adding such lists element
 * by element is exact for up to 2^22 of them.
 */
export class PartialSum {
  readonly parts: Float64Array = new Float64Array(LIMBS + 1);

  /** Adds `terms`, or their products with `factors`, which has their length. */
  add(terms: Float64Array | Float32Array, factors?: Float64Array): this {
    kernels ??= instantiate<Kernels>(EXACT_SUM);
    const { words } = heap, { parts } = this, length = lengthOf(terms);
    for (let limb = 0, at = SUM >> 2; limb < LIMBS; limb++, at += 2) {
      words[at + 1] = (words[at] = parts[limb]!) >> 31;
    }
    for (let start = 0; start < length; start += PIECE) {
      const count = Math.min(PIECE, length - start);
      if (terms.BYTES_PER_ELEMENT === 4) {
        copyPartIn(OTHER, terms, FLOAT32, start, count);
        kernels.widen(SCRATCH, OTHER, OTHER + 4 * count);
      } else copyPartIn(SCRATCH, terms, FLOAT64, start, count);
      if (factors) {
        copyPartIn(OTHER, factors, FLOAT64, start, count);
        scratchFoldFor(builtinReduction("prod")!, FLOAT64)(SCRATCH, 8 * count);
      }
      parts[LIMBS]! += addPiece(kernels, count);
    }
    for (let limb = 0; limb < LIMBS; limb++) parts[limb] = words[(SUM >> 2) + 2 * limb]!;
    return this;
  }

  /** The nearest Float64, with ties to even. */
  round(): number {
    const { parts } = this;
    if (parts[LIMBS] !== 0) return parts[LIMBS]!;
    const lowest = parts.findIndex(Boolean), highest = parts.findLastIndex(Boolean);
    let total = 0n;
    for (let limb = highest; limb >= lowest && limb >= 0; limb--) {
      total = (total << 32n) + BigInt(parts[limb]!);
    }
    // Of the bits past the first 64 or so, it only matters whether any is set.
    const dropped = Math.max(0, 4 * total.toString(16).length - 72);
    const kept = total >> BigInt(dropped), sticky = kept << BigInt(dropped) === total ? 0n : 1n;
    // The scale may lie outside a Float64's range, though each half of it does not.
    const scale = dropped + 32 * lowest - 1075, half = scale >> 1;
    return Number(kept | sticky) * 2 ** half * 2 ** (scale - half);
  }
}
