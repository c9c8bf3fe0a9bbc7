import { Console } from "node:console";

/** Makes this thread's console put "[rank] " before each line. */
export function tagOutput(rank: number): void {
  const tag = `[${rank}] `;
  // The text of a call is printed in one piece, so that other ranks' lines cannot come between.
  const sink = (print: (format: string, text: string) => void, terminal: boolean) => {
    const write = (text: string) =>
      print("%s", tag + text.replace(/\n$/, "").replaceAll("\n", `\n${tag}`));
    return { write, isTTY: terminal && !Deno.noColor } as unknown as NodeJS.WritableStream;
  };
  // A second console does the formatting, since groups, tables and timers add lines of their own.
  const tagged = new Console({
    stdout: sink(console.log, Deno.stdout.isTerminal()),
    stderr: sink(console.error, Deno.stderr.isTerminal()),
    ignoreErrors: false,
    // As deep as Deno's own console looks.
    inspectOptions: { depth: 4 },
  });
  const { clear: _printsNoLines, ...methods } = tagged;
  Object.assign(console, methods);
}
