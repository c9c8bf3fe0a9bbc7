// The collectives whose blocks vary in length. Counts are always exchanged first, because a rank
// cannot know whether the others were given theirs; any that were given are then checked.

import { totalOf } from "../../core/counts.ts";
import { FLOAT64, type TypedArray } from "../../core/element_types.ts";
import { describeCall, mismatchError } from "../../core/signature.ts";
import { failTogether } from "../../runtime/job.ts";
import type { Steps } from "../../runtime/progress.ts";
import type { Call } from "../call.ts";
import * as move from "./movement.ts";
import type { Peers } from "./peers.ts";

function adoptCounts(peers: Peers, call: Call, exchanged: TypedArray): void {
  const counts = Array.from(exchanged as Float64Array), { channel } = peers;
  const peer = call.recvCounts?.findIndex((count, rank) => count !== counts[rank]) ?? -1;
  if (peer >= 0) {
    const name = describeCall(call);
    throw failTogether(mismatchError(
      [channel.worldRank(peers.rank), `expected ${call.recvCounts![peer]} elements in ${name}`],
      [channel.worldRank(peer), `gave ${counts[peer]}`],
    ));
  }
  call.recvCounts = counts;
  call.output ??= call.allocate!(totalOf(counts));
  peers.protectInput(call, peers.rank);
}

export function* gatherv(peers: Peers, call: Call): Steps {
  const { root } = call, atRoot = peers.rank === root;
  const counts = atRoot ? new Float64Array(peers.size) : undefined;
  const ones = new Array<number>(peers.size).fill(1);
  yield* move.gather(peers, Float64Array.of(call.input!.length), counts, ones, root);
  if (counts) adoptCounts(peers, call, counts);
  yield* move.gather(peers, call.input!, call.output, call.recvCounts, root);
}

export function* allgatherv(peers: Peers, call: Call): Steps {
  const count = Float64Array.of(call.input!.length);
  adoptCounts(peers, call, yield* move.allgatherNumbers(peers, FLOAT64, count));
  yield* move.allgather(peers, call.type, call.input!, call.output!, call.recvCounts!);
}

export function* alltoallv(peers: Peers, call: Call): Steps {
  const counts = new Float64Array(peers.size);
  yield* move.alltoall(peers, FLOAT64, Float64Array.from(call.sendCounts!), counts);
  adoptCounts(peers, call, counts);
  yield* move.alltoallv(peers, call.input!, call.sendCounts!, call.output!, call.recvCounts!);
}
