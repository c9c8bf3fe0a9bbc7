// What every rank must agree on in a collective call, small enough to travel with the data.

import { ELEMENT_TYPES, type ElementType, OBJECT } from "../core/element_types.ts";
import { MpiError } from "../core/errors.ts";
import { REDUCTION_NAMES } from "../core/reductions.ts";
import { callSite } from "../runtime/call_site.ts";
import { GATE, type Operation, OPERATIONS } from "./operations.ts";

/** Stands for a root, reduction or length that a call does not have. */
export const NONE = -1;

export interface Signature {
  /** The operation, whether it blocks, and its element type, reduction and root. */
  word: number;
  /** The number of elements that all ranks pass, or NONE where they may differ. */
  length: number;
  /** A fingerprint of any counts or shape, else 0. */
  detail: number;
}

const NONBLOCKING = 1 << 7;
export const TYPE_SHIFT = 8, REDUCTION_SHIFT = 12;

/** Bits of a detail that no fingerprint reaches: the sum is for "avg", and the data is of a bundle. */
export const AVERAGED = 1 << 31, BUNDLED = 1 << 30;

export const operationIn = (word: number): Operation => OPERATIONS[word & 127]!;
export const isBlocking = (word: number): boolean => (word & NONBLOCKING) === 0;

/** A root needs 16 bits at most where signatures are compared, and is cut to that elsewhere. */
export function packWord(
  operation: Operation,
  blocking: boolean,
  type: ElementType,
  reductionCode: number,
  root: number,
): number {
  return operation.code | (blocking ? 0 : NONBLOCKING) | type.code << TYPE_SHIFT |
    reductionCode + 1 << REDUCTION_SHIFT |
    root + 1 << 16;
}

/** Writes a call as in `allreduce(Float32Array[4], sum)`. */
export function describeCall(
  { word, length, detail }: Signature,
  root = (word >>> 16) - 1,
): string {
  const operation = operationIn(word), type = ELEMENT_TYPES[word >> TYPE_SHIFT & 15]!;
  if (operation === GATE) {
    return describeCall({ word: word & ~0xffff | detail & 0xffff, length, detail });
  }
  const reduction = detail & AVERAGED ? "avg" : REDUCTION_NAMES[(word >> REDUCTION_SHIFT & 15) - 1];
  const parts: string[] = [];
  if (operation.carriesData && type !== OBJECT) {
    parts.push(length === NONE ? type.name : `${type.name}[${length}]`);
  }
  if (detail & BUNDLED && reduction !== "user operation") parts[0] += " of a bundle";
  if (reduction && operation.carriesData) parts.push(reduction);
  if (root !== NONE) parts.push(`root ${root}`);
  const name = word & NONBLOCKING ? operation.twin : operation.name;
  return `${type === OBJECT ? "objects." : ""}${name}(${parts.join(", ")})`;
}

/** One rank of the world, its call or the words for what it did instead, and where. */
export type Party = readonly [rank: number, did: Signature | string, site?: string];

/** The error for two ranks that did not enter the same collective. */
export function mismatchError(finder: Party, other: Party): MpiError {
  const tell = (did: Party[1]) => typeof did === "string" ? did : `called ${describeCall(did)}`;
  const told = [finder, other].sort(([a], [b]) => a - b)
    .map(([rank, did, site = ""]) => `rank ${rank} ${tell(did)}${site}`);
  const what = told.join().includes("of a bundle")
    ? "names, order or lengths"
    : "counts, width or shape";
  const hint = tell(finder[1]) === tell(other[1]) ? `, with other ${what}` : "";
  return new MpiError(
    "MISMATCH",
    `Ranks disagree on a collective call: ${told.join(", but ")}${hint}`,
    { rank: finder[0] },
  );
}

/** The same for a block whose length is not what its receiver was told. */
export function wrongBlockError(
  call: { describe(): string; blocking: boolean },
  [receiver, expected]: [rank: number, count: number],
  [sender, given]: [rank: number, count: number],
): MpiError {
  return mismatchError(
    [
      receiver,
      `expected ${expected} elements in ${call.describe()}`,
      call.blocking ? callSite() : "",
    ],
    [sender, `gave ${given}`],
  );
}
