import type { ElementType, TypedArray } from "./element_types.ts";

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

/** The hint that asks libmpi for the left fold in rank order, as threads give it. */
export const REPRODUCIBLE_KEY = "mpi4deno_reproducible";

/** A checked reduction operation. */
export interface Reduction {
  /** The index in `REDUCTION_NAMES`. */
  readonly code: number;
  readonly name: BuiltinOp | "user" | "minloc" | "maxloc";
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
  "minloc",
  "maxloc",
];

const locating = (name: "minloc" | "maxloc"): Reduction => {
  const code = REDUCTION_NAMES.indexOf(name);
  return { code, name, family: "arithmetic", width: 1, combine: undefined };
};

/** These only go into a call's signature: each rank looks through all the operands itself. */
export const LOCATING_REDUCTIONS: Record<"minloc" | "maxloc", Reduction> = {
  minloc: locating("minloc"),
  maxloc: locating("maxloc"),
};

export const REDUCTIONS_BY_NAME: ReadonlyMap<unknown, Reduction> = new Map(
  BUILTIN_REDUCTIONS.map((op) => [op.name, op]),
);

export function builtinReduction(name: unknown): Reduction | undefined {
  return REDUCTIONS_BY_NAME.get(name);
}

export function userReduction(combine: Reduction["combine"], width: number): Reduction {
  return { code: BUILTIN_REDUCTIONS.length, name: "user", family: "user", width, combine };
}

/** The value that leaves any other unchanged under a built-in reduction. */
function identityOf({ name }: Reduction, { family, bytes }: ElementType): number | bigint {
  const bits = BigInt(8 * bytes), lowest = family === "signed" ? -(1n << bits - 1n) : 0n;
  const highest = lowest + (1n << bits) - 1n;
  const identities: Record<string, number | bigint> = {
    prod: 1,
    land: 1,
    min: family === "float" ? Infinity : highest,
    max: family === "float" ? -Infinity : lowest,
    band: family === "signed" ? -1 : highest,
  };
  const identity = identities[name] ?? 0;
  return bytes === 8 && family !== "float" ? BigInt(identity) : Number(identity);
}

const identities: (number | bigint)[] = [];

export function fillIdentity(array: TypedArray, reduction: Reduction, type: ElementType): void {
  const identity = identities[type.code << 4 | reduction.code] ??= identityOf(reduction, type);
  (array as Float64Array).fill(identity as number);
}
