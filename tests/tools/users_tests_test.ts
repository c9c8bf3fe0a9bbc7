// Ranks that are started from a user's own tests.
import { assertNotMatch, assertStringIncludes } from "@std/assert";
import { runDeno, succeeded, tempDir } from "../support/subprocess.ts";

const MOD = import.meta.resolve("../../mod.ts");

Deno.test("under deno test, ranks check no types, leak nothing, and outlive a stricter test", async () => {
  using folder = tempDir();
  Deno.writeTextFileSync(
    `${folder.path}/ranks.ts`,
    `export const illTyped: number = "only a rank could find this";
    export const double = (n) => 2 * n;
    export default (comm) => comm.allreduce(new Float64Array(20_000).fill(1), "sum")[0];`,
  );
  // The library is hidden from the check of the test itself, so any check is a rank's.
  Deno.writeTextFileSync(
    `${folder.path}/app_test.js`,
    `const { launch, Pool } = await import(String("${MOD}"));
    const ranks = import.meta.resolve("./ranks.ts");
    const strict = { sanitizeResources: true, sanitizeOps: true };
    Deno.test("with only read", { ...strict, permissions: { read: true } }, async () => {
      console.log("launched", String(await launch(ranks, { ranks: 2 })));
    });
    Deno.test("with everything", strict, async () => {
      await using pool = await Pool.start(ranks, { ranks: 2 });
      console.log("pooled", String([await pool.run("default"), await pool.map("double", [4])]));
    });
    Deno.test("with only read again", { ...strict, permissions: { read: true } }, async () => {
      console.log("launched again", String(await launch(ranks, { ranks: 1 })));
    });`,
  );
  const { stdout, stderr } = succeeded(await runDeno(["test", "-A"], { cwd: folder.path }));
  for (const line of ["launched 2,2", "pooled 2,2,8", "launched again 1"]) {
    assertStringIncludes(stdout, `${line}\n`);
  }
  assertNotMatch(stderr, /^Check (?!app_test\.js$)/m);
});
