import { runScript, succeeded } from "../support/subprocess.ts";

const ALL_WELL = /^(Seed .* is timed again\n)*\d+ failures injected.*\n$/;

/**
 * Injects one failure per seed in a new process, and returns its summary. Throws at a hang, a crash
 * or a wrong error, or at one that comes after `limitMs`.
 */
export async function injectFaults(
  firstSeed: number,
  count: number,
  ffi: boolean,
  tuning = "",
  limitMs?: number,
): Promise<string> {
  const args = [firstSeed, count, ...limitMs ? [limitMs] : []].map(String);
  const { stdout, stderr } = succeeded(
    await runScript("tests/launch/programs/injected_faults.ts", args, {
      flags: ffi ? ["-A"] : ["-R", "-W", "-E"],
      env: { MPI4DENO_TUNING: tuning },
      deadlineMs: 60_000 + 1000 * count,
    }),
  );
  if (!ALL_WELL.test(stdout + stderr)) throw new Error(stdout + stderr);
  return stdout.trim();
}
