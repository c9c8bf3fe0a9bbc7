// Making a window: the ranks get a communicator of their own, and agree on its shape.

import { Call } from "../../calls/call.ts";
import { ALLOC_SHARED, BCAST, type Operation } from "../../calls/operations.ts";
import { mismatchError, type Party } from "../../calls/signature.ts";
import type { WindowMemory, WindowShape } from "../../calls/window_memory.ts";
import { totalOf } from "../../core/counts.ts";
import { ELEMENT_TYPES, elementTypeNamedBy, FLOAT64 } from "../../core/element_types.ts";
import { checkInteger, describe, MpiError } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { callSite } from "../../runtime/call_site.ts";
import { failTogether } from "../../runtime/job.ts";
import { rankState } from "../../runtime/rank_state.ts";
import { runOwn } from "../collectives.ts";
import type { Context } from "../context.ts";
import { derive, exchangeIn } from "../derive.ts";
import type { InfoOptions } from "../options.ts";

/** What a window is made of. */
export interface OpenedWindow {
  readonly team: Context;
  readonly shape: WindowShape;
  readonly memory: WindowMemory;
}

/** Collective. `name` is ALLOC_WINDOW or ALLOC_SHARED. */
export function openWindow(
  parent: Context,
  name: Operation,
  arrayType: unknown,
  length: number,
  options: InfoOptions | undefined,
): OpenedWindow {
  const action = name.name, type = elementTypeNamedBy(arrayType);
  if (!type) {
    throw new TypeError(
      `Cannot ${action}: type is ${describe(arrayType)}; pass a constructor such as Float64Array`,
    );
  }
  checkInteger(action, "length", length, 0);
  checkOptions(action, options, ["info"]);
  parent.checkLive(action);
  parent.channel.refuseStrangers?.(action, "they do not know its bounds and locks; send messages");
  const team = derive(parent, { name, color: 0, info: options?.info })!;
  try {
    const exchange = (values: Float64Array) => exchangeIn(team, name, values);
    const given = exchange(Float64Array.of(length, type.code));
    const lengths = Array.from({ length: team.size }, (_, rank) => given[2 * rank]!);
    checkOneType(team, action, lengths.map((_, rank) => given[2 * rank + 1]!));
    const fromFirst = (values: Float64Array) => {
      const call = new Call(BCAST, true, FLOAT64, 0);
      call.length = values.length;
      call.output = values;
      return runOwn(team, call, values, name) as Float64Array;
    };
    const isShared = name === ALLOC_SHARED;
    const shape = { type, lengths, isShared, policy: team.policy, exchange, fromFirst };
    const memory = team.channel.openWindow(shape);
    if (memory) return { team, shape, memory };
    throw new MpiError(
      "OUT_OF_MEMORY",
      `Cannot ${action}: the ranks ask for ${totalOf(lengths)} ${type.name} elements, or ${
        totalOf(lengths) * type.bytes
      } bytes, and a host has no room for its share; ask for fewer, or close other windows`,
      { rank: rankState.rank },
    );
  } catch (error) {
    team.free();
    throw error;
  }
}

function checkOneType({ rank, channel }: Context, action: string, codes: readonly number[]): void {
  const other = codes.findIndex((code) => code !== codes[rank]);
  if (other < 0) return;
  const party = (who: number, site = ""): Party => [
    channel.worldRank(who),
    `called ${action}(${ELEMENT_TYPES[codes[who]!]!.name})`,
    site,
  ];
  throw failTogether(mismatchError(party(rank, callSite()), party(other)));
}
