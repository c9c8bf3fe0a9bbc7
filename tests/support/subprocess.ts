import { fileURLToPath } from "node:url";

/** How the test runner tells its descendants where `@std/assert` comes from. */
export const ASSERT_FLAGS_VARIABLE = "MPI4DENO_TEST_ASSERT_FLAGS";

export interface RunOptions {
  /** Default: the checkout. */
  cwd?: string;
  env?: Record<string, string>;
  stdin?: string;
  /** After this long the process is killed and the call rejects. Default: two minutes. */
  deadlineMs?: number;
}

export interface Outcome {
  code: number;
  signal: Deno.Signal | null;
  stdout: string;
  stderr: string;
  elapsedMs: number;
}

/** The absolute path of a file in the checkout. */
export function repoPath(relative: string): string {
  return fileURLToPath(new URL(`../../${relative}`, import.meta.url));
}

/** Runs a program to its end. Rejects, with the output so far, if it outlives its deadline. */
export async function run(
  program: string,
  args: readonly string[],
  { cwd = repoPath("."), env, stdin, deadlineMs = 120_000 }: RunOptions = {},
): Promise<Outcome> {
  const started = performance.now();
  const child = new Deno.Command(program, {
    args: [...args],
    cwd,
    env: { NO_COLOR: "1", DENO_NO_UPDATE_CHECK: "1", ...env },
    stdin: stdin === undefined ? "null" : "piped",
    stdout: "piped",
    stderr: "piped",
  }).spawn();
  const deadline = new AbortController();
  const timer = setTimeout(() => {
    // First a signal that mpiexec passes on to its ranks.
    child.kill("SIGTERM");
    deadline.abort();
  }, deadlineMs);
  const lastResort = setTimeout(() => child.kill("SIGKILL"), deadlineMs + 3000);
  const collect = async (stream: typeof child.stdout) => {
    let text = "";
    const sink = new WritableStream<string>({ write: (chunk) => void (text += chunk) });
    // A grandchild may hold the pipe open, so reading stops at the deadline too.
    await stream.pipeThrough(new TextDecoderStream()).pipeTo(sink, deadline).catch(() => {});
    return text;
  };
  const output = Promise.all([collect(child.stdout), collect(child.stderr)]);
  // The program is free to exit without reading its input.
  if (stdin !== undefined) await new Blob([stdin]).stream().pipeTo(child.stdin).catch(() => {});
  const { code, signal } = await child.status;
  clearTimeout(timer);
  clearTimeout(lastResort);
  const pipesLeftOpen = setTimeout(() => deadline.abort(), 5000);
  const timedOut = deadline.signal.aborted;
  const [stdout, stderr] = await output;
  clearTimeout(pipesLeftOpen);
  if (timedOut) {
    const command = [program, ...args].join(" ");
    throw new Error(`Still running after ${deadlineMs} ms: ${command}\n${stdout}\n${stderr}`);
  }
  return { code, signal, stdout, stderr, elapsedMs: performance.now() - started };
}

/** Runs the Deno that runs the tests, with these arguments exactly. */
export function runDeno(args: readonly string[], options?: RunOptions): Promise<Outcome> {
  return run(Deno.execPath(), args, options);
}

/** The arguments that make Deno run a script, which may import `@std/assert`. */
export function denoRunArgs(
  script: string | URL,
  args: readonly string[] = [],
  flags: readonly string[] = ["-A"],
): string[] {
  const assertFlags = JSON.parse(Deno.env.get(ASSERT_FLAGS_VARIABLE) ?? "[]");
  return ["run", "--no-lock", ...assertFlags, ...flags, String(script), ...args];
}

/** Runs a script, by default with every permission. `flags` replaces `-A`. */
export function runScript(
  script: string | URL,
  args: readonly string[] = [],
  options: RunOptions & { flags?: readonly string[] } = {},
): Promise<Outcome> {
  return runDeno(denoRunArgs(script, args, options.flags), options);
}

/** Returns the outcome if the process exited with 0, and otherwise throws with all its output. */
export function succeeded(outcome: Outcome): Outcome {
  if (outcome.code === 0) return outcome;
  const ending = outcome.signal ?? `exit code ${outcome.code}`;
  throw new Error(`The process ended with ${ending}\n${outcome.stdout}\n${outcome.stderr}`);
}

/** A new directory, removed with its contents at the end of a `using` block. */
export function tempDir(): { path: string } & Disposable {
  const path = Deno.makeTempDirSync({ prefix: "mpi4deno-" });
  return { path, [Symbol.dispose]: () => Deno.removeSync(path, { recursive: true }) };
}
