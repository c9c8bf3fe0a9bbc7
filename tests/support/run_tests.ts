// `deno task test [files and flags of deno test]`. Its last line counts the results.
import { assertFlags } from "./assert_source.ts";
import { refreshBundle } from "./generate_bundle.ts";
import { NEEDS_GPU } from "./skip.ts";
import { runTestProcess, type TestResult } from "./test_process.ts";

await refreshBundle();
const flags = await assertFlags();
const runTests = (args: string[], live: boolean) =>
  runTestProcess(args, { assertFlags: flags, live });

// Tests spend much of their time waiting, so the suite runs as two halves at once. They are two
// processes, since some tests measure their own.
const HALF = ["tests/launch", "tests/mpi", "tests/tasks"];
// Given no path, Deno would run tests/suite.ts, where a filter sees only the names of files.
const namesTests = Deno.args.some((arg) => /(^|\/)tests\b/.test(arg) && !/^-|\s/.test(arg));
const runs = await Promise.all(
  Deno.args.length > 0
    ? [runTests(namesTests ? Deno.args : ["tests", ...Deno.args], true)]
    : [runTests([`--ignore=${HALF}`, "tests"], true), runTests(HALF, false)],
);
for (const { held } of runs) if (held) console.log(held);

const namesOf = (wanted: TestResult["verdict"]) =>
  runs.flatMap(({ results }) => results).filter(({ verdict }) => verdict === wanted)
    .map(({ name }) => name);
const passed = namesOf("passed").length;
let failed = namesOf("failed").length, skipped = namesOf("skipped");

// The report calls a test skipped when a filter has left it out, too.
if (Deno.args.some((arg) => arg.startsWith("--filter"))) {
  skipped = skipped.filter((name) => name.includes("(skipped: "));
}
if (Deno.env.get("CI") === "true") {
  for (const name of skipped.filter((name) => !name.includes(NEEDS_GPU))) {
    console.log(`CI may not skip this test: ${name}`);
    failed++;
  }
  skipped = skipped.filter((name) => name.includes(NEEDS_GPU));
}
// A file that fails to load, or a crash, leaves no failure in the report.
if (runs.some(({ code }) => code !== 0) && failed === 0) failed = 1;
console.log(`${passed} passed, ${failed} failed, ${skipped.length} skipped`);
Deno.exit(failed > 0 ? 1 : 0);
