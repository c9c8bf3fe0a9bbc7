// Lists of ranks: a communicator's place in the world, and how some of its ranks meet alone.

import { SUBSET } from "../calls/operations.ts";
import { mismatchError } from "../calls/signature.ts";
import { fingerprintOf } from "../core/counts.ts";
import { checkInteger, describe } from "../core/errors.ts";
import { callSite } from "../runtime/call_site.ts";
import { failJob, failTogether } from "../runtime/job.ts";
import type { Task } from "../runtime/task.ts";
import { idle } from "../runtime/wait.ts";
import type { Context } from "./context.ts";

export function worldRanksOf(context: Context): readonly number[] {
  context.checkLive("list worldRanks");
  const { channel, size } = context;
  return Object.freeze(
    channel.worldRanks
      ? Array.from(channel.worldRanks())
      : Array.from({ length: size }, (_, rank) => channel.worldRank(rank)),
  );
}

const describeSubset = (ranks: readonly number[]) =>
  `subset([${ranks.slice(0, 16).join(", ")}${ranks.length > 16 ? ", ..." : ""}])`;

/** Checks a caller's list, and says how this rank takes part. */
export function checkSubset({ rank, size }: Context, ranks: readonly number[]) {
  if (!Array.isArray(ranks) && !ArrayBuffer.isView(ranks)) {
    throw new TypeError(`Cannot subset: ranks is ${describe(ranks)}; pass an array of ranks`);
  }
  const among = Array.from(
    ranks,
    (r, i) => checkInteger("subset", `ranks[${i}]`, r, 0, size - 1) | 0,
  );
  const seen = new Set<number>(), twice = among.find((r) => seen.has(r) || !seen.add(r));
  if (twice !== undefined) {
    throw new RangeError(`Cannot subset: ranks has ${twice} twice; list each rank once`);
  }
  if (!seen.has(rank)) {
    throw new RangeError(
      `Cannot subset: rank ${rank} is not in ${
        describeSubset(among)
      }; call it only on the ranks that it lists`,
    );
  }
  return { name: SUBSET, color: 0, key: among.indexOf(rank), among, detail: fingerprintOf(among) };
}

/**
 * An allgather among some ranks, in their order, through the lowest of them. They meet there even
 * if their lists differ, which a fingerprint in each message then shows.
 */
export function exchangeAmong(
  { channel, rank }: Context,
  among: readonly number[],
  values: Float64Array,
  fingerprint: number,
): Float64Array {
  const hub = among.reduce((a, b) => Math.min(a, b)), { length } = values;
  const all = new Float64Array(among.length * length), call = describeSubset(among);
  const finish = (task: Task, peer: number) => {
    const subject = { describe: () => call, missingRanks: () => [channel.worldRank(peer)] };
    try {
      for (let round = 0; !task.done;) round = idle(round, subject);
      task.result();
    } catch (error) {
      throw failJob(error);
    }
  };
  if (rank !== hub) {
    finish(channel.sendAside!(Float64Array.of(fingerprint, ...values), hub), hub);
    finish(channel.recvAside!(all, hub, "subset"), hub);
    return all;
  }
  among.forEach((peer, place) => {
    const given = Float64Array.of(fingerprint, ...values);
    if (peer !== rank) finish(channel.recvAside!(given, peer, "subset"), peer);
    if (given[0] !== fingerprint) {
      throw failTogether(mismatchError(
        [channel.worldRank(rank), `called ${call}`, callSite()],
        [channel.worldRank(peer), "called subset with other ranks, or in another order"],
      ));
    }
    all.set(given.subarray(1), place * length);
  });
  for (const peer of among) if (peer !== rank) finish(channel.sendAside!(all, peer), peer);
  return all;
}
