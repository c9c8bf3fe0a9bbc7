// A graph's collectives are plain messages, so different calls match if their blocks are alike. A
// note therefore says which call its message belongs to.

import { mismatchError } from "../calls/signature.ts";
import { failTogether } from "../runtime/job.ts";
import { rankState } from "../runtime/rank_state.ts";
import type { UserCall } from "./user_call.ts";

const NAMES = ["allgather", "alltoall", "alltoallv", "alltoallw"];
const CODES = new Map(NAMES.flatMap((name, i) => [[`graph.${name}`, i], [`graph.i${name}`, i]]));

/** A call and its nonblocking twin share a code. Any call that is not a graph's has 0. */
export const codeOf = ({ name }: UserCall): number => CODES.get(name) ?? 0;

export function refuseOtherCall(call: UserCall, sender: number, theirCode: number): void {
  if (theirCode === codeOf(call)) return;
  throw failTogether(
    mismatchError([rankState.rank, `called ${call}`], [sender, `called graph.${NAMES[theirCode]}`]),
  );
}
