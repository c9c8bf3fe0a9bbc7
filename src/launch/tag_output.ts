import { MpiError } from "../core/errors.ts";

/** Formats like the global console, and gives each call's text to `print`. */
type ConsoleClass = new (print: (text: string, level: number) => void) => Console;

/** Levels from this one up go to standard error. */
const WARNING_LEVEL = 2;

/**
 * The class of Deno's own console, which it does not document. The one in node:console would change
 * how values look, and wrapping each method would miss the lines that groups and tables add.
 */
function denoConsoleClass(): ConsoleClass {
  const found = Reflect.get(Deno, Reflect.get(Deno, "internal"))?.Console;
  if (found) return found;
  throw new MpiError(
    "UNSUPPORTED",
    `Cannot tag output: Deno ${Deno.version.deno} hides its console class; leave tagOutput off`,
  );
}

/** Makes this thread's console put "[rank] " before each line. */
export function tagOutput(rank: number): void {
  const tag = `[${rank}] `;
  const { log, error } = console;
  const { clear: _printsNoLines, ...methods } = new (denoConsoleClass())((text, level) => {
    // In one piece, so that other ranks' lines cannot come between.
    const lines = tag + text.replace(/\n$/, "").replaceAll("\n", `\n${tag}`);
    (level < WARNING_LEVEL ? log : error)("%s", lines);
  });
  Object.assign(console, methods);
}
