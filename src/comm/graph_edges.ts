// Finding the other ends of a graph's edges, and checking that both ends agree.

import { Call } from "../calls/call.ts";
import { ANY } from "../calls/channel.ts";
import { ALLREDUCE, GRAPH, REDUCE_SCATTER } from "../calls/operations.ts";
import { NONE } from "../calls/signature.ts";
import { INT32 } from "../core/element_types.ts";
import { MpiError } from "../core/errors.ts";
import { builtinReduction } from "../core/reductions.ts";
import { rankState } from "../runtime/rank_state.ts";
import { complete } from "../runtime/wait.ts";
import { runOwn } from "./collectives.ts";
import type { Context } from "./context.ts";

/** The graph's own messages have the tag 0. */
const EDGES_TAG = 1;

function countEach(ranks: readonly number[]): Map<number, number> {
  const counts = new Map<number, number>();
  for (const rank of ranks) counts.set(rank, (counts.get(rank) ?? 0) + 1);
  return counts;
}

/**
 * Collective. The ranks that name this one, sorted. One reduction tells each rank how many will write
 * to it, so that messages go only along the edges.
 */
export function findSources(context: Context, dests: readonly number[]): number[] {
  const { channel, size } = context, edges = countEach(dests), named = new Int32Array(size);
  for (const dest of edges.keys()) named[dest] = 1;
  const call = new Call(REDUCE_SCATTER, true, INT32, NONE);
  call.reduction = builtinReduction("sum");
  call.length = size;
  call.sendCounts = new Array<number>(size).fill(1);
  call.makeOutput(1);
  const writers = (runOwn(context, call, named, GRAPH) as Int32Array)[0]!;
  for (const [dest, count] of edges) {
    complete(channel.send(Int32Array.of(count), INT32, 1, dest, EDGES_TAG, "send"));
  }
  const sources: number[] = [], count = new Int32Array(1);
  for (let heard = 0; heard < writers; heard++) {
    const { source } = complete(channel.recv(count, INT32, 1, ANY, EDGES_TAG, GRAPH.name, true));
    for (let edge = 0; edge < count[0]!; edge++) sources.push(source);
  }
  return sources.sort((a, b) => a - b);
}

function greatest(context: Context, ...values: number[]): Int32Array {
  const call = new Call(ALLREDUCE, true, INT32, NONE);
  call.reduction = builtinReduction("max");
  call.makeOutput(call.length = values.length);
  return runOwn(context, call, Int32Array.from(values), GRAPH) as Int32Array;
}

/** Collective. Throws on every rank if any rank's sources are not those that were found. */
export function checkSources(
  context: Context,
  given: readonly number[],
  found: readonly number[],
): void {
  const [listed, named] = [countEach(given), countEach(found)];
  const source = [...given, ...found].find((rank) => listed.get(rank) !== named.get(rank));
  const dest = greatest(context, source === undefined ? -1 : context.rank)[0]!;
  if (dest < 0) return;
  const own = dest === context.rank
    ? [source!, named.get(source!) ?? 0, listed.get(source!) ?? 0]
    : [0, 0, 0];
  const [from, sent, expected] = greatest(context, ...own);
  throw new MpiError(
    "MISMATCH",
    `Cannot make a graph: rank ${from} has rank ${dest} among its dests ${sent} times, but rank ${dest} has rank ${from} among its sources ${expected} times; list each edge at both ends, or leave sources out`,
    { rank: rankState.rank },
  );
}
