// The files that publish the results of `deno task bench` and `deno task bench:mpi`.
import { repoPath } from "../support/subprocess.ts";
import { drawChart } from "./chart.ts";
import { type LibmpiResults, libmpiTables } from "./libmpi_tables.ts";
import { formatted, pageWith, write } from "./pages.ts";
import { detailTables, paragraphs, programsTable, type Results, targetsTable } from "./tables.ts";
import { otherVerdicts, programVerdicts, rewrittenVerdicts, taskVerdicts } from "./verdicts.ts";

const THREADS_RESULTS = "tests/bench/results.generated.json";
const LIBMPI_RESULTS = "tests/bench/libmpi_results.generated.json";
const SUMMARY_PAGE = "docs/performance.md";
const TASKS_PAGE = "docs/tasks.md";

interface AllResults {
  threads: Results;
  libmpi: LibmpiResults;
}

const saved = (path: string) => JSON.parse(Deno.readTextFileSync(repoPath(path)));
const asJson = (value: unknown) => `${JSON.stringify(value, null, 2)}\n`;

function summaryBlocks({ setting, figures }: Results): Record<string, string> {
  const programs = paragraphs(programsTable(figures), targetsTable(programVerdicts(figures)));
  return {
    setting,
    programs: programs || "The published run did not time them.",
    rewritten: targetsTable(rewrittenVerdicts(figures)),
    targets: targetsTable(otherVerdicts(figures)),
  };
}

function tasksBlock({ setting, figures }: Results): string {
  const table = targetsTable(taskVerdicts(figures));
  return table ? paragraphs(table, setting) : "The published run did not time them.";
}

function figuresPage({ threads, libmpi }: AllResults): string {
  return paragraphs(
    "# Figures",
    "The time of every call in the benchmarks. The commands below generate this page.",
    "## Threads",
    "`deno task bench --write-docs`, by the [method](performance.md#method) of the performance " +
      "page. A ratio is to the faster MPI in C, in bold where that wins.",
    threads.setting,
    detailTables(threads.figures),
    "## The libmpi back end",
    "`deno task bench:mpi --write-docs`, against the [targets](clusters.md#speed) of that back end.",
    libmpiTables(libmpi),
  );
}

/** What each file should hold, by path. Results that are not given are the published ones. */
export async function documents(
  { threads = saved(THREADS_RESULTS), libmpi = saved(LIBMPI_RESULTS) }: Partial<AllResults>,
): Promise<Map<string, string>> {
  return new Map([
    [THREADS_RESULTS, asJson(threads)],
    [LIBMPI_RESULTS, asJson(libmpi)],
    [SUMMARY_PAGE, await pageWith(SUMMARY_PAGE, summaryBlocks(threads))],
    [TASKS_PAGE, await pageWith(TASKS_PAGE, { tasks: tasksBlock(threads) })],
    ["docs/figures.generated.md", await formatted(figuresPage({ threads, libmpi }), "md")],
    ["docs/performance.generated.svg", await formatted(drawChart(threads.figures), "svg")],
  ]);
}

export async function publish(results: Partial<AllResults>): Promise<void> {
  for (const [path, content] of await documents(results)) write(path, content);
}
