// Runs a module of checks in a process of its own, where libcudart is the stand-in or the real one.
import { cudaEnv, NO_CUDA, NO_STAND_IN, ON_REAL_GPU, standInEnv } from "../support/cudart/build.ts";
import { testUnless } from "../support/skip.ts";
import { repoPath, runScript, succeeded } from "../support/subprocess.ts";

export const SAMPLES = "tests/device/kernels/samples.cu";

/** Why a test that needs the stand-in's counters, settings or failures must be skipped, if it must. */
export const NEEDS_STAND_IN = ON_REAL_GPU ? "needs the stand-in" : NO_STAND_IN;

interface Options {
  args?: readonly string[];
  env?: Record<string, string>;
}

async function runIn(base: Record<string, string>, script: string, { args, env }: Options) {
  succeeded(await runScript(repoPath(script), args, { env: { ...base, ...env } }));
}

/** A test that passes if the script does, on the stand-in or under `deno task test:gpu`. */
export function cudaTest(name: string, script: string, options: Options = {}): void {
  testUnless(NO_CUDA, name, async () => await runIn(await cudaEnv(SAMPLES), script, options));
}

/** The same for a script that only the stand-in can run. */
export function standInTest(name: string, script: string, options: Options = {}): void {
  testUnless(
    NEEDS_STAND_IN,
    name,
    async () => await runIn(await standInEnv(SAMPLES), script, options),
  );
}
