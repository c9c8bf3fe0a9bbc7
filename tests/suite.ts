// What plain `deno test -A` runs. The tests pass wrong types on purpose and declare few, and
// deno.json cannot turn the type check off. So each file is one test here, in a process of its own.
import { readdirSync } from "node:fs";
import { assertFlags } from "./support/assert_source.ts";
import { repoPath } from "./support/subprocess.ts";
import { runTestProcess } from "./support/test_process.ts";

const flags = await assertFlags();
const files = readdirSync(repoPath("tests"), { recursive: true, encoding: "utf8" })
  .filter((name) => name.endsWith("_test.ts"))
  .map((name) => `tests/${name.replaceAll("\\", "/")}`);

for (const file of files.sort()) {
  Deno.test(file, async (t) => {
    const { code, results, held } = await runTestProcess([file], { assertFlags: flags });
    for (const { name, verdict } of results) {
      await t.step({
        name,
        ignore: verdict === "skipped",
        fn() {
          if (verdict === "failed") throw new Error(`See the output of ${file}`);
        },
      });
    }
    if (code !== 0) throw new Error(held);
  });
}
