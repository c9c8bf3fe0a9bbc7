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
const report = await Deno.makeTempFile({ suffix: ".xml" });
const { code } = await new Deno.Command(Deno.execPath(), {
  args: ["test", "-A", "--no-check", "--no-lock", `--junit-path=${report}`, ...flags, ...Deno.args],
  cwd: repoPath("."),
  env: { [ASSERT_FLAGS_VARIABLE]: JSON.stringify(flags) },
}).spawn().status;
let { passed, failed, skipped } = tally(await Deno.readTextFile(report));
await Deno.remove(report);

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
if (code !== 0 && failed === 0) failed = 1;
console.log(`${passed} passed, ${failed} failed, ${skipped.length} skipped`);
Deno.exit(failed > 0 ? 1 : 0);
