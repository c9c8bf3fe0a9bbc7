// Bundles, "avg", booleans, and room to spare in `into`.
import { Memory, MpiRequest, Region, type TypedArray } from "../../mod.ts";
import type { Context } from "./context.ts";
import { expect, expectElements, expectEqual, expectError, labelled } from "./expect.ts";
import { builtinOps, concat, FLOAT_TYPES, fold, range, sample, sum, TYPES } from "./oracle.ts";

const ended = (result: unknown) => result instanceof MpiRequest ? result.wait() : result;

function reduced({ size }: Context, op: string, inputs: TypedArray[]) {
  return op === "avg" ? fold("sum", inputs).map((total) => total / size) : fold(op, inputs);
}

function checkBundle(ctx: Context, name: string, output: string): void {
  const { comm, rank, shared } = ctx, isBcast = name.endsWith("bcast");
  const op = shared.pick(["avg", "avg", ...builtinOps(Float32Array)]),
    root = shared.pick(ctx.ranks);
  const types = [0, 1].map(() => shared.pick(op === "avg" ? FLOAT_TYPES : TYPES));
  const members = range(shared.pick([1, 3, 6])).map(() => {
    const type = shared.pick(types), seed = shared.uint32();
    const length = shared.pick([0, 1, 5, 5, 300, ctx.lengthUpTo(type, 33_000)]);
    const inputs = ctx.ranks
      .map((r) => sample(type, length, [seed, r], op === "avg" ? "sum" : op, !ctx.ordered));
    const input = ctx.buffer(inputs[rank]), isInPlace = isBcast || output === "in place";
    const expected = isBcast ? inputs[root] : reduced(ctx, op, inputs);
    return { input, target: isInPlace ? input : ctx.target(type, length), expected };
  });
  const isList = shared.chance(), names = members.map((_, i) => isList ? i : `t${i}`);
  const bundleOf = (side: string) => {
    const entries = members.map((member, i) => [names[i], member[side].data]);
    return isList ? entries.map(([, data]) => data) : Object.fromEntries(ctx.own.shuffled(entries));
  };
  const bundle = bundleOf("input");
  const into = isBcast || output === "in place" ? bundle : output === "into" && bundleOf("target");
  const options = { ...!name.endsWith("allreduce") && { root }, ...into && !isBcast && { into } };
  const result = ended(isBcast ? comm[name](bundle, options) : comm[name](bundle, op, options));
  if (/^i?reduce/.test(name) && rank !== root) {
    expectEqual(result, undefined);
    return members.forEach(({ target }) => target.expect());
  }
  expect(into ? result === into : Array.isArray(result) === isList, "the result is another thing");
  members.forEach(({ input, target, expected }, i) => {
    if (target !== input) input.expect();
    if (into) return target.expect(expected);
    expectElements(result[names[i]], expected);
    expectEqual(result[names[i]].kind, input.data.kind);
    if (input.data instanceof Memory) result[names[i]].free();
  });
}

export const bundleCases = {
  "avg and a longer into serve Regions, across the thresholds"(ctx: Context) {
    const { comm, rank, size } = ctx;
    for (const run of [1, ctx.lengthUpTo(Float64Array, 24_000)]) {
      // Runs with a gap after each. The gaps, and runs that get nothing, keep their 9.
      const runs = (values: number[]) =>
        concat(values.flatMap((value) => [new Float64Array(run).fill(value), Float64Array.of(9)]));
      const regionOf = ({ data }, count: number) =>
        Region.strided(data, { count: [count, run], strides: [run + 1, 1] });
      const own = ctx.buffer(runs([rank, 1])), region = regionOf(own, 2);
      const blocks = ctx.ranks.flatMap((r) => [r, 1]),
        all = ctx.buffer(runs(Array(2 * size + 1).fill(9)));
      const into = regionOf(all, 2 * size + 1), dense = ctx.target(Float64Array, into.length);
      expect(comm.allgatherv(region, { into }).data === into);
      all.expect(runs([...blocks, 9]));
      expectEqual(comm.allgatherv(region, { into: dense.data }).data.length, 2 * size * run);
      comm.allreduce(region, "avg", { into: region });
      own.expect(runs([sum(ctx.ranks) / size, 1]));
    }
  },

  async "a call on a bundle gives what a call on each buffer would"(ctx: Context) {
    for (const turn of range(ctx.byDepth(1, 3, 24))) {
      for (
        const [i, name] of ["allreduce", "iallreduce", "reduce", "ireduce", "bcast", "ibcast"]
          .entries()
      ) {
        const output = ["in place", "new", "into"][(i + turn) % 3];
        await labelled({ name, output }, () => checkBundle(ctx, name, output));
        ctx.release();
      }
    }
  },

  "bundles of one shape may be under way together, and may be empty"(ctx: Context) {
    const { comm, size } = ctx;
    const requests = range(3).map((i) => comm.iallreduce([ctx.ints(i), ctx.ints(1, 2)], "sum"));
    MpiRequest.waitAll(requests).forEach(([first, second], i) => {
      expectElements(first, Int32Array.of(i * size));
      expectElements(second, Int32Array.of(size, 2 * size));
    });
    expectEqual([comm.allreduce([], "sum"), comm.ibcast({}).wait()], [[], {}]);
  },

  "records of numbers, booleans and avg"(ctx: Context) {
    const { comm, rank, size } = ctx, total = sum(ctx.ranks), last = size - 1;
    const own = rank % 2 ? { loss: rank, seen: 2 } : { seen: 2, loss: rank };
    expectEqual(comm.allreduce(own, "sum"), { loss: total, seen: 2 * size });
    expectEqual(comm.iallreduce(own, "avg").wait(), { loss: total / size, seen: 2 });
    expectEqual(comm.reduce(own, "max"), rank === 0 ? { loss: last, seen: 2 } : undefined);
    expectEqual(comm.bcast(own, { root: last }), { loss: last, seen: 2 });
    expectEqual(own.loss, rank);

    const answers = ["land", "lor", "lxor"].map((op) => comm.allreduce(rank > 0, op));
    expectEqual(answers, [false, size > 1, size % 2 === 0]);
    expectEqual(comm.reduce(true, "land"), rank === 0 ? true : undefined);

    expectEqual(comm.allreduce(rank, "avg"), total / size);
    expectEqual(comm.allreduce(rank, "sum"), total);
    const type = ctx.shared.pick(FLOAT_TYPES), length = size * ctx.shared.pick([2, 700]);
    const inputs = ctx.ranks.map((r) => sample(type, length, [r], "sum", !ctx.ordered));
    const mean = reduced(ctx, "avg", inputs), { data } = ctx.buffer(inputs[rank]);
    expectElements(comm.iallreduce(data, "avg").wait(), mean);
    const part = mean.subarray(rank * length / size, (rank + 1) * length / size);
    expectElements(comm.reduceScatter(data, "avg"), part);
    if (comm.reduce(data, "avg", { into: data })) expectElements(data, mean);
  },

  "bundles, booleans and avg refuse what they cannot do"(ctx: Context) {
    const { comm } = ctx, ints = ctx.ints(1, 2), floats = ctx.target(Float32Array, 2).data;
    expectError(() => comm.allreduce(ints, "avg"), TypeError, "avg", "Int32Array");
    expectError(() => comm.allreduce(1n, "avg"), TypeError, "avg");
    expectError(() => comm.scan(floats, "avg"), TypeError, "avg", "scan");
    expectError(() => comm.allreduce(true, "sum"), TypeError, '"sum"', "land");
    expectError(() => comm.allreduce([floats, ints], "avg"), TypeError, "Int32Array");
    expectError(() => comm.allreduce([ints, floats], "bor"), TypeError, "Float32Array");
    expectError(() => comm.allreduce([ints], { combine() {} }), TypeError, "bundle");
    expectError(() => comm.allreduce({ ints, n: 1 }, "sum"), TypeError, "data.n");
    expectError(() => comm.allreduce({ n: 1, ints }, "sum"), TypeError, "data.ints");
    expectError(() => comm.allreduce({ n: 1 }, "sum", { into: { n: 1 } }), TypeError, "into");
    const sumInto = (into: unknown) => () => comm.allreduce({ ints }, "sum", { into });
    expectError(sumInto({ floats }), TypeError, "{ floats }", "{ ints }");
    expectError(sumInto([ints]), TypeError, "a list of 1");
    expectError(sumInto({ ints: floats }), TypeError, "into.ints", "Float32Array");
    expectError(sumInto({ ints: ctx.ints(1, 2, 3) }), RangeError, 2, 3);
    const { data: long } = ctx.target(Float64Array, 5000), tied = { a: long, b: long };
    expectError(() => comm.allreduce(tied, "sum", { into: tied }), RangeError, "data.a", "data.b");
  },

  "a v-collective fills the start of a longer into, across the thresholds"(ctx: Context) {
    const { comm, rank, size, shared } = ctx;
    for (const name of ["gatherv", "allgatherv", "alltoallv"].flatMap((n) => [n, `i${n}`])) {
      const counts = ctx.ranks.map(() => shared.pick([0, 2, ctx.lengthUpTo(Int32Array, 20_000)]));
      const blocks = counts.map((count, r) => sample(Int32Array, count, [r])), all = concat(blocks);
      const into = ctx.target(Int32Array, all.length + 3), toEach = name.endsWith("alltoallv");
      const options = { into: into.data, ...shared.chance() && { recvCounts: counts } };
      const { data } = ctx.buffer(concat(Array(toEach ? size : 1).fill(blocks[rank])));
      const args = toEach ? [data, Array(size).fill(counts[rank])] : [data];
      const result = ended(comm[name](...args, options));
      into.expect(result && all, `${name}'s into`);
      if (result) expectElements(result.data, all);
    }
  },
};
