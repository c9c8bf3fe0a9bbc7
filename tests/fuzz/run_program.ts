import { runScript, tempDir } from "../support/subprocess.ts";

export interface Trial {
  seed: number;
  ranks: number;
  steps: number;
  ffi: boolean;
  /** A value of TUNINGS. */
  tuning?: string;
  watch?: "trace" | "timeout";
}

/** Runs a random program in a new process. Unless it passes in silence, throws how to replay it. */
export async function runProgram({ seed, ranks, steps, ffi, tuning = "", watch }: Trial) {
  using directory = tempDir();
  // Low thresholds cut long buffers very finely, and many ranks multiply them.
  const maxBytes = tuning ? 9000 : ranks > 8 ? 40_000 : 300_000;
  const args = [
    `--seed=${seed}`,
    `--ranks=${ranks}`,
    `--steps=${steps}`,
    `--max-bytes=${maxBytes}`,
  ];
  if (watch === "trace") args.push(`--trace=${directory.path}/trace.json`);
  if (watch === "timeout") args.push("--timeout=60000");
  const flags = ffi ? ["-A"] : ["-R", "-W", "-E"];
  const { code, stdout, stderr } = await runScript("tests/fuzz/main.ts", args, {
    flags,
    env: { MPI4DENO_TUNING: tuning },
    deadlineMs: 60_000 + 10 * ranks * steps,
  });
  if (code === 0 && stdout + stderr === `${steps} steps passed on ${ranks} ranks (threads)\n`) {
    return;
  }
  const command = ["deno run", ...flags, "tests/fuzz/main.ts", ...args].join(" ");
  throw new Error(`MPI4DENO_TUNING=${tuning} ${command}\n${stdout}${stderr}`);
}
