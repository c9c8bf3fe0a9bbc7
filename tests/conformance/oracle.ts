// The inputs of the suite and their serial results. Nothing here uses the library.
import type { ArrayType, TypedArray } from "../../mod.ts";
import { Random } from "../support/random.ts";

export const FLOAT_TYPES: ArrayType[] = [Float16Array, Float32Array, Float64Array];
export const TYPES: ArrayType[] = [
  ...[Int8Array, Uint8Array, Uint8ClampedArray, Int16Array, Uint16Array, Int32Array, Uint32Array],
  ...[BigInt64Array, BigUint64Array, ...FLOAT_TYPES],
];
const BITWISE_OPS = ["band", "bor", "bxor"];
export const LOGICAL_OPS = ["land", "lor", "lxor"];
const NUMERIC_OPS = ["sum", "prod", "min", "max", ...LOGICAL_OPS];

// Inputs repeat after this many elements, which makes long ones cheap to make and to fold. It is
// a multiple of every user operation's width, and shares no factor with any block size.
const PERIOD = 3 * 167;

const isBig = (type: ArrayType) => type === BigInt64Array || type === BigUint64Array;
const elementOf = (type: ArrayType, value: number) => isBig(type) ? BigInt(value) : value;

/** Neither commutes nor associates, so only the left fold in rank order gives the right result. */
export const USER_OPS = {
  horner: {
    combine(accumulator, next) {
      const three = elementOf(accumulator.constructor, 3);
      for (let i = 0; i < next.length; i++) accumulator[i] = next[i] - three * accumulator[i];
    },
  },
  rotate: {
    width: 3,
    combine(accumulator, next) {
      if (next.length % 3 !== 0 || accumulator.length !== next.length) {
        throw new Error(`Width 3, but parts of ${accumulator.length} and ${next.length} elements`);
      }
      for (let i = 0; i < next.length; i += 3) {
        const first = accumulator[i];
        accumulator[i] = accumulator[i + 1] - next[i];
        accumulator[i + 1] = accumulator[i + 2] + next[i + 1];
        accumulator[i + 2] = first - next[i + 2];
      }
    },
  },
};

export function builtinOps(type: ArrayType): string[] {
  return FLOAT_TYPES.includes(type) ? NUMERIC_OPS : [...NUMERIC_OPS, ...BITWISE_OPS];
}

function tile(period: TypedArray, length: number): TypedArray {
  const whole = new period.constructor(length);
  whole.set(period.subarray(0, length));
  for (let filled = PERIOD; filled < length; filled *= 2) whole.copyWithin(filled, 0, filled);
  return whole;
}

const SPECIAL_FLOATS = [NaN, 0, -0, 0, -0, Infinity, -Infinity, 6e-8, 1e-45, 5e-324, 65504, 3e38];

/**
 * One rank's input. With `exact`, floats are such that every order of folding gives the same bits;
 * otherwise nearly every step rounds, and NaN, infinities, zeros and subnormals occur.
 */
export function sample(type: ArrayType, length: number, seeds: number[], op = "", exact = false) {
  const random = new Random(...seeds);
  const period = new type(Math.min(length, PERIOD));
  const isFloat = FLOAT_TYPES.includes(type);
  const isLogical = LOGICAL_OPS.includes(op);
  for (let i = 0; i < period.length; i++) {
    if (isLogical && random.chance(i % 2 ? 0.15 : 0.85)) continue;
    if (isFloat && exact) {
      period[i] = op === "prod" ? random.pick([1, -1, 1, -1, 2, 0.5]) : random.int(-15, 15);
    } else if (isFloat) {
      // Specials gather at every seventh place, so that they meet each other too.
      const isSpecial = random.chance(i % 7 === 2 ? 0.8 : 0.01);
      period[i] = isSpecial
        ? random.pick(SPECIAL_FLOATS)
        : (random.float() - 0.5) * 2 ** random.int(-3, 6);
    } else if (isBig(type)) {
      // Some have only high bits, which a test of the low word alone would take for zero.
      const low = random.chance(0.2) ? 0 : random.uint32();
      period[i] = BigInt(random.uint32()) << 32n | BigInt(low);
    } else if (type === Uint8ClampedArray) {
      period[i] = random.logInt(255);
    } else {
      period[i] = random.uint32() << (random.chance(0.2) ? 8 * (type.BYTES_PER_ELEMENT - 1) : 0);
    }
  }
  return tile(period, length);
}

const isTrue = (value: number | bigint) => value !== 0 && value !== 0n;

const STEPS = {
  sum: (a, b) => a + b,
  prod: (a, b, type) => type === Int32Array || type === Uint32Array ? Math.imul(a, b) : a * b,
  min: (a, b, type) => isBig(type) ? (a < b ? a : b) : Math.min(a, b),
  max: (a, b, type) => isBig(type) ? (a > b ? a : b) : Math.max(a, b),
  land: (a, b, type) => elementOf(type, Number(isTrue(a) && isTrue(b))),
  lor: (a, b, type) => elementOf(type, Number(isTrue(a) || isTrue(b))),
  lxor: (a, b, type) => elementOf(type, Number(isTrue(a) !== isTrue(b))),
  band: (a, b) => a & b,
  bor: (a, b) => a | b,
  bxor: (a, b) => a ^ b,
};

/** The left fold of whole arrays. Storing each step in the array rounds, wraps or saturates it. */
export function fold(op: string, [first, ...rest]: TypedArray[]): TypedArray {
  const type = first.constructor;
  const result = LOGICAL_OPS.includes(op)
    ? first.map((value) => elementOf(type, Number(isTrue(value))))
    : first.slice();
  for (const next of rest) {
    if (op in USER_OPS) USER_OPS[op].combine(result, next);
    else for (let i = 0; i < next.length; i++) result[i] = STEPS[op](result[i], next[i], type);
  }
  return result;
}

/** The fold of `ranks` arrays from `sample`, which `inputOf(rank, length)` makes. */
export function foldSamples(op: string, ranks: number, length: number, inputOf) {
  const periods = Array.from({ length: ranks }, (_, r) => inputOf(r, Math.min(length, PERIOD)));
  return tile(fold(op, periods), length);
}

function extremes(type: ArrayType) {
  if (FLOAT_TYPES.includes(type)) return [-Infinity, Infinity];
  const span = 1n << BigInt(8 * type.BYTES_PER_ELEMENT);
  const least = type.name.includes("Uint") ? 0n : -span / 2n;
  return [least, least + span - 1n].map((value) => isBig(type) ? value : Number(value));
}

/** What exscan gives rank 0. */
export function identity(op: string, type: ArrayType, length: number): TypedArray {
  const [least, greatest] = extremes(type);
  const one = elementOf(type, 1);
  const allBits = least < 0 ? -one : greatest;
  const value = { prod: one, land: one, min: greatest, max: least, band: allBits }[op];
  return new type(length).fill(value ?? elementOf(type, 0));
}

export function sum(counts: readonly number[]): number {
  return counts.reduce((total, count) => total + count, 0);
}

export function range(length: number): number[] {
  return Array.from({ length }, (_, i) => i);
}

export function evenCounts(length: number, ranks: number): number[] {
  return range(ranks).map((rank) => Math.floor((length + ranks - 1 - rank) / ranks));
}

/** Part number `index` of an array that is cut into parts of the given lengths. */
export function part(array: TypedArray, counts: readonly number[], index: number): TypedArray {
  const start = sum(counts.slice(0, index));
  return array.subarray(start, start + counts[index]);
}

export function concat(parts: TypedArray[]): TypedArray {
  const whole = new parts[0].constructor(sum(parts.map(({ length }) => length)));
  parts.reduce((offset, next) => (whole.set(next, offset), offset + next.length), 0);
  return whole;
}
