// New communicators, made in every way.
import type { Communicator } from "../../mod.ts";
import type { Context } from "../conformance/context.ts";
import { expectEqual } from "../conformance/expect.ts";

/** A communicator as every rank knows it: a partition of the ranks, with this rank's part if any. */
export interface Group {
  comm?: Communicator;
  members: number[];
}

function subgrid(ctx: Context, { comm, members }: Group, keep: boolean[]): Group {
  using grid = comm.cartesian([0, 0], { periodic: keep, info: ctx.info });
  const coordsOf = (rank: number) => [Math.floor(rank / grid.dims[1]), rank % grid.dims[1]];
  const isInLine = (rank: number) =>
    coordsOf(rank).every((x, i) => keep[i] || x === grid.coords[i]);
  return { comm: grid.sub(keep).comm, members: members.filter((_, rank) => isInLine(rank)) };
}

function split(ctx: Context, { comm, members }: Group, colors: number[], keys: number[]): Group {
  const color = colors[ctx.rank];
  return {
    comm: comm.split(color, { key: keys[ctx.rank], info: ctx.info }),
    members: members.filter((rank) => colors[rank] === color).sort((a, b) => keys[a] - keys[b]),
  };
}

/** Every rank of the job calls it, since all must draw alike. */
export function deriveGroup(ctx: Context, parent: Group): Group {
  const random = ctx.shared, palette = random.pick([[0], [0, 1], [0, 0, 0, 7, undefined]]);
  const colors = ctx.ranks.map(() => random.pick(palette));
  const keys = ctx.ranks.map(() => random.int(-2, 2));
  const keep = [random.chance(), random.chance()];
  const derive = random.pick([
    () => ({ ...parent, comm: parent.comm.dup({ info: ctx.info }) }),
    () => split(ctx, parent, colors, keys),
    () => split(ctx, parent, colors, keys),
    () => subgrid(ctx, parent, keep),
  ]);
  if (!parent.comm) return parent;
  const { comm, members } = derive();
  if (comm) expectEqual([comm.rank, comm.size], [members.indexOf(ctx.rank), members.length]);
  return { comm, members };
}
