// A console whose every line starts with the rank. Deno offers no way to catch what its own console
// prints, and the one in node:console shows values differently, so the text is made here.

import { format, formatTable } from "./console_text.ts";

/** Makes this thread's console put "[rank] " before each line. */
export function tagOutput(rank: number): void {
  const counts = new Map<string, number>(), starts = new Map<string, number>();
  let indent = "";
  const printer = (print: Console["log"], stream: { isTerminal(): boolean }) => {
    const colors = !Deno.noColor && stream.isTerminal();
    return (...values: unknown[]) => {
      // In one piece, so that other ranks' lines cannot come between.
      const start = `[${rank}] ${indent}`;
      print("%s", start + format(values, colors).replaceAll("\n", `\n${start}`));
    };
  };
  const log = printer(console.log, Deno.stdout), error = printer(console.error, Deno.stderr);
  const group = (...label: unknown[]) => {
    if (label.length > 0) log(...label);
    indent += "  ";
  };
  const timeLog = (label = "default", ...values: unknown[]) => {
    const start = starts.get(label);
    if (start === undefined) return error(`Timer '${label}' does not exist`);
    const ms = performance.now() - start, digits = ms < 1 ? 3 : ms < 10 ? 2 : ms < 100 ? 1 : 0;
    log("%s", `${label}: ${ms.toFixed(digits)}ms`, ...values);
  };
  const dir: Console["dir"] = (value, options) => log("%s", Deno.inspect(value, options));
  const trace = (...values: unknown[]) => {
    const site = { name: "Trace", message: format(values, false), stack: "" };
    Error.captureStackTrace(site, trace);
    error("%s", site.stack);
  };
  const methods: Partial<Console> = {
    log,
    info: log,
    debug: log,
    warn: error,
    error,
    dir,
    dirxml: dir,
    trace,
    group,
    groupCollapsed: group,
    groupEnd: () => void (indent = indent.slice(2)),
    table(data: unknown, columns?: string[]) {
      if (typeof data === "object" && data !== null) log("%s", formatTable(data, columns));
      else log(data);
    },
    assert(condition?: unknown, ...values: unknown[]) {
      if (condition) return;
      error("%s", `Assertion failed${values.length > 0 ? `: ${format(values, false)}` : ""}`);
    },
    count(label = "default") {
      counts.set(label, (counts.get(label) ?? 0) + 1);
      log("%s", `${label}: ${counts.get(label)}`);
    },
    countReset(label = "default") {
      if (counts.has(label)) counts.set(label, 0);
      else error(`Count for '${label}' does not exist`);
    },
    time(label = "default") {
      if (starts.has(label)) error(`Timer '${label}' already exists`);
      else starts.set(label, performance.now());
    },
    timeLog,
    timeEnd(label = "default") {
      timeLog(label);
      starts.delete(label);
    },
  };
  Object.assign(console, methods);
}
