// "minloc" and "maxloc": the least or greatest of the ranks' numbers, and whose it is.

import { Call } from "../calls/call.ts";
import { ALLGATHER, ALLREDUCE } from "../calls/operations.ts";
import { NONE } from "../calls/signature.ts";
import { FLOAT64 } from "../core/element_types.ts";
import { LOCATING_REDUCTIONS } from "../core/reductions.ts";
import { checkOptions } from "../core/options.ts";
import { runOwn } from "./collectives.ts";
import type { Context } from "./context.ts";

export function findExtreme(
  context: Context,
  value: number,
  name: "minloc" | "maxloc",
  options: object | undefined,
): { value: number; rank: number } {
  context.enter("allreduce");
  checkOptions("allreduce", options, []);
  const call = new Call(ALLGATHER, true, FLOAT64, NONE);
  call.length = 1;
  call.reduction = LOCATING_REDUCTIONS[name];
  call.makeOutput(context.size);
  const values = runOwn(context, call, Float64Array.of(value), ALLREDUCE) as Float64Array;
  const sign = name === "minloc" ? -1 : 1;
  let rank = 0;
  for (let other = 1; other < values.length && !Number.isNaN(values[rank]); other++) {
    if (!(sign * values[other]! <= sign * values[rank]!)) rank = other;
  }
  return { value: values[rank]!, rank };
}
