import { PROC_NULL } from "../../mod.ts";
import type { Context } from "./context.ts";
import { expect, expectElements, expectEqual, expectError, labelled } from "./expect.ts";
import { concat, evenCounts, range, sample, sum } from "./oracle.ts";
import { TestPart } from "./random_regions.ts";
import { eitherWay, regionLength } from "./regions.ts";

const product = (list: number[]) => list.reduce((a, b) => a * b, 1);
const UNOWNED = -1;

/** A rank's array with its ghosts. A cell holds its index in the global array, if `isFilled` says so. */
function tile(grid, global: number[], widths: number[], isFilled: (ghostAxes: number) => boolean) {
  const { start, count } = grid.block(global);
  const shape = count.map((cells, axis) => cells + 2 * (widths[axis] ?? 0));
  const values = new Int32Array(product(shape)).map((_, cell) => {
    let index = 0, ghostAxes = 0;
    for (let axis = shape.length - 1, scale = 1; axis >= 0; scale *= global[axis--]) {
      const local = cell % shape[axis] - (widths[axis] ?? 0), at = start[axis] + local;
      cell = Math.floor(cell / shape[axis]);
      if (local < 0 || local >= count[axis]) ghostAxes++;
      if (!grid.periodic[axis] && (at < 0 || at >= global[axis])) return UNOWNED;
      index += (at + global[axis]) % global[axis] * scale;
    }
    return isFilled(ghostAxes) ? index : UNOWNED;
  });
  return { shape, values };
}

/** Every rank's dests, with repeats, self-edges and ranks that have none. */
function randomEdges({ ranks, shared }: Context): number[][] {
  return ranks.map(() => range(shared.int(0, 4)).map(() => shared.pick(ranks)));
}

export const neighbourCases = {
  "a grid knows every rank's position and block"(ctx: Context) {
    using grid = ctx.comm.cartesian([0, 0], { periodic: [true, false], info: ctx.info });
    expectEqual(grid.periodic, [true, false]);
    expectEqual(ctx.ranks.map((rank) => grid.rankAt(grid.coordsOf(rank))), ctx.ranks);
    const shape = [11, 2, 3];
    for (const rank of ctx.ranks) {
      const cuts = grid.dims.map((parts, axis) => evenCounts(shape[axis], parts)),
        coords = grid.coordsOf(rank);
      const start = coords.map((coord, axis) => sum(cuts[axis].slice(0, coord)));
      const count = coords.map((coord, axis) => cuts[axis][coord]);
      expectEqual(grid.block(shape, rank), { shape, start: [...start, 0], count: [...count, 3] });
    }
    expectEqual(grid.block(shape), grid.block(shape, ctx.rank));
    expectError(() => grid.block([5]), RangeError, "shape", 2);
    expectError(() => grid.coordsOf(PROC_NULL), RangeError, "rank");
  },

  async "a halo fills the ghosts that have an owner, across the thresholds"(ctx: Context) {
    const { shared } = ctx;
    for (const round of range(ctx.byDepth(3, 18, 90))) {
      const axes = range(1 + round % 3), periodic = axes.map(() => shared.chance(0.6));
      using grid = ctx.comm.cartesian(axes.map(() => 0), { periodic, info: ctx.info });
      const width = axes.map(() => shared.pick([0, 1, 1, 2])), corners = shared.chance();
      const global = grid.dims.map((parts) => 2 * parts + shared.int(0, 3));
      if (round % 2 === 1) global.push(round % 6 === 1 ? ctx.lengthUpTo(Int32Array, 6000) : 3);
      await labelled({ global, periodic, width, corners }, () => {
        const { shape, values } = tile(grid, global, width, (ghostAxes) => ghostAxes === 0);
        const expected = tile(grid, global, width, (ghostAxes) => corners || ghostAxes < 2).values;
        using halo = grid.halo({ shape, width, corners });
        const [first, second] = [ctx.buffer(values), ctx.buffer(values)];
        for (const buffer of [first, second, first]) {
          buffer.overwrite(values);
          eitherWay(ctx, halo, "exchange", buffer.data);
          buffer.expect(expected);
        }
      });
    }
  },

  "a halo that cannot work is refused on every rank"(ctx: Context) {
    using grid = ctx.comm.cartesian([0], { periodic: [true], info: ctx.info });
    const isLast = ctx.rank === ctx.size - 1;
    expectError(
      () => grid.halo({ shape: [isLast ? 5 : 9], width: 2 }),
      RangeError,
      `rank ${ctx.size - 1}`,
      "[5]",
    );
    if (ctx.size > 1) {
      expectError(() => grid.halo({ shape: [4, isLast ? 2 : 3] }), "MISMATCH", "[4, 2]", "[4, 3]");
    }
    expectError(() => grid.halo({ shape: [4], widths: 1 }), TypeError, "use width");
    const halo = grid.halo({ shape: [4] });
    expectError(() => halo.exchange(ctx.ints(1, 2, 3)), RangeError, 3, 4);
    halo[Symbol.dispose]();
    expectError(() => halo.exchange(ctx.ints(1, 2, 3, 4)), "FREED");
  },

  async "a graph's collectives follow its edges, across the thresholds"(ctx: Context) {
    const { rank, shared } = ctx, type = Float64Array;
    for (const round of range(ctx.byDepth(2, 10, 60))) {
      const all = randomEdges(ctx),
        dests = all[rank],
        length = regionLength(ctx, type, round % 2 ? 12_000 : 48);
      const found = all.flatMap((to, from) =>
        to.flatMap((dest, i) => dest === rank ? [{ from, i }] : [])
      );
      const isGiven = ctx.own.chance(),
        edges = isGiven ? found.toSorted((a, b) => b.from - a.from) : found;
      const sources = edges.map(({ from }) => from);
      using graph = ctx.comm.graph(isGiven ? { dests, sources } : { dests });
      expectEqual([graph.dests, graph.sources], [dests, sources]);
      for (const name of ["allgather", "alltoall", "alltoallv", "alltoallw"]) {
        const counts = all.map((to) =>
          to.map(() => /[vw]$/.test(name) ? shared.pick([0, 3, length]) : length)
        );
        const blockOf = (from, i) =>
          name === "allgather"
            ? sample(type, length, [from])
            : sample(type, counts[from][i], [from, i]);
        const sent = dests.map((_, i) => blockOf(rank, i)),
          blocks = edges.map(({ from, i }) => blockOf(from, i));
        await labelled({ name, all, length }, () => {
          if (name === "alltoallw") {
            const targets = blocks.map((block) => TestPart.target(ctx, type, block.length));
            eitherWay(
              ctx,
              graph,
              name,
              sent.map((block) => new TestPart(ctx, block).part),
              targets.map(({ part }) => part),
            );
            return targets.forEach((target, i) => target.expect(blocks[i]));
          }
          const data = new TestPart(
            ctx,
            name === "allgather" ? blockOf(rank, 0) : concat([new type(0), ...sent]),
          ).part;
          const expected = concat([new type(0), ...blocks]),
            recvCounts = blocks.map(({ length }) => length);
          const target = ctx.own.chance() ? TestPart.target(ctx, type, expected.length) : undefined;
          const options = {
            into: target?.part,
            ...name === "alltoallv" && ctx.own.chance() && { recvCounts },
          };
          const result = eitherWay(
            ctx,
            graph,
            name,
            data,
            ...name === "alltoallv" ? [counts[rank]] : [],
            options,
          );
          if (name === "alltoallv") expectEqual(result.counts, recvCounts);
          const got = name === "alltoallv" ? result.data : result;
          expect(!target || got === target.part);
          if (target) target.expect(expected);
          else expectElements(got, expected);
        });
      }
    }
  },

  "a graph's calls may be repeated on the same buffers, with other counts"(ctx: Context) {
    const { next, previous, rank } = ctx,
      data = ctx.target(Int32Array, 4),
      into = ctx.target(Int32Array, 4);
    using graph = ctx.comm.graph({ dests: [next, next] });
    const parts = [[data, 0, 1], [data, 1, 4], [into, 0, 1], [into, 1, 4]].map((
      [{ data }, ...ends],
    ) => data.subarray(...ends));
    const [sends, targets] = [parts.slice(0, 2), parts.slice(2)];
    const varying = (recvCounts) => () =>
      expectEqual(
        graph.alltoallv(data.data, recvCounts, { into: into.data, recvCounts }).counts,
        recvCounts,
      );
    const calls = [
      () => graph.alltoall(data.data, { into: into.data }),
      varying([1, 3]),
      varying([4, 0]),
      () => graph.alltoallw(sends, targets),
    ];
    for (const [round, call] of calls.flatMap((call) => [call, call]).entries()) {
      data.overwrite(sample(Int32Array, 4, [rank, round]));
      call();
      into.expect(sample(Int32Array, 4, [previous, round]));
    }
  },

  "a graph whose ends disagree is a MISMATCH on every rank"(
    { comm, rank, size, next, previous }: Context,
  ) {
    const sources = rank === 0 ? [previous, previous] : [previous];
    expectError(
      () => comm.graph({ dests: [next], sources }),
      "MISMATCH",
      `rank ${size - 1} has rank 0`,
      "2 times",
    );
    expectError(() => comm.graph({ dests: [size] }), RangeError, "dests[0]", size);
  },
};
