// The benchmark is an instrument, so its arithmetic and its programs' checks are tested. No test
// here depends on a time.
import {
  assert,
  assertAlmostEquals,
  assertEquals,
  assertStringIncludes,
  assertThrows,
} from "@std/assert";
import { testUnless } from "../support/skip.ts";
import { repoPath } from "../support/subprocess.ts";
import { absenceOf, runSeries } from "./contestants.ts";
import { documents } from "./documents.ts";
import { libmpiVerdicts } from "./libmpi_tables.ts";
import { withBlock } from "./pages.ts";
import { makeCallCell } from "./programs/call_cells.ts";
import { figureOf, turnsOf } from "./rounds.ts";
import { COLD_CALLS, GRID, OPERATIONS, partsOf, plan, typeCell } from "./sections.ts";
import { isMet, verdicts } from "./verdicts.ts";
import { checkAnswer, problemOf, WHOLE_PROGRAMS } from "./whole_programs.ts";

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

Deno.test("verdicts() holds cold calls and 32 ranks to their own limits", () => {
  const found = verdicts({
    "mpi4deno/cold": { "halo:16": 16, "ibarrier": 1 },
    "openmpi/cold": { "halo:16": 1, "ibarrier": 1 },
    "mpi4deno/many-ranks": { "gatherv:16": 3 },
    "openmpi/many-ranks": { "gatherv:16": 2 },
  });
  assertEquals(found.map((verdict) => [verdict.value.toFixed(2), verdict.limit, isMet(verdict)]), [
    ["4.00", 6, true],
    ["16.00", 10, false],
    ["1.50", 1.5, true],
  ]);
});

Deno.test("verdicts() divides C's speed-up by ours, and one rank's time by the release's", () => {
  const times = (small, large) => ({
    "stencil:small:1": small[0],
    "stencil:small:2": small[1],
    "stencil:large:1": large[0],
    "stencil:large:2": large[1],
  });
  const found = verdicts({
    "mpi4deno/programs": times([100, 100], [110, 27.5]),
    "openmpi/programs": times([10, 9], [10, 5]),
    "mpich/programs": times([12, 5], [10, 6]),
    "release/programs": { "stencil:small:1": 110, "stencil:large:1": 100 },
  });
  assertEquals(found.map((verdict) => [verdict.value.toFixed(2), verdict.detail, isMet(verdict)]), [
    ["1.00", "2 of 10 problems", true],
    ["2.00", "stencil, 64 rows", false],
    ["1.00", "2 of 10 problems", true],
    ["1.10", "stencil, 256 rows", true],
  ]);
});

Deno.test("verdicts() holds tasks to a mean and to a limit for each cell, against piscina", () => {
  const found = verdicts({
    "mpi4deno/tasks": { "one-at-a-time": 1, "uneven": 12 },
    "piscina/tasks": { "one-at-a-time": 30, "uneven": 10 },
    "mpi4deno/task-checks": { "map-speed-up": 1.6 },
  });
  assertEquals(found.map((verdict) => [verdict.value.toFixed(2), isMet(verdict)]), [
    ["0.20", true],
    ["0.03", true],
    ["1.20", false],
    ["1.60", false],
  ]);
});

Deno.test("verdicts() takes the worst growth, and each count of ranks on a busy machine", () => {
  const found = verdicts({
    "mpi4deno/growth": { "receives/waitAny:time": 9, "live-communicators:time": 1 },
    "mpi4deno-no-ffi/busy": { "2": 0.9, "8": 0.7 },
  });
  assertEquals(found.map((verdict) => [verdict.value, verdict.detail, isMet(verdict)]), [
    [9, "receives/waitAny", false],
    [0.9, undefined, true],
    [0.7, undefined, false],
  ]);
});

Deno.test("libmpiVerdicts() holds small calls to each limit, and large ones to their mean", () => {
  const missed = (calls, more = {}) =>
    libmpiVerdicts({ calls, ...more }).filter(({ met }) => !met).map(({ target }) => target);
  const small = (c, ours, python, unchecked) => ({ "bcast:16": { c, ours, python, unchecked } });
  const large = (...ratios) =>
    Object.fromEntries(ratios.map((ours, i) => [`bcast:${65536 << i}`, { c: 1, ours }]));
  assertEquals(missed({ ...small(1, 2.4, 3, 1.4), ...large(0.9, 1.3) }), []);
  for (
    const calls of [small(1, 2.6, 3, 1), small(1, 2, 1.9, 1), small(1, 2, 3, 1.6), large(1, 1.3)]
  ) {
    assertEquals(missed(calls).length, 1);
  }
  assertEquals(missed({}, { programs: { stencil: { c: [2, 1], ours: [4, 3] } } }).length, 1);
  assertEquals(missed({}, { flood: [1, 30] }).length, 1);
});

Deno.test("figureOf() takes a whole program's best round, and a call's median", () => {
  assertEquals(figureOf("mpi4deno/programs", [3, 1, 2]), 1);
  assertEquals(figureOf("mpi4deno/cold", [3, 1, 2]), 2);
});

Deno.test("turnsOf() gives each cold cell its own process, next to its rival's", () => {
  assertEquals(turnsOf(plan(["cold", "many-ranks"], /^(halo|window):16$/)).map(String), [
    "mpi4deno/cold,halo:16",
    "openmpi/cold,halo:16",
    "mpi4deno/cold,window:16",
    "openmpi/cold,window:16",
    "mpi4deno/many-ranks,halo:16,window:16",
    "openmpi/many-ranks,halo:16,window:16",
  ]);
});

Deno.test("checkAnswer() allows for rounding, and no more", () => {
  const { answer } = problemOf("stencil:small");
  checkAnswer("stencil:small:2", answer * (1 + 1e-13));
  for (const wrong of [answer * (1 + 1e-8), NaN]) {
    assertThrows(() => checkAnswer("stencil:small:2", wrong), Error, "Wrong result");
  }
});

Deno.test("a call's check fails if the call moves nothing", async () => {
  const idle = { rank: 0, size: 2, alltoallv() {}, reduce() {} };
  for (const cell of ["alltoallv:16", "reduce:16"]) {
    assertEquals(await makeCallCell(idle, cell).isRight(), false);
  }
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

Deno.test("the chart and tables in docs/ show the published results", async () => {
  for (const [path, content] of await documents({})) {
    const isFresh = Deno.readTextFileSync(repoPath(path)) === content;
    assert(isFresh, `${path} is stale: deno task bench --redraw`);
  }
});

const BATCH_MS = 0.1;
const trials = Object.keys(WHOLE_PROGRAMS).map((program) => `${program}:trial:2`);
const RECORD_TRIALS = "particles:2 sort:lopsided totals:2 join:2 bundle:list alltoall:objects"
  .split(" ").map((cell) => `${cell}:trial`);
const workBySeries = new Map([
  ["mpi4deno/rewritten", [...SMALL_CELLS, "objects", typeCell("Int8Array", "max")]],
  ["openmpi/rewritten", SMALL_CELLS],
  ["mpi4py-openmpi/warm", [...SMALL_CELLS, "objects"]],
  ["postMessage/warm", ["pingpong:4096"]],
  ["mpi4deno/tasks", ["large-arguments", "records"]],
  ["piscina/tasks", ["large-arguments"]],
  // Every kind of call has a cold cell.
  ["mpi4deno/calls", COLD_CALLS],
  ["openmpi/calls", COLD_CALLS],
  ["mpi4deno/cold", ["iallreduce-awaited:16"]],
  ["mpi4deno/growth", ["large-sends/Promise.all:time", "unreceived-messages:memory"]],
  ["mpi4deno/records", RECORD_TRIALS],
  ["mpi4py-openmpi/records", ["sort:2:trial", "join:2:trial"]],
  ["mpi4deno/programs", trials],
  ["openmpi/programs", trials],
]);
for (const [series, cells] of workBySeries) {
  const reason = await absenceOf(partsOf(series)[0]);
  testUnless(reason, `the benchmark's ${series} finds its results right`, async () => {
    for (const [, some] of turnsOf(new Map([[series, cells]]))) {
      const figures = await runSeries(series, some, BATCH_MS);
      assertEquals(some.filter((cell) => figures[cell] > 0), some);
    }
  });
}
