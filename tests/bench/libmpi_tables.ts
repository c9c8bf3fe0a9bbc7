// The mpi back end's targets, and its results as Markdown.
import { cellLabel, formatFigure } from "./comparisons.ts";
import { geometricMean } from "./statistics.ts";
import { markdownTable, paragraphs } from "./tables.ts";
import { problemLabel } from "./whole_programs.ts";

/** From this size on, calls are judged by their mean. */
export const LARGE_BYTES = 65536;
export const PLAIN_SUM = "allreduce:16", REPRODUCIBLE_SUM = "allreduce-reproducible:16";
/** How many small sends go to a rank that computes. */
export const FLOODS = [10_000, 100_000];

/** Microseconds per call. `unchecked` is ours with `peers: "any"`. */
export interface CallTimes {
  c?: number;
  ours: number;
  unchecked?: number;
  python?: number;
}

export interface LibraryResults {
  calls: Record<string, CallTimes>;
  /** Microseconds on one rank and on two, by problem. */
  programs?: Record<string, Record<"c" | "ours", number[]>>;
  /** Microseconds for each of FLOODS. */
  flood?: number[];
}

export interface LibmpiResults {
  /** The hardware, the versions and the number of rounds, as a sentence. */
  setting: string;
  libraries: Record<string, LibraryResults>;
}

interface Verdict {
  target: string;
  found: string;
  met: boolean;
}

export const isLarge = (cell: string): boolean => Number(cell.split(":")[1]) >= LARGE_BYTES;
const speedUp = ([one, two]: number[]) => one! / two!;

/** The limits on each small call. One is undefined where a figure that it needs is. */
const LIMITS: Record<string, (times: CallTimes) => boolean | undefined> = {
  "Small calls, checked: at most twice C plus 0.5 µs": ({ c, ours }) =>
    c === undefined ? undefined : ours <= 2 * c + 0.5,
  "Small calls, checked: ahead of mpi4py": ({ ours, python }) =>
    python === undefined ? undefined : ours < python,
  "Small calls, unchecked: at most 0.5 µs over C": ({ c, unchecked }) =>
    c === undefined || unchecked === undefined ? undefined : unchecked <= c + 0.5,
};

/** A target with no figures gets no verdict. */
export function libmpiVerdicts({ calls, programs = {}, flood }: LibraryResults): Verdict[] {
  const cells = Object.entries(calls);
  const counted = Object.entries(LIMITS).flatMap(([target, meets]) => {
    const judged = cells.filter(([cell, times]) => !isLarge(cell) && meets(times) !== undefined);
    const missed = judged.filter(([, times]) => !meets(times)).map(([cell]) => cellLabel(cell));
    const but = missed.length > 0 ? `; not ${missed.join(", ")}` : "";
    const found = `${judged.length - missed.length} of ${judged.length}${but}`;
    return judged.length > 0 ? [{ target, found, met: missed.length === 0 }] : [];
  });
  const ratios: [what: string, most: number, value: number][] = [
    [
      "Calls from 64 KiB up, over C, geometric mean",
      1.1,
      geometricMean(cells.filter(([cell]) => isLarge(cell)).map(([, { c, ours }]) => ours / c!)),
    ],
    [
      "A small reproducible sum, over a plain one",
      2,
      Number(calls[REPRODUCIBLE_SUM]?.ours) / Number(calls[PLAIN_SUM]?.ours),
    ],
    [
      "Whole programs: C's speed-up over ours, geometric mean",
      1.4,
      geometricMean(Object.values(programs).map(({ c, ours }) => speedUp(c) / speedUp(ours))),
    ],
    [
      "Time per send to a rank that computes, 100,000 over 10,000",
      2,
      flood ? (flood[1]! / FLOODS[1]!) / (flood[0]! / FLOODS[0]!) : NaN,
    ],
  ];
  return counted.concat(
    ratios.filter(([, , value]) => !Number.isNaN(value)).map(([what, most, value]) => (
      { target: `${what}: at most ${most}`, found: value.toFixed(2), met: value <= most }
    )),
  );
}

function tablesOf(results: LibraryResults): string[] {
  const verdicts = libmpiVerdicts(results)
    .map(({ target, found, met }) => [target, found, met ? "met" : "**missed**"]);
  const calls = Object.entries(results.calls).map(([cell, { c, ours, unchecked, python }]) => [
    cellLabel(cell),
    ...[c, ours, unchecked, python].map((time) => time === undefined ? "" : formatFigure(time)),
  ]);
  const programs = Object.entries(results.programs ?? {}).map(([problem, { c, ours }]) => [
    problemLabel(problem),
    ...[c, ours].map((times) => speedUp(times).toFixed(2)),
  ]);
  const tables: [string[], string[][]][] = [
    [["Target", "Found", "Verdict"], verdicts],
    [["µs per call", "C", "mpi4deno", "unchecked", "mpi4py"], calls],
    [["Speed-up on two ranks", "C", "mpi4deno"], programs],
  ];
  return tables.filter(([, rows]) => rows.length > 0).map((table) => markdownTable(...table));
}

export function libmpiTables({ setting, libraries }: LibmpiResults): string {
  return paragraphs(
    setting,
    ...Object.entries(libraries).flatMap((
      [name, results],
    ) => [`### ${name}`, ...tablesOf(results)]),
  );
}
