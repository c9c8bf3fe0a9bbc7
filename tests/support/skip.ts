/** The one reason for which a test may be skipped in CI. */
export const NEEDS_GPU = "needs a real GPU";

/** Registers a test. Given a reason, it is skipped instead, and its name says why. */
export function testUnless(
  reason: string | false | undefined,
  name: string,
  fn: (t: Deno.TestContext) => void | Promise<void>,
): void {
  Deno.test({ name: reason ? `${name} (skipped: ${reason})` : name, ignore: Boolean(reason), fn });
}
