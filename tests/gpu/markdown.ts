// The text of the GPU report.
import { markdownTable } from "../bench/tables.ts";
import type { Failure, Result } from "./results.ts";

export interface Row {
  readonly name: string;
  /** Whether its output belongs in the report even if it passes. */
  readonly isShown: boolean;
  /** Absent until it has ended. */
  result?: Result;
  seconds?: number;
}

/** An error's first lines say what it was, and its last where the program then stopped. */
const EXCERPT_CHARACTERS = 3000;

function excerpt(text: string): string {
  if (text.length <= 2 * EXCERPT_CHARACTERS) return text.trim();
  return `${text.slice(0, EXCERPT_CHARACTERS)}\n[...]\n${text.slice(-EXCERPT_CHARACTERS).trim()}`;
}

export function stateOf({ result }: Row): string {
  return !result ? "not finished" : result.failures.length > 0 ? "FAILED" : "passed";
}

export function tally(rows: readonly Row[]): string {
  const count = (state: string) => rows.filter((row) => stateOf(row) === state).length;
  return `${count("passed")} passed, ${count("FAILED")} failed, ${
    count("not finished")
  } not finished`;
}

/** The machine and the figures. */
export function shownOutput(rows: readonly Row[]): string {
  return rows.filter((row) => row.isShown && stateOf(row) === "passed")
    .map(({ name, result }) => `## ${name}\n\n${result!.output.trim()}\n\n`).join("");
}

function describeFailure(name: string, { part, problem, output }: Failure): string {
  const title = part ? `${name}: ${part}` : name;
  return `## FAILED: ${title}\n\nCause: ${problem}.\n\n~~~\n${excerpt(output)}\n~~~\n\n`;
}

export function reportText(rows: readonly Row[]): string {
  const table = markdownTable(
    ["Step", "Result", "Detail", "Seconds"],
    rows.map((
      row,
    ) => [row.name, stateOf(row), row.result?.detail ?? "", row.seconds?.toFixed(0) ?? ""]),
  );
  const failures = rows.flatMap(({ name, result }) =>
    result?.failures.map((failure) => describeFailure(name, failure)) ?? []
  );
  return `# GPU report\n\n${tally(rows)}\n\n${table}\n\n${shownOutput(rows)}${failures.join("")}`;
}
