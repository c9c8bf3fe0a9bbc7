// Finding the line of the user's code that called the library.

/** Captures the stack. That takes a few µs, and reading it takes 20 more. */
export function captureStack(): Error {
  const holder = Error as { stackTraceLimit?: number }, limit = holder.stackTraceLimit;
  holder.stackTraceLimit = 40;
  const captured = new Error();
  holder.stackTraceLimit = limit;
  return captured;
}

/** Where the user's code called the library, as in " at app.ts:12", or else "". */
export function callSite({ stack = "" }: Error = captureStack()): string {
  const frames = [...stack.matchAll(/^\s+at (?:.* \(|async )?(.+):(\d+):\d+\)?$/gm)];
  // The first frame is this code's, one folder below src/, so it shows how a stack spells that path.
  const library = frames[0]?.[1]?.replace(/[^/]+\/[^/]+$/, "") ?? "";
  const frame = frames.find(([, file]) =>
    !file!.startsWith(library) && !/^(ext|node):/.test(file!)
  );
  return frame ? ` at ${frame[1]!.split("/").at(-1)!.slice(-80)}:${frame[2]}` : "";
}
