// Reductions of scalar bigints. Unlike the elements of an array, these never wrap.

import { Call, sourcesEnd } from "../calls/call.ts";
import { ALLGATHER, GATHER, type Operation } from "../calls/operations.ts";
import { INT64, type TypedArray } from "../core/element_types.ts";
import { builtinReduction } from "../core/reductions.ts";
import { refuseOp } from "./arguments.ts";
import type { Context } from "./context.ts";

type Run = (context: Context, call: Call, input: TypedArray, name: Operation) => unknown;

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
  const { rank, size } = context, receives = !operation.toRoot || root === rank;
  // Each rank that gets a result works it out from the operands, if all ranks will play along.
  const mayOverflow = (reduction.name === "sum" || reduction.name === "prod") &&
    context.channel.isAllOurs;
  const algorithm = !mayOverflow ? operation : operation.toRoot ? GATHER : ALLGATHER;
  const call = new Call(algorithm, true, INT64, root);
  call.length = 1;
  call.reduction = reduction;
  if (receives) call.makeOutput(mayOverflow ? size : 1);
  const all = run(context, call, BigInt64Array.of(value), operation) as BigInt64Array | undefined;
  if (!all || !mayOverflow) return all?.[0];
  const operands = all.subarray(0, sourcesEnd(new Call(operation, true, INT64, root), rank, size));
  const result = reduction.name === "sum"
    ? operands.reduce((a, b) => a + b, 0n)
    : operands.reduce((a, b) => a * b, 1n);
  if (!fits(result)) throw tooWide(action, `the result ${result}n`);
  return result;
}
