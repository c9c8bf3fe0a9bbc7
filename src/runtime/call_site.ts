// Finding the line of the user's code that called the library.

/** Captures the stack. That takes a few µs, and reading it takes 20 more. */
export function captureStack(): Error {
  const holder = Error as { stackTraceLimit?: number }, limit = holder.stackTraceLimit;
  holder.stackTraceLimit = 40;
  const captured = new Error();
  holder.stackTraceLimit = limit;
  return captured;
}

const framesOf = (stack: string) => stack.matchAll(/^\s+at (?:.* \(|async )?(.+):(\d+):\d+\)?$/gm);

/** The first frame that is neither Deno's nor under `library`, as in " at app.ts:12", or else "". */
export function siteOutside(library: string, stack: string): string {
  const frame = framesOf(stack).find(([, file]) =>
    !file!.startsWith(library) && !/^(ext|node):/.test(file!)
  );
  return frame ? ` at ${frame[1]!.split("/").at(-1)!.slice(-80)}:${frame[2]}` : "";
}

/** Where the user's code called the library, as `siteOutside` gives it. */
export function callSite({ stack = "" }: Error = captureStack()): string {
  // The first frame is this code's, one folder below src/, so it shows how a stack spells that path.
  const [first] = framesOf(stack);
  return siteOutside(first?.[1]?.replace(/[^/]+\/[^/]+$/, "") ?? "", stack);
}
