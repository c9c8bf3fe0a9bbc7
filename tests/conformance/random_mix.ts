import type { Communicator } from "../../mod.ts";
import { checkObjectCall } from "./objects.ts";
import { planCall, startCall } from "./collective_calls.ts";
import { type Context, pause } from "./context.ts";
import { labelled } from "./expect.ts";
import { checkTransfer } from "./messages.ts";
import { range } from "./oracle.ts";

/** A communicator as every rank knows it: a partition of the ranks, with this rank's part. */
interface Group {
  comm: Communicator;
  members: number[];
}

function splitAtRandom(ctx: Context, parent: Group): Group {
  const colors = ctx.ranks.map(() => ctx.shared.int(0, 1));
  const keys = ctx.shared.shuffled(ctx.ranks);
  if (ctx.shared.chance(0.3)) return { ...parent, comm: parent.comm.dup({ info: ctx.info }) };
  return {
    comm: parent.comm.split(colors[ctx.rank], { key: keys[ctx.rank], info: ctx.info }),
    members: parent.members.filter((rank) => colors[rank] === colors[ctx.rank])
      .sort((a, b) => keys[a] - keys[b]),
  };
}

export const randomCases = {
  async "a random mix of calls, communicators and delays"(ctx: Context) {
    const groups: Group[] = [{ comm: ctx.comm, members: ctx.ranks }];
    let pending: (() => Promise<void>)[] = [];

    async function callAtRandom(comm: Communicator) {
      const choice = ctx.shared.float();
      if (choice < 0.05) return comm.barrier();
      if (choice < 0.15) return await checkObjectCall(ctx, comm);
      if (choice < 0.35) return await checkTransfer(ctx, comm);
      const call = planCall(ctx, comm, {});
      const { outcome, verify } = await labelled(call, () => startCall(ctx, comm, call));
      if (!call.nonblocking) return await labelled(call, () => verify(outcome));
      pending.push(() =>
        labelled(call, async () => verify(ctx.own.chance(0.2) ? await outcome : outcome.wait()))
      );
    }

    for (const _round of range(ctx.byDepth(3, 20, 200))) {
      for (const _step of range(20)) {
        const group = ctx.shared.pick(groups);
        if (ctx.own.chance(0.03)) pause(ctx.own.float() * 3);
        if (ctx.own.chance(0.01)) await new Promise((done) => setTimeout(done));
        if (ctx.shared.chance(0.08)) groups.push(splitAtRandom(ctx, group));
        else await ctx.among(group.members, () => callAtRandom(group.comm));
        if (ctx.own.chance(0.2)) await pending.splice(ctx.own.int(0, 3), 1)[0]?.();
      }
      for (const finish of ctx.own.shuffled(pending)) await finish();
      pending = [];
      ctx.release();
      while (groups.length > 4) groups.splice(ctx.shared.int(1, 4), 1)[0].comm.free();
    }
    for (const { comm } of groups.slice(1)) comm.free();
  },
};
