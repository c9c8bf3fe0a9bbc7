// What every rank must agree on in a collective call, small enough to travel with the data.

import { ELEMENT_TYPES, type ElementType, OBJECT } from "./element_types.ts";
import { MpiError } from "./errors.ts";
import { REDUCTION_NAMES } from "./reductions.ts";

export const BARRIER = 0;
export const BCAST = 1;
export const REDUCE = 2;
export const ALLREDUCE = 3;
export const SCAN = 4;
export const EXSCAN = 5;
export const REDUCE_SCATTER = 6;
export const GATHER = 7;
export const ALLGATHER = 8;
export const ALLTOALL = 9;
export const SCATTER = 10;
export const GATHERV = 11;
export const ALLGATHERV = 12;
export const ALLTOALLV = 13;
export const SCATTERV = 14;
// These only name a call in reports: it runs as an allgather.
export const DUP = 15;
export const SPLIT = 16;
export const CARTESIAN = 17;
export const SUB = 18;
export const OPEN_FILE = 19;

// deno-fmt-ignore
export const OPERATION_NAMES: readonly string[] = [
  "barrier", "bcast", "reduce", "allreduce", "scan", "exscan", "reduceScatter", "gather",
  "allgather", "alltoall", "scatter", "gatherv", "allgatherv", "alltoallv", "scatterv",
  "dup", "split", "cartesian", "sub", "openFile",
];

/** Stands for a root, reduction or length that a call does not have. */
export const NONE = -1;

export interface Signature {
  /** The operation, whether it blocks, and its element type, reduction and root. */
  word: number;
  /** The number of elements that all ranks pass, or NONE where they may differ. */
  length: number;
  /** A fingerprint of any counts or shape, else 0. */
  detail: number;
  /** How many collectives came before this one on its communicator, modulo 2^30. */
  index: number;
}

export const INDEX_MASK = 0x3fff_ffff;
const NONBLOCKING = 1 << 5;

export function packWord(
  operation: number,
  nonblocking: boolean,
  type: ElementType,
  reductionCode: number,
  root: number,
): number {
  return operation | (nonblocking ? NONBLOCKING : 0) | type.code << 6 | reductionCode + 1 << 10 |
    root + 1 << 14;
}

export const isNonblocking = ({ word }: Signature): boolean => (word & NONBLOCKING) !== 0;

export function sameCall(a: Signature, b: Signature): boolean {
  return a.word === b.word && a.length === b.length && a.detail === b.detail && a.index === b.index;
}

/** Writes a call as in `allreduce(Float32Array[4], sum)`. */
export function describeCall({ word, length }: Pick<Signature, "word" | "length">): string {
  const operation = word & 31, type = ELEMENT_TYPES[word >> 6 & 15]!;
  const reduction = REDUCTION_NAMES[(word >> 10 & 15) - 1], root = (word >> 14) - 1;
  const parts: string[] = [];
  if (operation !== BARRIER && operation < DUP && type !== OBJECT) {
    parts.push(length === NONE ? type.name : `${type.name}[${length}]`);
  }
  if (reduction) parts.push(reduction);
  if (root !== NONE) parts.push(`root ${root}`);
  const prefix = type === OBJECT ? "objects." : word & NONBLOCKING ? "i" : "";
  return `${prefix}${OPERATION_NAMES[operation]}(${parts.join(", ")})`;
}

/** One rank of the world, and its call or the words for what it did instead. */
export type Party = readonly [rank: number, did: Signature | string];

/** The error for two ranks that did not enter the same collective. */
export function mismatchError(finder: Party, other: Party): MpiError {
  const parties = [finder, other].sort(([a], [b]) => a - b);
  const [a, b] = [finder[1], other[1]];
  const comparable = typeof a !== "string" && typeof b !== "string";
  const shifted = comparable && a.index !== b.index;
  const told = parties.map(([rank, did]) => {
    if (typeof did === "string") return `rank ${rank} ${did}`;
    const position = shifted ? ` as collective number ${did.index + 1}` : "";
    return `rank ${rank} called ${describeCall(did)}${position}`;
  });
  const alike = comparable && !shifted && describeCall(a) === describeCall(b);
  const hint = alike ? " with other counts, width or shape" : "";
  return new MpiError(
    "MISMATCH",
    `Ranks disagree on a collective call: ${told.join(", but ")}${hint}`,
    { rank: finder[0] },
  );
}
