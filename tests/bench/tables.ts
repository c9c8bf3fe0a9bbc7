// The results as Markdown, for the terminal and for the docs.
import { NUMERIC_TYPES } from "../../src/core/element_types.ts";
import {
  cellLabel,
  type Comparison,
  COMPARISONS,
  formatFigure,
  gridRatios,
  hasInstruction,
  typeRatio,
} from "./comparisons.ts";
import { type Contestant, type Figures, partsOf, REDUCTIONS } from "./sections.ts";
import { speedUpOf } from "./speed_ups.ts";
import { isMet, type Verdict } from "./verdicts.ts";
import { problemLabel, problemOf, PROBLEMS } from "./whole_programs.ts";

export interface Results {
  /** The hardware, the versions and the number of rounds, as a sentence. */
  setting: string;
  figures: Figures;
}

const HEADINGS: Record<Contestant, string> = {
  "mpi4deno": "mpi4deno",
  "mpi4deno-no-ffi": "mpi4deno",
  "by-hand": "packed by hand",
  "release": "the release",
  "openmpi": "Open MPI",
  "mpich": "MPICH",
  "mpi4py-openmpi": "mpi4py",
  "mpi4py-mpich": "mpi4py on MPICH",
  "postMessage": "postMessage",
  "piscina": "piscina",
  "empty-workers": "empty workers",
};

/** Lays a table out as `deno fmt` does. Columns of figures are aligned to the right. */
export function markdownTable(heading: readonly string[], rows: readonly string[][]): string {
  const columns = heading.map((title, i) => ({
    width: Math.max(title.length, ...rows.map((row) => row[i]!.length)),
    right: rows.every((row) => /^[\d.,*()]*$/.test(row[i]!)),
  }));
  const line = (cells: readonly string[]) =>
    columns.map(({ width, right }, i) =>
      right ? cells[i]!.padStart(width) : cells[i]!.padEnd(width)
    )
      .join(" | ");
  const rule = columns.map(({ width, right }) => "-".repeat(width - 1) + (right ? ":" : "-"));
  return [heading, rule, ...rows].map((cells) => `| ${line(cells)} |`).join("\n");
}

function gridTable(figures: Figures, comparison: Comparison): string[] {
  const { title, ours, rivals, others = [] } = comparison;
  const cells = comparison.cells.filter((cell) => figures[ours]?.[cell] !== undefined);
  if (cells.length === 0) return [];
  const series = [ours, ...rivals, ...others].filter((name) =>
    cells.some((c) => figures[name]?.[c])
  );
  const ratios = gridRatios(figures, comparison);
  const rows = cells.map((cell) => {
    const times = series.map((name) => figures[name]?.[cell]);
    const ratio = ratios.get(cell);
    const shown = ratio?.toFixed(2) ?? "";
    return [
      cellLabel(cell),
      ...times.map((time) => time === undefined ? "" : formatFigure(time)),
      ratio && ratio > 1 ? `**${shown}**` : shown,
    ];
  });
  const heading = ["µs per call", ...series.map((name) => HEADINGS[partsOf(name)[0]]), "Ratio"];
  return [`### ${title}`, markdownTable(heading, rows)];
}

function typesTable(figures: Figures): string[] {
  if (!figures["mpi4deno/types"]) return [];
  const rows = NUMERIC_TYPES.map(({ name }) => [
    name,
    ...REDUCTIONS.map((op) => {
      const ratio = typeRatio(figures, name, op);
      if (Number.isNaN(ratio)) return "";
      return hasInstruction(name, op) ? ratio.toFixed(2) : `(${ratio.toFixed(2)})`;
    }),
  ]);
  return [
    "### Element types",
    "An allreduce of 1 MiB, over the Float32 sum's time. In parentheses, WebAssembly has no " +
    "instruction.",
    markdownTable(["Type", ...REDUCTIONS], rows),
  ];
}

/** The time of every call. The ratio is to the faster MPI in C, in bold where that wins. */
export function detailTables(figures: Figures): string {
  const grids = COMPARISONS.flatMap((comparison) => gridTable(figures, comparison));
  return [...grids, ...typesTable(figures)].join("\n\n");
}

/** A row for each whole program and size, or nothing if none was timed. */
export function programsTable(figures: Figures): string {
  const ms = (microseconds: number) =>
    Number.isNaN(microseconds) ? "" : formatFigure(microseconds / 1e3);
  const ratio = (value: number) => Number.isNaN(value) ? "" : value.toFixed(2);
  const rows = PROBLEMS.flatMap((problem) => {
    const { ours, c, cGainOverOurs, oneRankOverRelease } = speedUpOf(figures, problem);
    if (!ours.oneRank && !ours.twoRanks) return [];
    return [[
      problemLabel(problem),
      problemOf(problem).steps.toLocaleString("en"),
      ...[ours, c].flatMap((side) => [ms(side.oneRank), ms(side.twoRanks), ratio(side.gain)]),
      ...[cGainOverOurs, oneRankOverRelease].map(ratio),
    ]];
  });
  const heading = [
    ...["Program", "Steps", "1 rank, ms", "2 ranks", "Speed-up"],
    ...["C, 1 rank", "C, 2 ranks", "C's speed-up", "Over ours", "1 rank over the release"],
  ];
  return rows.length === 0 ? "" : markdownTable(heading, rows);
}

export function targetsTable(verdicts: readonly Verdict[]): string {
  const rows = verdicts.map((verdict) => [
    verdict.subject,
    verdict.value.toFixed(2),
    verdict.detail ?? "",
    `${verdict.bound} ${verdict.limit}`,
    isMet(verdict) ? "met" : "**missed**",
  ]);
  const heading = ["Measure", "Result", "Detail", "Target", "Verdict"];
  return rows.length === 0 ? "" : markdownTable(heading, rows);
}

/** Joins the parts that are not empty. */
export function paragraphs(...parts: string[]): string {
  return parts.filter(Boolean).join("\n\n");
}
