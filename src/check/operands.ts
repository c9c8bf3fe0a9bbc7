// Which elements each public call reads and which it fills. The arguments have not been checked yet,
// so whatever is amiss in them is passed over here, and left for the call itself to refuse.

import { BY_COUNTS, type Operation, ROOT } from "../calls/operations.ts";
import { PROC_NULL } from "../comm/arguments.ts";
import type { Communicator } from "../comm/communicator.ts";
import { bordersOf, type GridHalo } from "../comm/halo.ts";
import { totalOf } from "../core/counts.ts";
import { holdsOptions } from "../core/options.ts";
import { Memory } from "../memory/memory.ts";
import { type Part, Region, selectionIn } from "../memory/region.ts";
import { Selection } from "../memory/selection.ts";

/** One buffer among a call's arguments. */
export interface Operand {
  readonly part: Part;
  readonly whole: Selection;
  /** Each is `whole`, or a block of a part that is no Region. */
  readonly reads: readonly Selection[];
  readonly writes: readonly Selection[];
  /** The keys that lead to it from the list of arguments. */
  readonly path: Path;
}

export type Path = readonly (number | string)[];

/** Undefined if the call communicates with nobody. */
export type Reader<Self = unknown> = (
  args: readonly unknown[],
  self: Self,
) => Operand[] | undefined;

const isPart = (value: unknown): value is Part =>
  ArrayBuffer.isView(value) || value instanceof Region || value instanceof Memory;

function wholeOf(value: unknown, isWritten: boolean): Selection | undefined {
  if (!isPart(value)) return undefined;
  try {
    const whole = selectionIn("check", "a buffer", value);
    if (isWritten && value instanceof Region) whole.checkTarget("check", "a buffer");
    return whole;
  } catch {
    return undefined;
  }
}

/** A buffer, or those of a list or record. */
function operandsIn(value: unknown, path: Path, isWritten: boolean): Operand[] {
  const whole = wholeOf(value, isWritten), part = value as Part;
  if (whole) {
    return [{
      part,
      whole,
      reads: isWritten ? [] : [whole],
      writes: isWritten ? [whole] : [],
      path,
    }];
  }
  if (isPart(value) || !(Array.isArray(value) || holdsOptions(value))) return [];
  return Object.entries(value).flatMap(([key, member]) =>
    isPart(member) ? operandsIn(member, [...path, key], isWritten) : []
  );
}

export const read = (args: readonly unknown[], at: number): Operand[] =>
  operandsIn(args[at], [at], false);
export const filled = (args: readonly unknown[], at: number): Operand[] =>
  operandsIn(args[at], [at], true);

const optionsIn = (value: unknown): Record<string, unknown> => Object(value);

const into = (args: readonly unknown[], at: number) =>
  operandsIn(optionsIn(args[at]).into, [at, "into"], true);

function countsIn(value: unknown): number[] | undefined {
  const counts = Array.from(Object(value) as ArrayLike<number>);
  const areCounts = counts.length > 0 && counts.every((n) => Number.isInteger(n) && n >= 0);
  return areCounts ? counts : undefined;
}

/** Narrows a v-collective's buffer to its blocks. What lies between them is the program's to use. */
function inBlocks(operands: Operand[], givenCounts: unknown, givenOffsets: unknown): Operand[] {
  if (operands.length !== 1 || (givenCounts === undefined && givenOffsets === undefined)) {
    return operands;
  }
  const operand = operands[0]!, { part, whole: { base, type, length } } = operand;
  const counts = countsIn(givenCounts), offsets = countsIn(givenOffsets);
  if (!counts) return [];
  if (givenOffsets === undefined && totalOf(counts) === length) return operands;
  const spans = givenOffsets === undefined
    ? [[0, totalOf(counts)] as const]
    : counts.map((count, i) => [offsets?.[i] ?? Infinity, count] as const);
  if (part instanceof Region || spans.some(([start, count]) => start + count > length)) return [];
  const blocks = spans.map(([start, count]) => Selection.dense(base, type, start, count));
  return [{ ...operand, [operand.writes.length > 0 ? "writes" : "reads"]: blocks }];
}

export const none: Reader = () => [];

export const sending: Reader = (args) => args[1] === PROC_NULL ? undefined : read(args, 0);

export const receiving: Reader = (args) =>
  optionsIn(args[1]).source === PROC_NULL ? undefined : filled(args, 0);

export const sendingAndReceiving: Reader = (args) => [
  ...args[1] === PROC_NULL ? [] : read(args, 0),
  ...optionsIn(args[3]).source === PROC_NULL ? [] : filled(args, 2),
];

export const sendingObject: Reader = (args) => args[1] === PROC_NULL ? undefined : [];

/** An object is read as its call begins. Only one that is itself an array is looked at. */
export const sendingObjectNow: Reader = (args) =>
  args[1] !== PROC_NULL && ArrayBuffer.isView(args[0]) ? read(args, 0) : [];

export const receivingObject: Reader = (args) =>
  optionsIn(args[0]).source === PROC_NULL ? undefined : [];

/** For a call whose first argument is read, and whose options at `at` may have `into`. */
export const transforming = (at: number): Reader => (args) => [...read(args, 0), ...into(args, at)];

export const swappingParts: Reader = (args) => [...read(args, 0), ...filled(args, 1)];

export function collective(operation: Operation): Reader<Communicator> {
  const scatters = operation.result === "target";
  const at = operation.folds || scatters || operation.cut === BY_COUNTS ? 2 : 1;
  return (args, { rank }) => {
    if (!operation.carriesData) return [];
    const { root = 0, sendCounts, sendOffsets, recvCounts, recvOffsets } = optionsIn(args[at]);
    if (operation.result === "data") return root === rank ? read(args, 0) : filled(args, 0);
    let input = operation.sources !== ROOT || root === rank ? read(args, 0) : [];
    if (sendOffsets !== undefined) {
      input = inBlocks(input, scatters ? sendCounts : args[1], sendOffsets);
    }
    if (scatters) return [...input, ...filled(args, 1)];
    const output = !operation.toRoot || root === rank ? into(args, at) : [];
    return [
      ...input,
      ...operation.givesCounts ? inBlocks(output, recvCounts, recvOffsets) : output,
    ];
  };
}

export const exchangingGhosts: Reader<GridHalo> = (args, halo) =>
  read(args, 0).flatMap((operand) => {
    const { part, whole: { base, type } } = operand;
    const borders = part === args[0] && part === base ? bordersOf(halo, base, type) : undefined;
    if (!borders) return [];
    const reads = borders.sends.map(({ block }) => block);
    return [{ ...operand, reads, writes: borders.targets.map(({ block }) => block) }];
  });
