/** Runs every part of a check, whether or not the others pass, and says how each went. */
export async function runEach(parts: Record<string, () => unknown>): Promise<void> {
  for (const [name, part] of Object.entries(parts)) {
    try {
      await part();
      console.log(`passed: ${name}`);
    } catch (error) {
      console.error(`FAILED: ${name}\n`, error);
      Deno.exitCode = 1;
    }
  }
}
