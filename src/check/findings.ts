// Where the user made a call, and how a fault is raised.

import { MpiError } from "../core/errors.ts";
import { failTogether } from "../runtime/job.ts";
import { rankState } from "../runtime/rank_state.ts";

/** Capturing one takes 1.6 µs and reading it 20, so it is read only for a finding. */
export interface Stack {
  readonly stack?: string;
}

const v8 = Error as unknown as {
  stackTraceLimit: number;
  captureStackTrace(holder: object, above: unknown): void;
};

/** Leaves room for a built-in, such as `map`, between the user's code and the call. */
const FRAMES = 3;

/** The stack of whoever called `method`. */
export function stackAbove(method: unknown): Stack {
  const holder = {}, limit = v8.stackTraceLimit;
  v8.stackTraceLimit = FRAMES;
  v8.captureStackTrace(holder, method);
  v8.stackTraceLimit = limit;
  return holder;
}

const LIBRARY = new URL("../", import.meta.url).href;

/** As in " at app.ts:12", or else "". */
export function siteOf({ stack = "" }: Stack = {}): string {
  for (
    const [, file, line] of String(stack).matchAll(/^\s+at (?:.* \(|async )?(.+):(\d+):\d+\)?$/gm)
  ) {
    if (file!.startsWith(LIBRARY) || /^(ext|node):/.test(file!)) continue;
    return ` at ${file!.split("/").at(-1)!.slice(-80)}:${line}`;
  }
  return "";
}

/** Stops the job, so that no `catch` can hide the fault. Returns the error, for the caller to throw. */
export function misuse(message: string, rank: number = rankState.rank): MpiError {
  return failTogether(new MpiError("MISUSE", message, { rank }));
}
