// The files that publish the benchmark's results.
import { repoPath, runDeno, succeeded } from "../support/subprocess.ts";
import { drawChart } from "./chart.ts";
import { detailTables, type Results, targetsTable } from "./tables.ts";

export const RESULTS_PATH = repoPath("tests/bench/results.generated.json");
export const PAGE_PATH = repoPath("docs/performance.md");
const CHART_PATH = repoPath("docs/performance.generated.svg");

/** Replaces what lies between a pair of marker comments, which are added if the page lacks them. */
export function withBlock(page: string, name: string, content: string): string {
  const [open, close] = [`<!-- generated: ${name} -->`, `<!-- end of generated: ${name} -->`];
  const block = `${open}\n\n${content}\n\n${close}`;
  const [start, end] = [page.indexOf(open), page.indexOf(close)];
  if (start < 0 || end < start) return `${page.trimEnd()}\n\n${block}\n`;
  return page.slice(0, start) + block + page.slice(end + close.length);
}

async function formatted(text: string, extension: string): Promise<string> {
  return succeeded(await runDeno(["fmt", `--ext=${extension}`, "-"], { stdin: text })).stdout;
}

/** What each file should hold, by path, given the page's present text. */
export async function documents(results: Results, page: string): Promise<Map<string, string>> {
  page = withBlock(page, "targets", targetsTable(results));
  page = withBlock(page, "tables", detailTables(results));
  return new Map([
    [RESULTS_PATH, `${JSON.stringify(results, null, 2)}\n`],
    [PAGE_PATH, await formatted(page, "md")],
    [CHART_PATH, await formatted(drawChart(results.figures), "svg")],
  ]);
}
