// Sums whose bits depend neither on the number of ranks nor on how the terms are dealt.

import { Call } from "../calls/call.ts";
import { ALLREDUCE, EXACT_DOT, EXACT_SUM, type Operation } from "../calls/operations.ts";
import { NONE } from "../calls/signature.ts";
import { type ElementType, elementTypeOf, FLOAT32, FLOAT64 } from "../core/element_types.ts";
import { describe } from "../core/errors.ts";
import { builtinReduction } from "../core/reductions.ts";
import { PartialSum } from "../runtime/exact_sum.ts";
import { runOwn } from "./collectives.ts";
import type { Context } from "./context.ts";

function checkTerms(action: string, name: string, terms: unknown, types: ElementType[]): void {
  if (types.includes(elementTypeOf(terms)!)) return;
  const wanted = types.map((type) => type.name).join(" or ");
  throw new TypeError(`Cannot ${action}: ${name} is ${describe(terms)}; pass a ${wanted}`);
}

function total(context: Context, name: Operation, sum: PartialSum): number {
  const call = new Call(ALLREDUCE, true, FLOAT64, NONE);
  call.reduction = builtinReduction("sum");
  call.length = sum.parts.length;
  runOwn(context, call, call.output = sum.parts, name);
  return sum.round();
}

export function exactSum(context: Context, terms: Float64Array | Float32Array): number {
  context.enter("exactSum");
  checkTerms("exactSum", "terms", terms, [FLOAT64, FLOAT32]);
  return total(context, EXACT_SUM, new PartialSum().add(terms));
}

export function exactDot(context: Context, a: Float64Array, b: Float64Array): number {
  context.enter("exactDot");
  checkTerms("exactDot", "a", a, [FLOAT64]);
  checkTerms("exactDot", "b", b, [FLOAT64]);
  if (a.length !== b.length) {
    throw new RangeError(
      `Cannot exactDot: a has ${a.length} elements and b has ${b.length}; make them equal`,
    );
  }
  return total(context, EXACT_DOT, new PartialSum().add(a, b));
}
