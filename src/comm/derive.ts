import { Call } from "../calls/call.ts";
import { ALLGATHER, type Operation, SPLIT, SUB } from "../calls/operations.ts";
import { NONE } from "../calls/signature.ts";
import { FLOAT64 } from "../core/element_types.ts";
import type { InfoInit } from "../core/info.ts";
import { REPRODUCIBLE_KEY } from "../core/reductions.ts";
import { runOwn } from "./collectives.ts";
import { Context } from "./context.ts";

/** How this rank takes part in making new communicators. */
export interface Membership {
  /** The call, such as DUP or SPLIT. */
  name: Operation;
  color: number | undefined;
  key?: number;
  info?: InfoInit;
  /** A fingerprint of whatever else the ranks must agree on. */
  detail?: number;
}

/** Collective. Returns this rank's new communicator, unless its color is undefined. */
export function derive(parent: Context, membership: Membership): Context | undefined {
  const { name, color, key = 0, info, detail = 0 } = membership;
  parent.enter(name.name);
  const policy = parent.policy.derive(info),
    reproducible = parent.policy.info.get(REPRODUCIBLE_KEY);
  if (info === undefined && reproducible) policy.info.set(REPRODUCIBLE_KEY, reproducible);
  const exchange = (values: Float64Array) => {
    const call = new Call(ALLGATHER, true, FLOAT64, NONE);
    call.length = values.length;
    call.detail = detail;
    call.makeOutput(parent.size * values.length);
    return runOwn(parent, call, values, name) as Float64Array;
  };
  const whole = name !== SPLIT && name !== SUB;
  const channel = parent.channel.derive({ name, color, key, whole, policy, exchange });
  return channel && new Context(channel, policy, false);
}
