/**
 * The `mpi4deno` command, which runs a program on many ranks:
 * `mpi4deno [-n N] [options] app.ts [args...]`. `mpi4deno --help` lists the options.
 *
 * @module
 */
import { HELP, parseCommandLine, UsageError } from "./cli_options.ts";
import { startJob } from "./cli_start.ts";

const VERSION = "0.1.0";
const USAGE_EXIT_CODE = 2;

async function main(): Promise<number> {
  try {
    const command = parseCommandLine(Deno.args);
    if (typeof command === "object") return await startJob(command);
    if (command === "help") console.log(HELP);
    else if (command === "version") console.log(`mpi4deno ${VERSION}`);
    else console.log((await import("./cli_info.ts")).describeMachine(VERSION));
    return 0;
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    console.error("mpi4deno: %s\nSee mpi4deno --help", error.message);
    return USAGE_EXIT_CODE;
  }
}

if (import.meta.main) Deno.exit(await main());
