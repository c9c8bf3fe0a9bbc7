// How a failed job is printed, by the command and under libmpi.
import { type MpiError, summarize } from "./errors.ts";

/** The folder of mod.ts. The bundle lies as deep as this file. */
const LIBRARY_ROOT = new URL("../../", import.meta.url).href;

/** By name, because the error may come from another copy of the library. */
export function isMpiError(error: unknown): error is MpiError {
  return error instanceof Error && error.name === "MpiError";
}

/** What the process exits with. A system keeps only the low byte, which would turn 256 into 0. */
export function exitCodeFor(error: unknown): number {
  const code = isMpiError(error) ? error.exitCode : undefined;
  return code !== undefined && code >= 0 && code <= 255 ? code : 1;
}

function inspect(error: unknown): string {
  try {
    return Deno.inspect(error);
  } catch {
    // Its causes go deeper than the stack.
    return String((error as Error).stack ?? summarize(error));
  }
}

/** An error as Deno prints it, less the frames that are not the user's. */
function withUserStack(error: unknown, libraryRoot: string): string {
  const isInternal = (line: string) =>
    /^\s+at /.test(line) &&
    (line.includes(`${libraryRoot}src/`) || /[ (](ext|node|data):/.test(line));
  const text = typeof error === "string" ? error : inspect(error);
  return text.split("\n").flatMap((line) => {
    if (!isInternal(line)) return [line];
    // The error's properties open on the line of its last frame.
    return line.endsWith(" {") ? ["{"] : [];
  }).join("\n").replaceAll("\n{\n", " {\n");
}

/** A failed job's error, with its rank and the user's stack. */
export function describeFailure(error: unknown, libraryRoot: string = LIBRARY_ROOT): string {
  if (!isMpiError(error)) return error instanceof Error ? error.message : String(error);
  if (error.code === "RANK_FAILED" && "cause" in error) {
    return `rank ${error.rank} failed: ${withUserStack(error.cause, libraryRoot)}`;
  }
  const { code, rank, message, cause } = error;
  const heading = `${code}${rank === undefined ? "" : ` on rank ${rank}`}: ${message}`;
  // A deadlock's message has every rank's line, and its stack is only that of the rank that saw it.
  if (code === "DEADLOCK") return heading;
  const { stack = "" } = isMpiError(cause) ? cause : error;
  return heading + (withUserStack(stack, libraryRoot).match(/\n\s+at .*/g) ?? []).join("");
}
