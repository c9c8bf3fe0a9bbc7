import { Call } from "../calls/call.ts";
import {
  ALLGATHER,
  type Operation,
  SPLIT,
  SPLIT_SHARED,
  SUB,
  SUBSET,
} from "../calls/operations.ts";
import { NONE } from "../calls/signature.ts";
import { FLOAT64 } from "../core/element_types.ts";
import type { InfoInit } from "../core/info.ts";
import { REPRODUCIBLE_KEY } from "../core/reductions.ts";
import { runOwn } from "./collectives.ts";
import { Context } from "./context.ts";
import { exchangeAmong } from "./subset.ts";

/** How this rank takes part in making new communicators. */
export interface Membership {
  /** The call, such as DUP or SPLIT. */
  name: Operation;
  color: number | undefined;
  key?: number;
  info?: InfoInit;
  /** A fingerprint of whatever else the ranks must agree on. */
  detail?: number;
  /** For SUBSET, the only ranks that take part, in their new order. */
  among?: readonly number[];
}

/** Collective. An allgather of the library's own numbers, under the name of the user's call. */
export function exchangeIn(
  context: Context,
  name: Operation,
  values: Float64Array,
  detail = 0,
): Float64Array {
  const call = new Call(ALLGATHER, true, FLOAT64, NONE);
  call.length = values.length;
  call.detail = detail;
  call.makeOutput(context.size * values.length);
  return runOwn(context, call, values, name) as Float64Array;
}

/** Collective. Returns this rank's new communicator, unless its color is undefined. */
export function derive(parent: Context, membership: Membership): Context | undefined {
  const { name, color, key = 0, info, detail = 0, among } = membership;
  parent.enter(name.name);
  const policy = parent.policy.derive(info),
    reproducible = parent.policy.info.get(REPRODUCIBLE_KEY);
  if (info === undefined && reproducible) policy.info.set(REPRODUCIBLE_KEY, reproducible);
  const exchange = (values: Float64Array) =>
    among ? exchangeAmong(parent, among, values, detail) : exchangeIn(parent, name, values, detail);
  const whole = ![SPLIT, SUB, SPLIT_SHARED, SUBSET].includes(name);
  const channel = parent.channel.derive({ name, color, key, whole, among, policy, exchange });
  return channel && new Context(channel, policy, false);
}
