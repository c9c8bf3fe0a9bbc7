// The checker's own collectives.

import { Call, type Collectives } from "../calls/call.ts";
import { ALLREDUCE, ALLTOALLV, CHECK } from "../calls/operations.ts";
import { NONE } from "../calls/signature.ts";
import { runOwn } from "../comm/collectives.ts";
import type { Context } from "../comm/context.ts";
import { derive } from "../comm/derive.ts";
import type { Pieces } from "../comm/options.ts";
import type { Located } from "../core/buffers.ts";
import { deserialize } from "../core/deserialize.ts";
import { FLOAT64, OBJECT } from "../core/element_types.ts";
import { ASSERTED_KEY } from "../core/memory_kinds.ts";
import { builtinReduction } from "../core/reductions.ts";
import { serializeEach } from "../core/serialize.ts";
import { RETURNED_TEXT } from "../runtime/deadlock_report.ts";
import { GatedCollectives } from "./gate.ts";

/** Waits that are not the user's never time out. `text` stands for them in a deadlock's report. */
function patiently(next: Collectives<Located>, text: string): Collectives<Located> {
  return {
    start: (call) => next.start(Object.assign(call, { patient: true, describe: () => text })),
  };
}

/** Runs the checker's own collectives on one of the program's communicators, with no gates. */
export function borrow<T>(context: Context, text: string, work: () => T): T {
  const { collectives } = context;
  context.collectives = patiently(
    collectives instanceof GatedCollectives ? collectives.next : collectives,
    text,
  );
  try {
    return work();
  } finally {
    context.collectives = collectives;
  }
}

/** Collective. The checker's duplicate of the world, where ranks meet once they have returned. */
export function conveneCouncil(world: Context): Context {
  const membership = { name: CHECK, color: 0, info: { [ASSERTED_KEY]: "mpi,system" } };
  const text = "the checker's start, which needs check on every rank";
  const council = borrow(world, text, () => derive(world, membership)!);
  // Through the gate, all that a pool's call has done comes before the next.
  council.collectives = new GatedCollectives(
    patiently(council.collectives, RETURNED_TEXT),
    council.rank,
  );
  return council;
}

/** Collective. */
export function addUp(context: Context, ...values: number[]): number[] {
  const call = new Call(ALLREDUCE, true, FLOAT64, NONE), sums = Float64Array.from(values);
  call.reduction = builtinReduction("sum");
  call.length = sums.length;
  runOwn(context, call, call.output = sums, CHECK);
  return [...sums];
}

/** Collective. Gives rank r `values[r]`, and returns what each rank has given this one. */
export function swap<T>(context: Context, values: readonly T[]): T[] {
  const call = new Call(ALLTOALLV, true, OBJECT, NONE), [bytes, sendCounts] = serializeEach(values);
  call.sendCounts = sendCounts;
  const { data, counts } = runOwn(context, call, bytes, CHECK) as Pieces<Uint8Array>;
  let start = 0;
  return counts.map((count) => deserialize(data.subarray(start, start += count)) as T);
}

/** Collective. What each rank has given. */
export function share<T>(context: Context, value: T): T[] {
  return swap(context, new Array<T>(context.size).fill(value));
}
