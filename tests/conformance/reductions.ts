import { checkCall, REDUCTIONS } from "./collective_calls.ts";
import type { Context } from "./context.ts";
import { expectElements, expectEqual, expectError, labelled } from "./expect.ts";
import { builtinOps, FLOAT_TYPES, fold, identity, sample, TYPES, USER_OPS } from "./oracle.ts";

/** Rank r gives `values[r]`, or `filler` past their end. The results are worked out by hand. */
const KNOWN_RESULTS = [
  { type: Int8Array, op: "sum", values: [127, 1], filler: 0, result: -128 },
  { type: Uint8Array, op: "sum", values: [200, 100], filler: 0, result: 44 },
  { type: Uint8ClampedArray, op: "sum", values: [200, 100], filler: 0, result: 255 },
  { type: Uint8ClampedArray, op: "prod", values: [16, 16], filler: 1, result: 255 },
  { type: Int16Array, op: "prod", values: [256, 257], filler: 1, result: 256 },
  { type: Int32Array, op: "prod", values: [2 ** 31 - 1, 2 ** 31 - 1], filler: 1, result: 1 },
  { type: Uint32Array, op: "max", values: [2 ** 31, 1], filler: 0, result: 2 ** 31 },
  {
    type: BigInt64Array,
    op: "sum",
    values: [2n ** 63n - 1n, 1n],
    filler: 0n,
    result: -(2n ** 63n),
  },
  { type: BigUint64Array, op: "min", values: [2n ** 63n, 5n], filler: 9n, result: 5n },
  { type: Int32Array, op: "land", values: [2, 4], filler: 8, result: 1 },
  { type: Int32Array, op: "lxor", values: [2, 4], filler: 0, result: 0 },
  { type: Float32Array, op: "lor", values: [-0, 0], filler: 0, result: 0 },
  { type: Float64Array, op: "land", values: [NaN, 0.5], filler: -1, result: 1, ordered: true },
  { type: Float16Array, op: "sum", values: [2048, 1], filler: 1, result: 2048, ordered: true },
  {
    type: Float32Array,
    op: "sum",
    values: [2 ** 24, 1],
    filler: 1,
    result: 2 ** 24,
    ordered: true,
  },
  {
    type: Float64Array,
    op: "sum",
    values: [2 ** 53, 1],
    filler: 1,
    result: 2 ** 53,
    ordered: true,
  },
  ...FLOAT_TYPES.flatMap((type) => [
    { type, op: "sum", values: [-0, -0], filler: -0, result: -0, ordered: true },
    { type, op: "min", values: [0, -0], filler: 0, result: -0 },
    { type, op: "max", values: [-0, 0], filler: -0, result: 0 },
    { type, op: "min", values: [1, NaN], filler: -1, result: NaN },
    { type, op: "max", values: [NaN, 1], filler: Infinity, result: NaN },
  ]),
];

const EXACT = {
  sum: (values: bigint[]) => values.reduce((a, b) => a + b, 0n),
  prod: (values: bigint[]) => values.reduce((a, b) => a * b, 1n),
};

export const reductionCases = {
  async "every operation on every type"(ctx: Context) {
    for (const type of TYPES) {
      for (const op of [...builtinOps(type), ...Object.keys(USER_OPS)]) {
        const names = REDUCTIONS.filter((name) => name !== "exscan" || !(op in USER_OPS));
        // Short ones take a scalar path, long ones the vector kernels, with a remainder.
        const bytes = ctx.byDepth([ctx.shared.pick([24, 5000])], [24, 5000], [24, 1000, 70_000]);
        for (const length of bytes.map((count) => ctx.lengthUpTo(type, count) | 1)) {
          for (const name of ctx.depth > 1 ? names : [ctx.shared.pick(names)]) {
            await checkCall(ctx, ctx.comm, { name, type, op, length });
          }
        }
      }
    }
  },

  async "float sums have the same bits at every length"(ctx: Context) {
    for (const type of ctx.depth > 0 ? FLOAT_TYPES : [Float32Array]) {
      for (const length of ctx.lengths(type)) {
        const given = { name: "allreduce", type, op: "sum", length, nonblocking: false };
        await checkCall(ctx, ctx.comm, given);
      }
    }
  },

  async "a user operation gets whole groups, however a long buffer is cut"(ctx: Context) {
    for (const name of ["reduce", "allreduce", "scan", "reduceScatter"]) {
      const type = ctx.shared.pick([Uint8Array, Int16Array, Float32Array, Float64Array]);
      const length = ctx.lengthUpTo(type, ctx.byDepth(70_000, 300_000, 1_100_000));
      await checkCall(ctx, ctx.comm, { name, type, op: "rotate", length });
    }
  },

  async "exscan gives rank 0 the identity"(ctx: Context) {
    for (const type of ctx.depth > 0 ? TYPES : [Uint8ClampedArray, BigInt64Array, Float32Array]) {
      for (const op of builtinOps(type)) {
        await checkCall(ctx, ctx.comm, { name: "exscan", type, op, length: 2 });
      }
    }
  },

  async "wrapping, saturation, rounding, NaN and signed zeros"(ctx: Context) {
    if (ctx.size < 2) return;
    for (const { type, op, values, filler, result, ordered } of KNOWN_RESULTS) {
      const isLibrarys = ordered || (!ctx.isChecked && (op === "min" || op === "max"));
      if (isLibrarys && !ctx.ordered) continue;
      for (const length of [1, 259, ctx.lengthUpTo(type, ctx.byDepth(5000, 40_000, 400_000))]) {
        const { data } = ctx.buffer(new type(length).fill(values[ctx.rank] ?? filler));
        await labelled(
          { type, op, length },
          () =>
            expectElements(
              ctx.comm.allreduce(data, op, { into: data }),
              new type(length).fill(result),
            ),
        );
      }
      ctx.release();
    }
  },

  async "a number reduces as a Float64, and a bigint as an Int64 that never wraps"(ctx: Context) {
    const { comm, rank, size } = ctx;
    for (const type of [Float64Array, BigInt64Array]) {
      for (const op of builtinOps(type)) {
        const seed = ctx.shared.uint32();
        const inputs = ctx.ranks.map((r) => sample(type, 4, [seed, r], op, !ctx.ordered));
        for (const i of ctx.depth > 0 ? [0, 1, 2, 3] : [1]) {
          const upTo = (end: number) =>
            (end ? fold(op, inputs.slice(0, end)) : identity(op, type, 4))[i];
          const [value, root] = [inputs[rank][i], i % size];
          await labelled({ type, op }, () => {
            const check = (call: () => unknown, end: number) => {
              const exact = type === BigInt64Array &&
                EXACT[op]?.(inputs.slice(0, end).map((a) => a[i]));
              const overflows = typeof exact === "bigint" && exact !== upTo(end);
              if (overflows && ctx.isChecked) expectError(call, RangeError, `${exact}`);
              else expectEqual(call(), upTo(end));
            };
            check(() => comm.allreduce(value, op), size);
            if (rank === root) check(() => comm.reduce(value, op, { root }), size);
            else expectEqual(comm.reduce(value, op, { root }), undefined);
            check(() => comm.scan(value, op), rank + 1);
            check(() => comm.exscan(value, op), rank);
          });
        }
      }
    }
    expectEqual(comm.reduce(1, "sum"), rank === 0 ? size : undefined);
  },

  "an array that combine returns is the result"(ctx: Context) {
    const combine = (a, b) => {
      const [left, right] = [a, b].map((part) => part.toArray?.() ?? part);
      return left.map((x, i) => 2 * x + right[i]);
    };
    const expected = ctx.ranks.reduce((total, rank) => 2 * total + rank + 1, 0);
    for (const length of [3, ctx.lengthUpTo(Int32Array, 70_000)]) {
      const { data } = ctx.buffer(new Int32Array(length).fill(ctx.rank + 1));
      ctx.comm.allreduce(data, { combine }, { into: data });
      expectElements(data, new Int32Array(length).fill(expected));
    }
  },

  "a bitwise operation on floats is a TypeError"(ctx: Context) {
    for (const op of ["band", "bor", "bxor"]) {
      expectError(() => ctx.comm.allreduce(1, op), TypeError, op);
      for (const type of FLOAT_TYPES) {
        const { data } = ctx.target(type, 3);
        for (const name of REDUCTIONS.flatMap((name) => [name, `i${name}`])) {
          expectError(() => ctx.comm[name](data, op), TypeError, op, type.name);
        }
      }
    }
  },

  "a user operation is called as a method, on host memory of the input's class"(ctx: Context) {
    const { data } = ctx.buffer(Float64Array.of(ctx.rank + 1));
    const op = {
      scale: 10,
      combine(...parts) {
        expectEqual(parts.map((part) => part.constructor), [data.constructor, data.constructor]);
        const [accumulator, next] = parts.map((part) => part.array ?? part);
        next.forEach((value, i) => accumulator[i] = (accumulator[i] * this.scale + value) % 9973);
      },
    };
    const expected = ctx.ranks.reduce((digits, rank) => (digits * 10 + rank + 1) % 9973, 0);
    expectElements(ctx.comm.allreduce(data, op, { into: data }), Float64Array.of(expected));
  },
};
