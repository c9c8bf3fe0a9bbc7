import type { TypedArray } from "./element_types.ts";

/** The built-in reductions: arithmetic, logical (giving 0 or 1) and bitwise (integers only). */
export type BuiltinOp =
  | "sum"
  | "prod"
  | "min"
  | "max"
  | "land"
  | "lor"
  | "lxor"
  | "band"
  | "bor"
  | "bxor";

/** A checked reduction operation. */
export interface Reduction {
  /** The index in `REDUCTION_NAMES`. */
  readonly code: number;
  readonly name: BuiltinOp | "user";
  readonly family: "arithmetic" | "logical" | "bitwise" | "user";
  /** Buffers are cut only at multiples of this many elements. */
  readonly width: number;
  /** A user's operation, on host arrays. */
  readonly combine: ((accumulator: TypedArray, next: TypedArray) => void) | undefined;
}

export const BUILTIN_REDUCTIONS: readonly Reduction[] = (
  ["sum", "prod", "min", "max", "land", "lor", "lxor", "band", "bor", "bxor"] as const
).map((name, code) => ({
  code,
  name,
  family: name[0] === "l" ? "logical" : name[0] === "b" ? "bitwise" : "arithmetic",
  width: 1,
  combine: undefined,
}));

export const REDUCTION_NAMES: readonly string[] = [
  ...BUILTIN_REDUCTIONS.map(({ name }) => name),
  "user operation",
];

const byName = new Map<unknown, Reduction>(BUILTIN_REDUCTIONS.map((op) => [op.name, op]));

export function builtinReduction(name: unknown): Reduction | undefined {
  return byName.get(name);
}

const [SUM, PROD, MIN, MAX] = BUILTIN_REDUCTIONS;

/** `builtinReduction` for the four that suit every type, without the 15 ns of a lookup. */
export function arithmeticReduction(name: unknown): Reduction | undefined {
  if (name === "sum") return SUM;
  return name === "max" ? MAX : name === "min" ? MIN : name === "prod" ? PROD : undefined;
}

export function userReduction(combine: Reduction["combine"], width: number): Reduction {
  return { code: BUILTIN_REDUCTIONS.length, name: "user", family: "user", width, combine };
}

/** Fills `array` with the value that leaves any other unchanged under a built-in reduction. */
export function fillIdentity(array: TypedArray, reduction: Reduction, family: string): void {
  const bits = BigInt(8 * array.BYTES_PER_ELEMENT);
  const lowest = family === "signed" ? -(1n << bits - 1n) : 0n;
  const highest = lowest + (1n << bits) - 1n;
  const identities: Record<string, number | bigint> = {
    prod: 1,
    land: 1,
    min: family === "float" ? Infinity : highest,
    max: family === "float" ? -Infinity : lowest,
    band: family === "signed" ? -1 : highest,
  };
  const identity = identities[reduction.name] ?? 0;
  if (array instanceof BigInt64Array || array instanceof BigUint64Array) {
    array.fill(BigInt(identity));
  } else array.fill(Number(identity));
}
