import { Communicator, PROC_NULL } from "../../mod.ts";
import { checkCall } from "./collective_calls.ts";
import type { Context } from "./context.ts";
import { expect, expectElements, expectEqual, expectError } from "./expect.ts";
import { checkTransfer, receiveInts } from "./messages.ts";
import { range } from "./oracle.ts";

/** Checks that `comm` holds these ranks of the suite's communicator, in this order, and works. */
async function expectMembers(ctx: Context, comm: Communicator, members: number[]) {
  expect(comm instanceof Communicator);
  expectEqual([comm.rank, comm.size], [members.indexOf(ctx.rank), members.length]);
  expectEqual([comm.backend, comm.objects.allgather(ctx.rank)], [ctx.comm.backend, members]);
  await ctx.among(members, async () => {
    await checkTransfer(ctx, comm);
    await checkCall(ctx, comm, {});
  });
}

/** Every way to write `size` as a product of `count` factors. */
function factorings(size: number, count: number): number[][] {
  if (count === 1) return [[size]];
  return range(size + 1).filter((factor) => size % factor === 0).flatMap((factor) =>
    factorings(size / factor, count - 1).map((rest) => [factor, ...rest])
  );
}

/** The coordinates of every rank, in row-major order. */
function allCoords(dims: readonly number[]): number[][] {
  return dims.reduce((all, dim) => all.flatMap((c) => range(dim).map((i) => [...c, i])), [[]]);
}

export const communicatorCases = {
  "ranks are numbered from 0, and the world describes itself"({ comm, ranks, rank }: Context) {
    expectEqual(comm.objects.allgather(rank), ranks);
    expect(comm.getInfo().has("mpi_memory_alloc_kinds"));
    expect(comm.explain().components.some(({ name }) => name === "accelerator"));
  },

  "stats() counts this communicator's messages"(ctx: Context) {
    using comm = ctx.comm.dup({ info: ctx.info });
    const before = comm.stats();
    comm.send(ctx.ints(1, 2, 3), ctx.next);
    comm.isend(ctx.ints(), ctx.next).wait();
    ctx.comm.send(ctx.ints(4), ctx.next);
    const after = comm.stats();
    const counted = [after.messagesSent - before.messagesSent, after.bytesSent - before.bytesSent];
    expectEqual(counted, [2, 12]);
    expectEqual([comm, comm, ctx.comm].map((c) => receiveInts(ctx, {}, c)), [[1, 2, 3], [], [4]]);
  },

  async "dup() keeps the ranks"(ctx: Context) {
    using copy = ctx.comm.dup({ info: ctx.info });
    using second = copy.dup({ info: ctx.info });
    await expectMembers(ctx, copy, ctx.ranks);
    await expectMembers(ctx, second, ctx.ranks);
  },

  async "split() groups by color, and orders by key and then by rank"(ctx: Context) {
    const { comm, rank, ranks, info } = ctx;
    for (const _ of range(ctx.byDepth(3, 8, 40))) {
      const colors = ranks.map(() => ctx.shared.pick([0, 0, 7, 7, 2 ** 31 - 1, undefined]));
      const keys = ranks.map(() => ctx.shared.int(-2, 2));
      const hasKey = ctx.shared.chance(0.7);
      using group = comm.split(colors[rank], hasKey ? { key: keys[rank], info } : { info });
      const members = ranks.filter((r) => colors[r] === colors[rank]);
      if (hasKey) members.sort((a, b) => keys[a] - keys[b]);
      if (colors[rank] === undefined) expectEqual(group, undefined);
      else await expectMembers(ctx, group, members);
    }
    expectEqual(comm.split(undefined), undefined);
    using alone = comm.split(rank, { info });
    await expectMembers(ctx, alone, [rank]);
  },

  async "a split can be split again, on some ranks only"(ctx: Context) {
    const { comm, rank, ranks, info } = ctx;
    using half = comm.split(rank % 2, { key: -rank, info });
    const members = ranks.filter((r) => r % 2 === rank % 2).reverse();
    if (rank % 2 === 0) {
      using quarter = half.split(half.rank % 2, { info });
      await expectMembers(ctx, quarter, members.filter((_, i) => i % 2 === half.rank % 2));
    }
    // The ranks have now made different numbers of communicators.
    using whole = comm.dup({ info });
    await expectMembers(ctx, whole, ranks);
    await expectMembers(ctx, half, members);
  },

  "collectives on two communicators may start in different orders"(ctx: Context) {
    using first = ctx.comm.dup({ info: ctx.info });
    using second = ctx.comm.dup({ info: ctx.info });
    const start = (comm: Communicator) => {
      const data = ctx.ints(comm === first ? 1 : 100);
      return { comm, request: comm.iallreduce(data, "sum", { into: data }) };
    };
    for (const { comm, request } of (ctx.rank % 2 ? [first, second] : [second, first]).map(start)) {
      expectElements(request.wait(), Int32Array.of(ctx.size * (comm === first ? 1 : 100)));
    }
  },

  "free() is local, and a freed communicator is FREED"(ctx: Context) {
    const { comm, rank, size } = ctx;
    const copy = comm.dup({ info: ctx.info });
    // Each rank frees only after the one before it has.
    if (rank > 0) comm.recv(ctx.ints(), { source: rank - 1 });
    copy.free();
    if (rank < size - 1) comm.send(ctx.ints(), rank + 1);
    copy.free();
    copy[Symbol.dispose]();
    const uses = [
      () => copy.barrier(),
      () => copy.allreduce(1, "sum"),
      () => copy.send(ctx.ints(), rank),
      () => copy.irecv(ctx.ints()),
      () => copy.iprobe(),
      () => copy.objects.bcast(1),
      () => copy.dup(),
    ];
    for (const use of uses) expectError(use, "FREED");
  },

  "requests that are under way outlive free()"(ctx: Context) {
    const copy = ctx.comm.dup({ info: ctx.info });
    const ones = new Int32Array(ctx.lengthUpTo(Int32Array, 100_000)).fill(1);
    const [sent, target, total] = [ones, new Int32Array(ones.length), ones].map((values) =>
      ctx.buffer(values).data
    );
    const requests = [
      copy.irecv(target),
      copy.isend(sent, ctx.next),
      copy.iallreduce(total, "sum", { into: total }),
    ];
    copy.free();
    for (const request of requests) request.wait();
    expectElements(target, ones);
    expectElements(total, ones.fill(ctx.size));
  },

  "communicators can be made and freed without end"(ctx: Context) {
    for (const step of range(ctx.byDepth(10, 150, 5000))) {
      using copy = ctx.comm.dup({ info: ctx.info });
      expectEqual(copy.allreduce(step, "max"), step);
    }
  },

  "cartesian() fills in zeros as squarely as it can"({ comm, size }: Context) {
    for (const count of [1, 2, 3]) {
      using grid = comm.cartesian(Array(count).fill(0));
      const spread = (dims: readonly number[]) => Math.max(...dims) - Math.min(...dims);
      expectEqual(grid.dims.reduce((a, b) => a * b), size);
      expectEqual([...grid.dims], grid.dims.toSorted((a, b) => b - a));
      expectEqual(spread(grid.dims), Math.min(...factorings(size, count).map(spread)));
    }
    using column = comm.cartesian([1, 0]);
    expectEqual([...column.dims], [1, size]);
  },

  async "a grid's coordinates, shifts and slices"(ctx: Context) {
    const { comm, rank, ranks, info } = ctx;
    for (const count of ctx.byDepth([2], [1, 2, 2, 3], [1, 2, 2, 2, 3, 3, 3, 4])) {
      const dims = ctx.shared.pick(factorings(ctx.size, count));
      const periodic = ctx.shared.chance(0.8) ? dims.map(() => ctx.shared.chance()) : undefined;
      const coords = allCoords(dims);
      const rankAt = (place: number[]) => {
        const wrapped = place.map((c, d) => periodic?.[d] ? (c + 100 * dims[d]) % dims[d] : c);
        const found = coords.findIndex((other) => other.join() === wrapped.join());
        return found < 0 ? PROC_NULL : found;
      };
      using grid = comm.cartesian(dims, { periodic, info });
      expectEqual([[...grid.dims], [...grid.coords]], [dims, coords[rank]]);
      await expectMembers(ctx, grid.comm, ranks);
      for (const d of range(count)) {
        const moved = (by: number) => coords[rank].with(d, coords[rank][d] + by);
        for (const by of [1, -1, 0, 2, -9]) {
          expectEqual(grid.rankAt(moved(by)), rankAt(moved(by)));
          expectEqual(grid.shift(d, by), { source: rankAt(moved(-by)), dest: rankAt(moved(by)) });
        }
        expectEqual(grid.shift(d), grid.shift(d, 1));
      }

      const keep = dims.map(() => ctx.shared.chance());
      const kept = (values) => values.filter((_, d) => keep[d]);
      using slice = grid.sub(keep);
      expectEqual([[...slice.dims], [...slice.coords]], [kept(dims), kept(coords[rank])]);
      const members = ranks.filter((r) =>
        coords[r].every((c, d) => keep[d] || c === coords[rank][d])
      );
      expectEqual(slice.comm.objects.allgather(rank), members);
      kept(range(count)).forEach((d, sliceDimension) =>
        expectEqual(members[slice.shift(sliceDimension).dest] ?? PROC_NULL, grid.shift(d).dest)
      );
    }
  },

  "disposing of a grid frees its communicator alone"({ comm }: Context) {
    const grid = comm.cartesian([0]);
    grid[Symbol.dispose]();
    expectError(() => grid.comm.barrier(), "FREED");
    comm.barrier();
  },

  "openFile() gives every rank the same file"(ctx: Context) {
    const path = new URL(import.meta.url);
    const contents = Deno.readFileSync(path);
    const file = ctx.comm.openFile(path, { read: true, info: ctx.info });
    const target = ctx.target(Uint8Array, 20);
    expectEqual([file.size(), file.readAtAll(20 * ctx.rank, target.data)], [contents.length, 20]);
    target.expect(contents.subarray(20 * ctx.rank, 20 * ctx.rank + 20));
    file.close();
  },
};
