// Chooses between the real @std/assert and assert_adapter.ts.
import { repoPath, runDeno } from "./subprocess.ts";

/** A firewall that drops packets would otherwise hold the tests up for minutes. */
const FETCH_DEADLINE_MS = 20_000;

/** Whether it is in Deno's cache, or JSR can put it there. */
async function canImport(specifier: string): Promise<boolean> {
  const stdin = `import ${JSON.stringify(specifier)};`;
  const options = { stdin, deadlineMs: FETCH_DEADLINE_MS };
  return await runDeno(["run", "--no-lock", "-"], options).then(({ code }) => !code, () => false);
}

/**
 * The flags that give a Deno process `@std/assert`. The real one is named in a flag too, since
 * tests run scripts in folders from which deno.json is not found.
 */
export async function assertFlags(): Promise<string[]> {
  const real = import.meta.resolve("@std/assert");
  if (await canImport(real)) {
    const map = JSON.stringify({ imports: { "@std/assert": real } });
    return [`--import-map=data:application/json,${encodeURIComponent(map)}`];
  }
  console.log("@std/assert cannot be fetched, so tests/support/assert_adapter.ts stands in");
  return [`--import-map=${repoPath("tests/support/import_map.json")}`];
}
