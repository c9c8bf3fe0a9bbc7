// The benchmark is an instrument, so its arithmetic and its programs' checks are tested. No test
// here depends on a time.
import { assert, assertAlmostEquals, assertEquals, assertStringIncludes } from "@std/assert";
import { MPI_INSTALLS } from "../support/mpi_installs.ts";
import { testUnless } from "../support/skip.ts";
import { isMet, verdicts } from "./comparisons.ts";
import { runSeries } from "./contestants.ts";
import { documents, PAGE_PATH, RESULTS_PATH, withBlock } from "./documents.ts";
import { GRID, OPERATIONS, plan, typeCell } from "./sections.ts";

const SMALL_CELLS = ["barrier", ...OPERATIONS.map((operation) => `${operation}:4096`)];

Deno.test("verdicts() compares each cell with whichever MPI is faster in it", () => {
  const times = (timeAt) => Object.fromEntries(GRID.map((cell, i) => [cell, timeAt(i)]));
  const [mean, worst, ...others] = verdicts({
    "mpi4deno/warm": times((i) => i === 0 ? 8 : i === 1 ? 0.5 : 2),
    "openmpi/warm": times((i) => i % 2 ? 4 : 100),
    "mpich/warm": times((i) => i % 2 ? 100 : 4),
    "mpi4py-openmpi/warm": times(() => 0.001),
  });
  assertAlmostEquals(mean.value, 0.5);
  assertEquals([isMet(mean), mean.detail], [true, "faster in 25 of 26 cells"]);
  assertEquals([isMet(worst), worst.value, worst.detail], [false, 2, "barrier"]);
  assertEquals(others, [], "a target with no figures gets no verdict");
});

Deno.test("plan() gives sections that share a series one process, less the filtered cells", () => {
  const work = plan(["grid", "objects"], /^(objects|barrier)$/);
  assertEquals(work.get("mpi4deno/warm"), ["barrier", "objects"]);
  assertEquals(work.get("mpich/warm"), ["barrier"]);
});

Deno.test("withBlock() replaces its own block and keeps the rest of the page", () => {
  const page = `${withBlock("Before.\n", "tables", "old")}\nAfter.\n`;
  assertEquals(withBlock(page, "tables", "new"), page.replace("old", "new"));
  assertStringIncludes(withBlock(page, "targets", "more"), page.trimEnd());
});

Deno.test("the chart and tables of docs/performance.md show the published results", async () => {
  const results = JSON.parse(Deno.readTextFileSync(RESULTS_PATH));
  for (const [path, content] of await documents(results, Deno.readTextFileSync(PAGE_PATH))) {
    assert(Deno.readTextFileSync(path) === content, `${path} is stale: deno task bench --redraw`);
  }
});

const cellsBySeries = {
  "mpi4deno/rewritten": [...SMALL_CELLS, "objects", typeCell("Int8Array", "max")],
  "openmpi/rewritten": SMALL_CELLS,
  "mpi4py-openmpi/warm": [...SMALL_CELLS, "objects"],
};
for (const [series, cells] of Object.entries(cellsBySeries)) {
  const reason = series.includes("openmpi") && MPI_INSTALLS[0].missing;
  testUnless(reason, `the benchmark's ${series} program finds its results right`, async () => {
    const figures = await runSeries(series, cells);
    assertEquals(cells.filter((cell) => figures[cell] > 0), cells);
  });
}
