import type { Random } from "../support/random.ts";
import type { Context } from "./context.ts";
import { expectEqual, expectError } from "./expect.ts";
import { range } from "./oracle.ts";

const { MAX_VALUE, MIN_VALUE, EPSILON } = Number;

/** A finite number, in units of 2^-1074. */
function toUnits(value: number): bigint {
  const [bits] = new BigUint64Array(Float64Array.of(Math.abs(value)).buffer);
  const exponent = bits >> 52n, fraction = bits & (1n << 52n) - 1n;
  const units = exponent === 0n ? fraction : (fraction | 1n << 52n) << exponent - 1n;
  return value < 0 ? -units : units;
}

/** Adds in BigInt, and leaves the rounding to the parser of decimals. */
function sumByBigInt(terms: Iterable<number>): number {
  let units = 0n;
  for (const term of terms) units += toUnits(term);
  return Number(`${units * 5n ** 1074n}e-1074`);
}

/** Terms of both signs whose exponents span up to `spread`, many of which cancel. */
function awkwardTerms(random: Random, count: number, spread: number): number[] {
  const lowest = -1074 + random.int(0, 2096 - spread), terms: number[] = [];
  while (terms.length < count) {
    const fraction = 1 +
      (random.int(0, 2 ** 26 - 1) * 2 ** 26 + random.int(0, 2 ** 26 - 1)) * EPSILON;
    const fresh = random.pick([1, -1]) * fraction * 2 ** (lowest + random.int(0, spread));
    terms.push(terms.length > 0 && random.chance(0.3) ? -random.pick(terms) : fresh);
  }
  return terms;
}

/** This rank's terms, dealt at random. */
function dealt<T>(ctx: Context, terms: T[]): T[] {
  return terms.filter(() => ctx.shared.int(0, ctx.size - 1) === ctx.rank);
}

export const exactCases = {
  "exactSum() rounds the sum of BigInt arithmetic, however the terms are dealt"(ctx: Context) {
    for (const _ of range(ctx.byDepth(6, 40, 400))) {
      const count = ctx.shared.pick([1, 2, 7, 100, 3000]);
      const terms = awkwardTerms(ctx.shared, count, ctx.shared.pick([0, 3, 60, 200, 2096]));
      expectEqual(ctx.comm.exactSum(Float64Array.from(dealt(ctx, terms))), sumByBigInt(terms));
    }
    const singles = range(2501).map((i) => Math.fround(Math.tan(i) ** 9));
    expectEqual(ctx.comm.exactSum(Float32Array.from(dealt(ctx, singles))), sumByBigInt(singles));
  },

  "exactSum() at ties, overflow, subnormals and values that are not finite"(ctx: Context) {
    const cases = [
      [[], 0],
      [[-0, -0], 0],
      [[1, EPSILON / 2], 1],
      [[1 + EPSILON, EPSILON / 2], 1 + 2 * EPSILON],
      [[1, EPSILON / 2, MIN_VALUE], 1 + EPSILON],
      [[-1, -EPSILON / 2, -MIN_VALUE], -1 - EPSILON],
      [[-1 - EPSILON, -EPSILON / 2, MIN_VALUE], -1 - EPSILON],
      [[MAX_VALUE, MIN_VALUE, MAX_VALUE, -MAX_VALUE, -MAX_VALUE], MIN_VALUE],
      [[MAX_VALUE, 2 ** 970, -MIN_VALUE], MAX_VALUE],
      [[-MAX_VALUE, -(2 ** 970)], -Infinity],
      [[...Array(5000).fill(MAX_VALUE), ...Array(4999).fill(-MAX_VALUE)], MAX_VALUE],
      [Array(4096).fill(EPSILON - 2), 4096 * (EPSILON - 2)],
      [[Infinity, -MAX_VALUE, -MAX_VALUE], Infinity],
      [[Infinity, 1, -Infinity], NaN],
      [[1, NaN], NaN],
    ];
    for (const [terms, sum] of cases) {
      expectEqual(ctx.comm.exactSum(Float64Array.from(dealt(ctx, terms))), sum);
    }
  },

  "exactDot() adds the rounded products exactly"(ctx: Context) {
    const pairs = range(2999).map((i) => [Math.tan(i) ** 7, Math.sin(i)]), own = dealt(ctx, pairs);
    const [a, b] = [0, 1].map((side) => Float64Array.from(own, (pair) => pair[side]));
    expectEqual(ctx.comm.exactDot(a, b), sumByBigInt(pairs.map(([x, y]) => x * y)));
    const lengths = [2, 3].map((length) => new Float64Array(length));
    expectError(() => ctx.comm.exactDot(...lengths), RangeError, 2, 3);
    expectError(
      () => ctx.comm.exactSum(new Int32Array(1)),
      TypeError,
      "Int32Array",
      "Float64Array",
    );
  },

  "minloc and maxloc give the lowest rank with the extreme value, and NaN wins"(ctx: Context) {
    for (const _ of range(20)) {
      const values = ctx.ranks.map(() => ctx.shared.pick([1, 2, 2, -3, -Infinity, Infinity, NaN]));
      for (const [op, pick] of [["minloc", Math.min], ["maxloc", Math.max]]) {
        const value = pick(...values), rank = values.findIndex((own) => Object.is(own, value));
        expectEqual(ctx.comm.allreduce(values[ctx.rank], op), { value, rank });
      }
    }
    expectError(() => ctx.comm.allreduce(ctx.ints(1), "minloc"), TypeError, "on a number");
  },
};
