import { Memory, MpiRequest, PROC_NULL, Region } from "../../mod.ts";
import { blank, type Context, pause } from "./context.ts";
import { expect, expectElements, expectEqual, expectError, labelled } from "./expect.ts";
import { concat, evenCounts, fold, identity, part, range, sample, sum, TYPES } from "./oracle.ts";
import { TestPart } from "./random_regions.ts";

/** The CUDA stand-in copies each run by itself, so there a slice of the suite keeps Regions short. */
export function regionLength(ctx: Context, type, bytes: number): number {
  return ctx.lengthUpTo(type, ctx.usesCuda && ctx.depth === 0 ? Math.min(bytes, 384) : bytes);
}

/** Runs `check` on random types, with lengths that are empty, short, and past the thresholds. */
async function forSizes(ctx: Context, rounds: number, check: (type, length: number) => unknown) {
  for (const round of range(rounds)) {
    const bytes = [96, 24_576, 0, 3072, 49_152][round % 5];
    const type = ctx.shared.pick(
      bytes > 4096 ? TYPES.filter((type) => type.BYTES_PER_ELEMENT > 2) : TYPES,
    );
    const length = regionLength(ctx, type, bytes);
    await labelled({ round, type, length }, () => check(type, length));
    ctx.release();
  }
}

/** Makes a call, or its twin. Every rank must draw alike. */
export function eitherWay(ctx: Context, owner: object, name: string, ...args: unknown[]) {
  return ctx.shared.chance() ? owner[name](...args) : owner[`i${name}`](...args).wait();
}

const COLLECTIVES =
  "bcast reduce allreduce scan exscan reduceScatter gather allgather alltoall scatter gatherv allgatherv alltoallv scatterv"
    .split(" ");

/** What each rank gives and gets in a collective whose blocks are about `length` long. */
function plan(ctx: Context, name: string, type, length: number) {
  const { rank, ranks, size } = ctx, root = ctx.shared.pick(ranks), varies = name.endsWith("v");
  const counts = ranks.map(() =>
    varies ? ctx.shared.pick([0, length >> 1, length, length]) : length
  );
  const isCut = /alltoall|catter/.test(name), folds = /reduce|scan/.test(name);
  const inputs = ranks.map((r) => sample(type, isCut ? sum(counts) : counts[r], [r], "sum", true));
  const folded = (end: number) =>
    end === 0 ? identity("sum", type, length) : fold("sum", inputs.slice(0, end));
  const toRoot = /^(reduce|gatherv?)$/.test(name), fromRoot = /^(bcast|scatterv?)$/.test(name);
  const blocks = inputs.map((input) => isCut ? part(input, counts, rank) : input);
  const whole = folds && folded(name === "scan" ? rank + 1 : name === "exscan" ? rank : size);
  const expected = folds
    ? (isCut ? part(whole, counts, rank) : whole)
    : fromRoot
    ? blocks[root]
    : concat(blocks);
  return {
    input: inputs[rank],
    expected: toRoot && rank !== root ? undefined : expected,
    counts,
    blocks,
    options: toRoot || fromRoot ? { root } : {},
    argument: folds ? ["sum"] : name === "alltoallv" ? [counts] : [],
  };
}

/** Blocks in a random order, with gaps. Returns their offsets, and a buffer's contents. */
function placed(ctx: Context, blocks) {
  const offsets = [];
  let end = 0;
  for (const i of ctx.own.chance(0.3) ? blocks.keys() : ctx.own.shuffled(blocks.keys())) {
    offsets[i] = end += ctx.own.pick([0, 0, 3]);
    end += blocks[i].length;
  }
  const values = blank(blocks[0].constructor, end + 2);
  blocks.forEach((block, i) => values.set(block, offsets[i]));
  return { offsets, values };
}

export const regionCases = {
  "a Region gathers and scatters what its layout names"(ctx: Context) {
    return forSizes(ctx, ctx.byDepth(3, 20, 200), (type, length) => {
      const values = sample(type, length, [ctx.rank]), source = new TestPart(ctx, values, true);
      expectEqual([source.part.type, source.part.length], [type, length]);
      expectElements(source.part.toArray(), values);
      const target = TestPart.target(ctx, type, length + ctx.own.pick([0, 6]), true);
      target.part.copyFrom(ctx.own.chance() ? source.part : ctx.buffer(values).data);
      target.expect(values);
    });
  },

  "messages between Regions, across the thresholds"(ctx: Context) {
    const { comm, next, previous: source } = ctx;
    return forSizes(ctx, ctx.byDepth(5, 25, 200), (type, length) => {
      const data = new TestPart(ctx, sample(type, length, [ctx.rank])).part;
      const target = TestPart.target(ctx, type, length + ctx.own.pick([0, 0, 12]));
      const ways = [
        () => comm.sendrecv(data, next, target.part, { source }),
        () => MpiRequest.waitAll([comm.irecv(target.part), comm.issend(data, next)])[0],
        () =>
          MpiRequest.waitAll([
            comm.sendInit(data, next).start(),
            comm.recvInit(target.part).start(),
          ])[1],
        () => [comm.irecv(target.part), comm.send(data, next)][0].wait(),
        () => [comm.irecv(target.part), comm.ssend(data, next)][0].wait(),
        () => {
          const request = comm.isend(data, next), message = comm.recv(target.part);
          request.wait();
          return message;
        },
      ];
      const message = ctx.own.pick(ways)();
      expectEqual([message.source, message.count], [source, length]);
      expect(message.data === target.part || !(target.part instanceof Region));
      target.expect(sample(type, length, [source]));
    });
  },

  "sendrecv between Regions of one buffer gives the old values"(ctx: Context) {
    const rows = regionLength(ctx, Float64Array, 24_000);
    for (const [from, to] of [[0, 1], [0, 0], [0, 2], [2, 0]]) {
      const valuesOf = (rank) => Float64Array.from(range(2 * rows + 2), (i) => i + rank / 8);
      const buffer = ctx.buffer(valuesOf(ctx.rank)), expected = valuesOf(ctx.rank);
      const column = (offset) =>
        Region.strided(buffer.data, { offset, count: [rows], strides: [2] });
      ctx.comm.sendrecv(column(from), ctx.next, column(to), { source: ctx.previous });
      for (const row of range(rows)) expected[to + 2 * row] = from + 2 * row + ctx.previous / 8;
      buffer.expect(expected);
    }
  },

  "a Region serves call after call"(ctx: Context) {
    const [data, target] = [
      TestPart.target(ctx, Int16Array, 12, true),
      TestPart.target(ctx, Int16Array, 18, true),
    ];
    for (const round of range(3)) {
      data.part.copyFrom(sample(Int16Array, 12, [ctx.rank, round]));
      const message = ctx.comm.sendrecv(data.part, ctx.next, target.part, { source: ctx.previous });
      expect(message.data === target.part && message.count === 12);
      target.expect(sample(Int16Array, 12, [ctx.previous, round]));
    }
  },

  "a Region may be received while its sender computes"(ctx: Context) {
    if (
      !ctx.onThreads || ctx.size === 1 ||
      Deno.permissions.querySync({ name: "ffi" }).state !== "granted"
    ) return;
    const flag = ctx.flag(),
      values = sample(Float64Array, regionLength(ctx, Float64Array, 147_456), [1]);
    if (ctx.rank === 0) {
      const request = ctx.comm.isend(new TestPart(ctx, values, true).part, 1);
      flag.wait("the receive needed its sender");
      request.wait();
    } else if (ctx.rank === 1) {
      const target = TestPart.target(ctx, Float64Array, values.length, true);
      pause(1);
      ctx.comm.recv(target.part);
      flag.raise();
      target.expect(values);
    }
  },

  "a Region that cannot be filled is refused, and left alone"(ctx: Context) {
    const { comm, rank } = ctx, buffer = ctx.target(Int32Array, 8);
    const twice = Region.indexed(buffer.data, [1, 5, 1]);
    expectError(() => comm.recv(twice), RangeError, "element 1", "twice");
    expectError(() => comm.iallgather(ctx.ints(), { into: twice }), RangeError, "twice");
    const short = Region.strided(buffer.data, { count: [2], strides: [3] });
    comm.send(twice, rank);
    expectError(() => comm.recv(short, { source: rank }), "TRUNCATED", 2);
    expectError(() => comm.allreduce(twice, "sum", { into: short }), RangeError, 2, 3);
    expectEqual(comm.recv(short, { source: PROC_NULL }).data, short);
    const request = comm.irecv(short, { tag: 9 });
    expect(request.cancel());
    expectError(() => request.wait(), "CANCELLED");
    buffer.expect();
  },

  "every collective takes Regions"(ctx: Context) {
    return forSizes(ctx, ctx.byDepth(2, 5, 30), async (type, length) => {
      for (const name of COLLECTIVES) {
        await labelled(name, () => {
          const { input, expected, counts, options, argument } = plan(ctx, name, type, length);
          const data = new TestPart(ctx, input),
            isInPlace = name === "bcast" ||
              (/^(allreduce|scan|exscan)$/.test(name) && ctx.own.chance(0.3));
          const scatters = name.startsWith("scatter"), wantsNew = !scatters && ctx.own.chance(0.25);
          const target = isInPlace
            ? data
            : expected && !wantsNew
            ? TestPart.target(ctx, type, expected.length)
            : undefined;
          if (name === "scatterv") options.sendCounts = counts;
          if (scatters) argument.push(target.part);
          else if (name !== "bcast") options.into = target?.part;
          const result = eitherWay(ctx, ctx.comm, name, data.part, ...argument, options);
          const got = result?.counts ? result.data : result;
          if (target) {
            expect(got === target.part, "the result is not the target");
            target.expect(expected);
          } else if (expected) expectElements(got, expected);
          else expectEqual(got, undefined);
          if (!isInPlace) data.expect();
        });
      }
    });
  },

  "a new result has the kind of a Region's base"(ctx: Context) {
    const base = ctx.ints(1, 2, 3, 4);
    const result = ctx.comm.allreduce(Region.indexed(base, [3, 0]), "max");
    expectEqual([result instanceof Memory, result.kind], [base instanceof Memory, base.kind]);
    expectElements(result, Int32Array.of(4, 1));
  },

  "every collective with counts takes offsets"(ctx: Context) {
    return forSizes(ctx, ctx.byDepth(2, 5, 40), async (type, length) => {
      for (const name of ["gatherv", "allgatherv", "alltoallv", "scatterv"]) {
        await labelled(name, () => {
          let { input, expected, counts, blocks, options, argument } = plan(
            ctx,
            name,
            type,
            length,
          );
          if (name === "alltoallv" || name === "scatterv") {
            ({ offsets: options.sendOffsets, values: input } = placed(
              ctx,
              ctx.ranks.map((r) => part(input, counts, r)),
            ));
          }
          const knowsCounts = ctx.shared.chance();
          if (name === "scatterv") options.sendCounts = counts;
          else if (expected) {
            ({ offsets: options.recvOffsets, values: expected } = placed(ctx, blocks));
            if (knowsCounts) options.recvCounts = blocks.map(({ length }) => length);
          } else if (knowsCounts) options.recvCounts = counts;
          const target = expected && TestPart.target(ctx, type, expected.length);
          if (name === "scatterv") argument.push(target.part);
          else options.into = target?.part;
          const result = eitherWay(
            ctx,
            ctx.comm,
            name,
            new TestPart(ctx, input).part,
            ...argument,
            options,
          );
          target?.expect(expected);
          if (options.recvOffsets) {
            expect(result.data === target.part);
            expectEqual(result.counts, blocks.map(({ length }) => length));
          }
        });
      }
    });
  },

  "offsets that cannot be right are refused"(ctx: Context) {
    const { comm, ranks, size } = ctx,
      into = ctx.target(Int32Array, 2 * size),
      own = ctx.ints(1, 2);
    const recvCounts = ranks.map(() => 2),
      call = (options) => () => comm.allgatherv(own, { recvCounts, ...options });
    expectError(call({ recvOffsets: ranks }), TypeError, "without into");
    expectError(
      call({ into: into.data, recvOffsets: ranks.map((r) => 2 * r + 1) }),
      RangeError,
      2 * size - 1,
      2 * size,
    );
    expectError(call({ into: into.data, sendOffsets: ranks }), TypeError, "sendOffsets");
    if (size > 1) {
      expectError(call({ into: into.data, recvOffsets: ranks }), RangeError, "ranks 0 and 1");
      expectError(
        call({ into: into.data, recvOffsets: ranks, recvCounts: undefined }),
        RangeError,
        "overlap",
      );
    }
    into.expect();
  },

  "alltoallw moves parts of any type and layout, across the thresholds"(ctx: Context) {
    const { rank, ranks, size } = ctx;
    return forSizes(ctx, ctx.byDepth(3, 10, 60), (type, length) => {
      const table = range(size * size).map((pair) =>
        ctx.shared.chance(0.2)
          ? undefined
          : sample(ctx.shared.pick([type, Float64Array]), length, [pair])
      );
      const sends = ranks.map((r) => table[rank * size + r]).map((values) =>
        values && new TestPart(ctx, values).part
      );
      const expected = ranks.map((r) => table[r * size + rank]);
      const targets = expected.map((values) =>
        values && TestPart.target(ctx, values.constructor, length)
      );
      expectEqual(
        eitherWay(ctx, ctx.comm, "alltoallw", sends, targets.map((target) => target?.part)),
        undefined,
      );
      targets.forEach((target, r) => target?.expect(expected[r]));
    });
  },

  "alltoallw transposes in place, and refuses targets that overlap"(ctx: Context) {
    const { comm, rank, ranks, size } = ctx, side = ctx.usesCuda ? 5 : 40, columns = side * size;
    const at = (row, column) => row * columns + column;
    const slab = (value) =>
      Float64Array.from(
        range(side * columns),
        (i) => value(rank * side + Math.floor(i / columns), i % columns),
      );
    const buffer = ctx.buffer(slab(at));
    const blocks = (strides) =>
      ranks.map((r) =>
        Region.strided(buffer.data, { offset: r * side, count: [side, side], strides })
      );
    const [sends, targets] = [blocks([columns, 1]), blocks([1, columns])];
    for (const expected of [slab((row, column) => at(column, row)), slab(at)]) {
      eitherWay(ctx, comm, "alltoallw", sends, targets);
      buffer.expect(expected);
    }
    expectError(() => comm.alltoallw(sends, []), RangeError, "targets", size);
    if (size === 1) return;
    expectError(
      () => comm.alltoallw(sends, targets.with(0, sends[1])),
      RangeError,
      "targets[0] and targets[1]",
      side,
    );
  },

  "exactSum and exactDot take Regions"(ctx: Context) {
    const values = sample(
      Float64Array,
      ctx.usesCuda ? 60 : 8256 * ctx.byDepth(1, ctx.size, ctx.size),
      [1],
      "sum",
      true,
    );
    const own = part(values, evenCounts(values.length, ctx.size), ctx.rank);
    const { part: region } = new TestPart(ctx, own, true);
    expectEqual(ctx.comm.exactSum(region), ctx.comm.exactSum(own));
    expectEqual(ctx.comm.exactDot(own, region), ctx.comm.exactDot(own, own));
  },
};
