import { FLOAT64 } from "../core/element_types.ts";
import type { InfoInit } from "../core/info.ts";
import { ALLGATHER, OPERATION_NAMES, SPLIT, SUB } from "../core/signature.ts";
import { Context } from "./context.ts";
import { UserCall } from "./user_call.ts";

/** How this rank takes part in making new communicators. */
export interface Membership {
  /** The call, such as DUP or SPLIT. */
  name: number;
  color: number | undefined;
  key?: number;
  info?: InfoInit;
  /** A fingerprint of whatever else the ranks must agree on. */
  detail?: number;
}

/** Collective. Returns this rank's new communicator, unless its color is undefined. */
export function derive(parent: Context, membership: Membership): Context | undefined {
  const { name, color, key = 0, info, detail = 0 } = membership;
  parent.enter(OPERATION_NAMES[name]!);
  const policy = parent.policy.derive(info);
  const exchange = (values: Float64Array) => {
    const all = new Float64Array(parent.size * values.length);
    const call = UserCall.begin(parent, ALLGATHER, false);
    Object.assign(call, {
      type: FLOAT64,
      input: values,
      output: all,
      length: values.length,
      detail,
    });
    call.runOnHost(parent, name, FLOAT64);
    call.clear();
    return all;
  };
  const whole = name !== SPLIT && name !== SUB;
  const channel = parent.channel.derive({ color, key, whole, policy, exchange });
  return channel && new Context(channel, policy, false);
}
