// `deno task test [files and flags of deno test]`. Its last line counts the results.
import { NEEDS_GPU } from "./skip.ts";
import { ASSERT_FLAGS_VARIABLE, repoPath, runDeno } from "./subprocess.ts";

async function assertFlags(): Promise<string[]> {
  const probe = await runDeno(["run", "--no-lock", "--cached-only", "-"], {
    stdin: 'import "@std/assert";',
  });
  if (probe.code === 0) return [];
  console.log("@std/assert is not in Deno's cache, so tests/support/assert_adapter.ts stands in");
  return [`--import-map=${repoPath("tests/support/import_map.json")}`];
}

function tally(junit: string) {
  const cases = [...junit.matchAll(/<testcase name="([^"]*)"[^>]*?(?:\/>|>(.*?)<\/testcase>)/gs)];
  const namesWith = (element: RegExp) =>
    cases.filter(([, , body]) => element.test(body ?? "")).map(([, name]) => name!);
  const failed = namesWith(/<(failure|error)\b/).length;
  const skipped = namesWith(/<skipped\b/);
  return { passed: cases.length - failed - skipped.length, failed, skipped };
}

const flags = await assertFlags();

/** Runs `deno test`. Unless it is `live`, what it prints is returned as `held`. */
async function runTests(args: string[], live: boolean) {
  const report = await Deno.makeTempFile({ suffix: ".xml" }), stdio = live ? "inherit" : "piped";
  const output = await new Deno.Command(Deno.execPath(), {
    args: ["test", "-A", "--no-check", "--no-lock", `--junit-path=${report}`, ...flags, ...args],
    cwd: repoPath("."),
    env: { [ASSERT_FLAGS_VARIABLE]: JSON.stringify(flags) },
    stdout: stdio,
    stderr: stdio,
  }).output();
  const junit = await Deno.readTextFile(report);
  await Deno.remove(report);
  const held = live ? [] : [output.stdout, output.stderr];
  return { code: output.code, junit, held: held.map((bytes) => new TextDecoder().decode(bytes)) };
}

// Tests spend much of their time waiting, so the suite runs as two halves at once. They are two
// processes, since some tests measure their own.
const HALF = ["tests/launch", "tests/mpi", "tests/tasks"];
const runs = await Promise.all(
  Deno.args.length > 0
    ? [runTests(Deno.args, true)]
    : [runTests([`--ignore=${HALF},.cache`], true), runTests(HALF, false)],
);
for (const text of runs.flatMap(({ held }) => held)) console.log(text);
let { passed, failed, skipped } = tally(runs.map(({ junit }) => junit).join());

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
