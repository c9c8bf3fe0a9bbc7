// The mpi back end's targets, and its results as Markdown.
import { cellLabel, formatFigure } from "./comparisons.ts";
import { markdownTable, paragraphs } from "./tables.ts";

/** From this size on the target is a ratio. Below it, it is a difference. */
const LARGE_BYTES = 65536;
const MOST_RATIO = 1.05;
const MOST_EXTRA_MICROSECONDS = 0.3;

/** Microseconds per call, by cell. */
export type CellTimes = Record<string, { c: number; ours: number; python: number }>;

export interface LibmpiResults {
  /** The hardware, the versions and the number of rounds, as a sentence. */
  setting: string;
  libraries: Record<string, CellTimes>;
}

function judge(times: CellTimes) {
  return Object.entries(times).map(([cell, { c, ours, python }]) => {
    const isLarge = Number(cell.split(":")[1]) >= LARGE_BYTES;
    const met = isLarge
      ? ours / c <= MOST_RATIO
      : ours - c <= MOST_EXTRA_MICROSECONDS && ours < python;
    const extra = `${ours < c ? "" : "+"}${(ours - c).toFixed(2)} µs`;
    const against = isLarge ? `${(ours / c).toFixed(2)} ×` : extra;
    const figures = [c, ours, python].map(formatFigure);
    return { met, row: [cellLabel(cell), ...figures, against, met ? "met" : "**missed**"] };
  });
}

export function missedCells({ libraries }: LibmpiResults): number {
  return Object.values(libraries).flatMap(judge).filter(({ met }) => !met).length;
}

export function libmpiTables(results: LibmpiResults): string {
  const heading = ["µs per call", "C", "mpi4deno", "mpi4py", "Against C", "Target"];
  const cells = Object.values(results.libraries).flatMap(Object.keys).length;
  return paragraphs(
    `${results.setting} ${missedCells(results)} of the ${cells} cells miss their target.`,
    ...Object.entries(results.libraries).flatMap(([name, times]) => [
      `### ${name}`,
      markdownTable(heading, judge(times).map(({ row }) => row)),
    ]),
  );
}
