// Gives the command's job the imports that `deno run app.ts` would have.
//
// Deno fixes the import map when a process starts, so an app with a configuration of its own needs
// a second process. The app is that process's main module, which makes Deno find the configuration
// by its usual rules; a preloaded module then runs the job and exits before the main module starts.
import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { inlineModule } from "../core/inline_module.ts";
import { STOP_SIGNALS } from "../core/stop_signals.ts";
import { JOB_MODULE, type ResolvedJob, runJob } from "./cli_job.ts";
import { type Job, UsageError } from "./cli_options.ts";
import { keepInspectorShut } from "./sigusr1.ts";

const CONFIG_NAMES = ["deno.json", "deno.jsonc", "package.json"];
const PERMISSIONS = ["read", "write", "net", "env", "sys", "run", "ffi", "import"] as const;

/** A file that only a copy of this library has, and what lies before it in a URL. */
const LIBRARY_FILE = /^(.*\/)src\/runtime\/rank_state\.([jt]s)$/;
/** `deno info` does not look inside npm packages. */
const LIBRARY_PACKAGE =
  /^npm:\/?@(mpi4deno\/|jsr\/mpi4deno__)mpi4deno(@[^/]*)?$|\/node_modules\/.*mpi4deno\/mod\.js$/;

function isGranted(name: typeof PERMISSIONS[number]): boolean {
  const { state, partial } = Deno.permissions.querySync({ name });
  return state === "granted" && !partial;
}

function isUrl(text: string): boolean {
  // A single letter is a drive.
  return /^[a-z]{2,}:/.test(text);
}

function hasConfig(directory: string): boolean {
  if (CONFIG_NAMES.some((name) => existsSync(join(directory, name)))) return true;
  return dirname(directory) !== directory && hasConfig(dirname(directory));
}

/**
 * The entry module of the copy of the library that the app imports, if it imports one. The job must
 * run on that copy: another's `Memory` or `MpiError` would be a different class.
 */
async function libraryOf(
  app: string,
  directory: string,
  flags: string[],
): Promise<string | undefined> {
  const { success, stdout } = await new Deno.Command(Deno.execPath(), {
    args: ["info", "--json", ...isGranted("import") ? ["--allow-import"] : [], ...flags, app],
    // Unlike `deno run`, it looks for the configuration from here.
    cwd: directory,
    stderr: "null",
  }).output();
  // The ranks will report what is wrong with the app.
  if (!success) return undefined;
  const graph: { modules: { specifier: string }[] } = JSON.parse(new TextDecoder().decode(stdout));
  for (const { specifier } of graph.modules) {
    if (LIBRARY_PACKAGE.test(specifier)) return specifier;
    if (LIBRARY_FILE.test(specifier)) return specifier.replace(LIBRARY_FILE, "$1mod.$2");
  }
}

async function runInNewProcess(job: ResolvedJob, flags: string[]): Promise<number> {
  const granted = PERMISSIONS.filter(isGranted);
  // Deno keeps /proc and /sys from anything short of -A.
  const permissions = granted.length === PERMISSIONS.length
    ? ["-A"]
    : granted.map((name) => `--allow-${name}`);
  // One argument can hold only 128 KiB, so the program's own are not repeated in this one.
  const preload = `import { runJobForParent } from ${JSON.stringify(JOB_MODULE)};
    await runJobForParent({ ...${
    JSON.stringify({ ...job, args: [] })
  }, args: Deno.args }, ${Deno.pid});`;
  const preloadUrl = inlineModule(preload);
  const child = new Deno.Command(Deno.execPath(), {
    args: ["run", ...permissions, ...flags, "--preload", preloadUrl, job.app, ...job.args],
  }).spawn();
  for (const signal of STOP_SIGNALS.keys()) {
    // On Windows the console tells the child itself, and `kill` would give it no grace.
    Deno.addSignalListener(signal, () => Deno.build.os === "windows" || child.kill(signal));
  }
  keepInspectorShut();
  return (await child.status).code;
}

/** Runs the job, and returns the exit code for the command. */
export async function startJob({ app, args, options, resolution }: Job): Promise<number> {
  const url = isUrl(app) ? app : pathToFileURL(app).href;
  const path = url.startsWith("file:") ? fileURLToPath(url) : undefined;
  const mayRead = isGranted("read");
  if (path && mayRead && !(existsSync(path) && Deno.statSync(path).isFile)) {
    throw new UsageError(`cannot run ${app}: there is no such file`);
  }
  const flags = Object.entries(resolution)
    .map(([flag, file]) => `--${flag}=${isUrl(file) ? file : resolve(file)}`);
  if (!mayRead || !isGranted("run")) {
    if (flags.length > 0) throw new UsageError(`${flags[0]} needs --allow-run and --allow-read`);
    return await runJob({ app: url, args, options });
  }
  const directory = path ? dirname(path) : Deno.cwd();
  const job = { app: url, args, options, library: await libraryOf(url, directory, flags) };
  return await (flags.length > 0 || hasConfig(directory)
    ? runInNewProcess(job, flags)
    : runJob(job));
}
