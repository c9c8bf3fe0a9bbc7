import { assert, assertEquals } from "@std/assert";
import { runScript, succeeded } from "../support/subprocess.ts";
import { checks } from "./programs/pool_checks.ts";

for (const [label, permission] of [["with FFI", "-A"], ["without FFI", "-R"]]) {
  Deno.test(`Pool, ${label}`, async (t) => {
    const flags = [permission, "--v8-flags=--expose-gc"];
    const { stdout, stderr } = succeeded(
      await runScript("tests/launch/programs/pool_checks.ts", [], { flags }),
    );
    const problems = new Map(stdout.trim().split("\n").map((line) => JSON.parse(line)));
    for (const name of Object.keys(checks)) {
      await t.step(name, () => assert(problems.get(name) === "", problems.get(name)));
    }
    assertEquals(stderr, "");
  });
}
