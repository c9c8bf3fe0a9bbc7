// Reductions of scalar bigints. Unlike the elements of an array, these never wrap.

import { Call, sourcesEnd } from "../calls/call.ts";
import { ALLGATHER, GATHER, type Operation } from "../calls/operations.ts";
import { INT64, type TypedArray } from "../core/element_types.ts";
import { builtinReduction } from "../core/reductions.ts";
import { refuseOp } from "./arguments.ts";
import type { Context } from "./context.ts";

type Run = (context: Context, call: Call, input: TypedArray, name: Operation) => unknown;

/** Tells such a call from one on an array. */
const EXACT = 1;

const fits = (value: bigint) => BigInt.asIntN(64, value) === value;

function tooWide(action: string, what: string): RangeError {
  return new RangeError(
    `Cannot ${action}: ${what} does not fit in 64 signed bits; use comm.objects`,
  );
}

export function reduceBigint(
  context: Context,
  action: string,
  operation: Operation,
  root: number,
  value: bigint,
  how: unknown,
  run: Run,
): bigint | undefined {
  if (!fits(value)) throw tooWide(action, `the value ${value}n`);
  const reduction = builtinReduction(how) ?? refuseOp(action, how, INT64);
  const { rank, size, channel } = context, receives = !operation.toRoot || root === rank;
  const reduce = (algorithm: Operation, input: BigInt64Array, results: number, detail: number) => {
    const call = new Call(algorithm, true, INT64, root);
    call.length = input.length;
    call.detail = detail;
    call.reduction = reduction;
    if (receives) call.makeOutput(results);
    return run(context, call, input, operation) as BigInt64Array | undefined;
  };
  // Only our own ranks play along in finding the exact result.
  if ((reduction.name !== "sum" && reduction.name !== "prod") || !channel.isAllOurs) {
    return reduce(operation, BigInt64Array.of(value), 1, 0)?.[0];
  }
  let result: bigint;
  if (reduction.name === "sum") {
    const halves = BigInt64Array.of(value >> 32n, BigInt.asUintN(32, value));
    const sums = reduce(operation, halves, 2, EXACT);
    if (!sums) return undefined;
    result = (sums[0]! << 32n) + sums[1]!;
  } else {
    const all = reduce(operation.toRoot ? GATHER : ALLGATHER, BigInt64Array.of(value), size, EXACT);
    if (!all) return undefined;
    const end = sourcesEnd(new Call(operation, true, INT64, root), rank, size);
    result = all.subarray(0, end).reduce((a, b) => a * b, 1n);
  }
  if (!fits(result)) throw tooWide(action, `the result ${result}n`);
  return result;
}
