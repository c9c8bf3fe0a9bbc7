import { assertAlmostEquals, assertLess, assertMatch, assertStringIncludes } from "@std/assert";
import { runDeno, runScript, succeeded } from "../support/subprocess.ts";

const errorIn = (output: string) => Number(output.match(/analytic solution: (\S+)/)?.[1]);

Deno.test("poisson.ts converges at second order, on any grid of ranks", async () => {
  const fine = succeeded(await runDeno(["task", "example", "127"])).stdout;
  assertMatch(fine, /step +200: residual \d/);
  assertMatch(fine, /Speed-up over one rank.*: \d+\.\d+/);
  assertLess(errorIn(fine), 2e-4);

  const coarse = succeeded(await runScript("examples/poisson.ts", ["63", "6"])).stdout;
  assertStringIncludes(coarse, "on 3 x 2 ranks");
  assertAlmostEquals(errorIn(coarse) / errorIn(fine), 4, 0.02);
});
