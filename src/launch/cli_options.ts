import type { LaunchOptions } from "../../mod.ts";

export const HELP = `Runs a program on many ranks.

Usage: mpi4deno [options] app.ts [args...]
       mpi4deno info

Each rank calls the default export of app.ts with its communicator, then args.
"info" says what this machine offers, and why anything is missing.

Options:
  -n, -np N                 Number of ranks. Default: one per core
  --memory-alloc-kinds K    Memory kinds to request, such as cuda:device
  --timeout S               Seconds that one operation may wait. Default: no limit
  --grace S                 Seconds for ranks to stop after SIGINT or SIGTERM. Default: 0
  --peers ours|any          Under a launcher, whether other languages may be in the job
  --check                   Also look for deadlocks, races and misused buffers, at a cost in time
  --tag-output              Put "[rank] " before each line of console output
  --trace FILE              Write a timeline of the calls, for Perfetto
  --config FILE             The deno.json to use. Default: the one nearest to app.ts
  --import-map FILE         The import map to use
  -h, --help                Print this text
  -V, --version             Print the version`;

/** A job as the command line gives it. It survives JSON. */
export interface Job {
  app: string;
  args: string[];
  options: Omit<LaunchOptions, "signal">;
  /** The files that tell Deno how to resolve the app's imports. */
  resolution: { "config"?: string; "import-map"?: string };
}

export type Command = "help" | "version" | "info" | Job;

/** A mistake on the command line. */
export class UsageError extends Error {}

function positive(flag: string, text: string, form: RegExp, wanted: string): number {
  if (form.test(text) && Number(text) > 0) return Number(text);
  throw new UsageError(`${flag} is ${JSON.stringify(text)}; pass ${wanted}`);
}

function zeroOrMore(flag: string, text: string): number {
  return /^0+\.?0*$/.test(text) ? 0 : positive(flag, text, /^[\d.e-]+$/, "a number of seconds");
}

/** Options come before the app. Like mpiexec, it takes one dash or two before any of them. */
export function parseCommandLine(commandLine: readonly string[]): Command {
  const rest = [...commandLine];
  const options: Job["options"] = {};
  const resolution: Job["resolution"] = {};
  let mayBeInfo = true;
  while (rest[0]?.startsWith("-")) {
    const word = rest.shift()!;
    if (word === "--") {
      mayBeInfo = false;
      break;
    }
    const [, flag = "", attached] = /^([^=]*)(?:=(.*))?$/s.exec(word)!;
    const value = () => {
      const text = attached ?? rest.shift();
      if (text === undefined) throw new UsageError(`${flag} needs a value`);
      return text;
    };
    const name = flag.replace(/^--?/, "");
    switch (name) {
      case "h":
      case "help":
        return "help";
      case "V":
      case "version":
        return "version";
      case "n":
      case "np":
        options.ranks = positive(flag, value(), /^\d+$/, "a number of ranks, 1 or more");
        break;
      case "memory-alloc-kinds":
        options.memoryAllocKinds = value();
        break;
      case "timeout":
        options.timeout = 1000 *
          positive(flag, value(), /^[\d.e-]+$/, "a positive number of seconds");
        break;
      case "grace":
        options.grace = 1000 * zeroOrMore(flag, value());
        break;
      case "peers":
        options.peers = value() as LaunchOptions["peers"];
        break;
      case "check":
      case "tag-output":
        if (attached !== undefined) throw new UsageError(`${flag} takes no value`);
        options[name === "check" ? name : "tagOutput"] = true;
        break;
      case "trace":
        options.trace = value();
        break;
      case "config":
      case "import-map":
        resolution[name] = value();
        break;
      default:
        throw new UsageError(`${flag} is not an option`);
    }
  }
  const [app, ...args] = rest;
  if (app === undefined) throw new UsageError("no program was named");
  if (app !== "info" || !mayBeInfo) return { app, args, options, resolution };
  if (args.length > 0) throw new UsageError("info takes no arguments");
  return "info";
}
