// Runs the command's job in this process, and turns its end into a report and an exit code.
import type { Job } from "./cli_options.ts";
import { describeFailure, exitCodeFor, isMpiError } from "../core/failure_report.ts";
import { STOP_SIGNALS } from "../core/stop_signals.ts";

export const JOB_MODULE: string = import.meta.url;

const PARENT_CHECK_MS = 500;

/** `app` is a URL. `library` is the mod.ts to launch it with, by default this copy's. */
export type ResolvedJob = Omit<Job, "resolution"> & { library?: string };

/** Returns the exit code. */
export async function runJob(job: ResolvedJob, stop = new AbortController()): Promise<number> {
  for (const signal of STOP_SIGNALS.keys()) {
    Deno.addSignalListener(signal, () => stop.abort(signal));
  }
  const { launch }: typeof import("../../mod.ts") = job.library
    ? await import(job.library)
    : await import("../../mod.ts");
  // The ranks are given these, and must not see the command's own.
  Object.defineProperty(Deno, "args", { value: job.args });
  try {
    await launch(job.app, { ...job.options, args: job.args, signal: stop.signal });
    return Deno.exitCode;
  } catch (error) {
    // Within the grace period a rank can still fail for a reason of its own.
    if (stop.signal.aborted && isMpiError(error) && error.cause === stop.signal.reason) {
      console.error("mpi4deno: stopped by %s", stop.signal.reason);
      return STOP_SIGNALS.get(stop.signal.reason) ?? 1;
    }
    const root = job.library && import.meta.resolve(job.library).replace(/[^/]*$/, "");
    console.error("mpi4deno: %s", describeFailure(error, root));
    return exitCodeFor(error);
  }
}

/** Runs the job of the command with that process id, and exits. */
export async function runJobForParent(job: ResolvedJob, parent: number): Promise<never> {
  const stop = new AbortController();
  // A command that is killed outright cannot pass the signal on.
  const watch = () => Deno.ppid !== parent && stop.abort("the end of the command");
  Deno.unrefTimer(setInterval(watch, PARENT_CHECK_MS));
  Deno.exit(await runJob(job, stop));
}
