import { assertAlmostEquals, assertStringIncludes } from "@std/assert";
import { runScript, succeeded } from "../support/subprocess.ts";

Deno.test("nas_ep.ts reaches the published values of class S", async () => {
  const { stdout } = succeeded(await runScript("examples/nas_ep.ts", ["3"]));
  assertStringIncludes(stdout, "Gaussian pairs: 13176389\n");
  const [, x, y] = stdout.match(/Sums: (\S+) (\S+)/).map(Number);
  assertAlmostEquals(x / -3.247834652034740e3, 1, 1e-8);
  assertAlmostEquals(y / -6.958407078382297e3, 1, 1e-8);
});
