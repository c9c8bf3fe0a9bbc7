// Runs a check in a process of its own, which a crash or a sticky error may end.
import { repoPath, tempDir } from "../support/subprocess.ts";
import type { Check } from "./checks.ts";

/** With these, Deno cannot turn to a registry, whatever its cache holds. */
const OFFLINE = [
  "--no-config",
  "--no-lock",
  "--no-remote",
  "--no-npm",
  `--import-map=${repoPath("tests/support/import_map.json")}`,
];

/** Every program prints as it goes, so one that has been silent for this long has hung. */
const SILENCE_MS = 60_000;

export interface Outcome {
  /** Both streams, as they came. */
  readonly output: string;
  /** Why it failed, if it did. */
  readonly problem?: string;
}

/** The process is killed at `deadline`, a time of `performance.now()`. */
export async function attempt(
  { script, args = [], env }: Check,
  deadline: number,
): Promise<Outcome> {
  if (performance.now() >= deadline) return { output: "", problem: "no time was left for it" };
  using directory = tempDir();
  const child = new Deno.Command(Deno.execPath(), {
    args: ["run", "-A", ...OFFLINE, repoPath(script), ...args],
    cwd: directory.path,
    env: { NO_COLOR: "1", DENO_NO_UPDATE_CHECK: "1", ...env },
    stdin: "null",
    stdout: "piped",
    stderr: "piped",
  }).spawn();

  let output = "", heardAt = performance.now();
  const listen = async (stream: typeof child.stdout) => {
    for await (const text of stream.pipeThrough(new TextDecoderStream())) {
      output += text;
      heardAt = performance.now();
    }
  };
  const ended = Promise.all([child.status, listen(child.stdout), listen(child.stderr)]);
  const overdue = Promise.withResolvers<string>();
  const watch = setInterval(() => {
    const now = performance.now();
    if (now >= deadline) overdue.resolve("it ran out of time");
    if (now - heardAt >= SILENCE_MS) overdue.resolve(`it was silent for ${SILENCE_MS / 1000} s`);
  }, 100);
  const end = await Promise.race([ended, overdue.promise]);
  clearInterval(watch);
  if (typeof end === "string") {
    // A process that is stuck in the driver may outlive this, so it is not waited for.
    child.kill("SIGKILL");
    return { output, problem: end };
  }
  const [{ success, signal, code }] = end;
  return {
    output,
    problem: success ? undefined : `it ended with ${signal ?? `exit code ${code}`}`,
  };
}
