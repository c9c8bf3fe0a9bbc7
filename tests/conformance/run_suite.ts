import { runScript, succeeded } from "../support/subprocess.ts";

/** Runs the suite in a new process, and throws unless it passes with no warning. */
export async function runSuite(ffi: boolean, ranks: string, options: string[], tuning = "") {
  const { stdout, stderr } = succeeded(
    await runScript("tests/conformance/main.ts", [`--ranks=${ranks}`, ...options], {
      flags: [...ffi ? ["-A"] : ["-R", "-E"], "--v8-flags=--expose-gc"],
      env: { MPI4DENO_TUNING: tuning },
      deadlineMs: 60_000 * ranks.split(",").reduce((total, count) => total + Number(count), 1),
    }),
  );
  if (stderr || stdout.match(/\d+(?= ranks)/g)?.join() !== ranks) throw new Error(stdout + stderr);
}
