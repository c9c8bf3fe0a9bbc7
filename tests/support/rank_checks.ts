import { Pool } from "../../mod.ts";

/**
 * Registers a test with one step for each function in a module's `checks`. It runs on every rank,
 * and passes unless it throws.
 */
export function testRankChecks(title: string, module: string, ranks: number): void {
  Deno.test(title, async (t) => {
    await using pool = await Pool.start(import.meta.url, { ranks });
    for (const name of Object.keys((await import(module)).checks)) {
      await t.step(name, async () => {
        await pool.run("runCheck", [module, name], { signal: AbortSignal.timeout(60_000) });
      });
    }
  });
}

export async function runCheck(comm: unknown, module: string, name: string) {
  await (await import(module)).checks[name](comm);
}
