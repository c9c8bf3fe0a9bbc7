import { assertAlmostEquals, assertEquals } from "@std/assert";
import { runScript, succeeded } from "../support/subprocess.ts";

const solve = async (points: number, ranks: number) =>
  succeeded(await runScript("examples/poisson_3d.ts", [`${points}`, `${ranks}`])).stdout;
const errorIn = (output: string) => Number(output.match(/square error: (\S+)/)?.[1]);

Deno.test("poisson_3d.ts prints the same bits on any number of ranks, and converges", async () => {
  const alone = await solve(15, 1);
  for (const ranks of [3, 8]) assertEquals(await solve(15, ranks), alone);
  assertAlmostEquals(errorIn(await solve(7, 2)) / errorIn(alone), 4, 0.2);
});
