import { runScript, succeeded } from "../support/subprocess.ts";

/** Injects one failure per seed in a new process, and throws at a hang, crash or wrong error. */
export async function injectFaults(firstSeed: number, count: number, ffi: boolean, tuning = "") {
  const { stdout, stderr } = succeeded(
    await runScript("tests/launch/programs/injected_faults.ts", [`${firstSeed}`, `${count}`], {
      flags: ffi ? ["-A"] : ["-R", "-E"],
      env: { MPI4DENO_TUNING: tuning },
      deadlineMs: 60_000 + 1000 * count,
    }),
  );
  if (stdout + stderr !== `${count} failures injected\n`) throw new Error(stdout + stderr);
}
