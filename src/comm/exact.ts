// Sums whose bits depend neither on the number of ranks nor on how the terms are dealt.

import { Call } from "../calls/call.ts";
import { ALLREDUCE, EXACT_DOT, EXACT_SUM, type Operation } from "../calls/operations.ts";
import { NONE } from "../calls/signature.ts";
import { type ElementType, elementTypeOf, FLOAT32, FLOAT64 } from "../core/element_types.ts";
import { describe } from "../core/errors.ts";
import { builtinReduction } from "../core/reductions.ts";
import { isOnDevice, Region, selectionOf } from "../memory/region.ts";
import { hostArrayOf } from "../memory/selection.ts";
import { PartialSum } from "../runtime/exact_sum.ts";
import { Scattered } from "../runtime/scattered.ts";
import { runOwn } from "./collectives.ts";
import type { Context } from "./context.ts";

type Floats = Float64Array | Float32Array;
type Terms = Floats | Region<Float64Array> | Region<Float32Array>;

/** How many terms of a Region are gathered at a time. They stay in the cache. */
const PIECE = 8192;

function checkTerms(action: string, name: string, terms: unknown, types: ElementType[]): void {
  const selection = selectionOf(terms);
  selection?.checkBase(action, name);
  if (types.includes(selection?.type ?? elementTypeOf(terms)!)) return;
  const wanted = types.map((type) => type.name).join(" or ");
  const found = describe(terms) + (selection ? ` of ${selection.type.name}` : "");
  throw new TypeError(
    `Cannot ${action}: ${name} is ${found}; pass a ${wanted}, or a Region of one`,
  );
}

/** Gives `count` terms from `start` on, in an array that is valid until the next call. */
function readerOf(terms: Terms): (start: number, count: number) => Floats {
  const selection = selectionOf(terms);
  const elements = !selection
    ? terms as Floats
    : isOnDevice(selection.base)
    ? (terms as Region<Floats>).toArray()
    : selection.within(hostArrayOf(selection.base)) as Floats | Scattered;
  if (!(elements instanceof Scattered)) {
    return (start, count) => elements.subarray(start, start + count);
  }
  const { type, length } = elements, room = new type.array(Math.min(PIECE, length)) as Floats;
  return (start, count) => {
    const piece = room.subarray(0, count);
    elements.copyTo(piece, start * type.bytes);
    return piece;
  };
}

function sumOf(terms: Terms, factors?: Float64Array | Region<Float64Array>): PartialSum {
  const sum = new PartialSum();
  if (!(terms instanceof Region || factors instanceof Region)) return sum.add(terms, factors);
  const readTerms = readerOf(terms), readFactors = factors && readerOf(factors);
  for (let start = 0; start < terms.length; start += PIECE) {
    const count = Math.min(PIECE, terms.length - start);
    sum.add(readTerms(start, count), readFactors?.(start, count) as Float64Array | undefined);
  }
  return sum;
}

function total(context: Context, name: Operation, sum: PartialSum): number {
  const call = new Call(ALLREDUCE, true, FLOAT64, NONE);
  call.reduction = builtinReduction("sum");
  call.length = sum.parts.length;
  runOwn(context, call, call.output = sum.parts, name);
  return sum.round();
}

export function exactSum(context: Context, terms: Terms): number {
  context.enter("exactSum");
  checkTerms("exactSum", "terms", terms, [FLOAT64, FLOAT32]);
  return total(context, EXACT_SUM, sumOf(terms));
}

export function exactDot(
  context: Context,
  a: Float64Array | Region<Float64Array>,
  b: Float64Array | Region<Float64Array>,
): number {
  context.enter("exactDot");
  checkTerms("exactDot", "a", a, [FLOAT64]);
  checkTerms("exactDot", "b", b, [FLOAT64]);
  if (a.length !== b.length) {
    throw new RangeError(
      `Cannot exactDot: a has ${a.length} elements and b has ${b.length}; make them equal`,
    );
  }
  return total(context, EXACT_DOT, sumOf(a, b));
}
