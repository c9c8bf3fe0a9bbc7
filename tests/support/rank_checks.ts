import { launch, type LaunchOptions } from "../../mod.ts";

/**
 * Registers one test for each function in a module's `checks`. It runs on every rank of a job of
 * its own, and passes unless it throws.
 */
export async function testRankChecks(module: string, options: LaunchOptions = {}): Promise<void> {
  for (const name of Object.keys((await import(module)).checks)) {
    Deno.test(name, async () => {
      const signal = AbortSignal.timeout(60_000);
      await launch(import.meta.url, { ranks: 2, signal, ...options, args: [module, name] });
    });
  }
}

export default async function runCheck(comm: unknown, module: string, name: string) {
  await (await import(module)).checks[name](comm);
}
