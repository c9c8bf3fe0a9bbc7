// Runs `deno test` with no type check, and reads its report.
import { ASSERT_FLAGS_VARIABLE, repoPath } from "./subprocess.ts";

export interface TestResult {
  name: string;
  verdict: "passed" | "failed" | "skipped";
}

export interface TestRun {
  code: number;
  results: TestResult[];
  /** What it printed, unless it was `live`. */
  held: string;
}

const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

function resultsIn(junit: string): TestResult[] {
  const cases = junit.matchAll(/<testcase name="([^"]*)"[^>]*?(?:\/>|>(.*?)<\/testcase>)/gs);
  return [...cases].map(([, name = "", body = ""]) => ({
    name: name.replace(/&(\w+);/g, (whole, entity) => ENTITIES[entity] ?? whole),
    verdict: /<(failure|error)\b/.test(body)
      ? "failed"
      : /<skipped\b/.test(body)
      ? "skipped"
      : "passed",
  }));
}

export async function runTestProcess(
  args: string[],
  { assertFlags, live = false }: { assertFlags: string[]; live?: boolean },
): Promise<TestRun> {
  const report = await Deno.makeTempFile({ suffix: ".xml" }), stdio = live ? "inherit" : "piped";
  const flags = ["-A", "--no-check", "--no-lock", `--junit-path=${report}`, ...assertFlags];
  const output = await new Deno.Command(Deno.execPath(), {
    args: ["test", ...flags, ...args],
    cwd: repoPath("."),
    env: { [ASSERT_FLAGS_VARIABLE]: JSON.stringify(assertFlags) },
    stdout: stdio,
    stderr: stdio,
  }).output();
  const results = resultsIn(await Deno.readTextFile(report));
  await Deno.remove(report);
  const printed = live ? [] : [output.stdout, output.stderr];
  const held = printed.map((bytes) => new TextDecoder().decode(bytes)).join("\n");
  return { code: output.code, results, held };
}
