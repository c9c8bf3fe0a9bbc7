// The released library, which the whole programs also run on, to show that one rank is no slower.
import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { repoPath, run, succeeded } from "../support/subprocess.ts";

export const RELEASE_COMMIT = "c9bcdcb";

const DIRECTORY = repoPath(`.cache/bench/release-${RELEASE_COMMIT}`);
const PROGRAMS = "tests/bench/programs/whole";

/** Why it cannot be used, or undefined if it can. */
export async function releaseMissing(): Promise<string | undefined> {
  if (existsSync(DIRECTORY)) return undefined;
  const found = await run("git", ["cat-file", "-e", RELEASE_COMMIT]).catch(() => undefined);
  return found?.code === 0 ? undefined : `git cannot find the release, commit ${RELEASE_COMMIT}`;
}

async function extract(): Promise<void> {
  // Under another name until it is whole, since a run may be interrupted.
  const fresh = `${DIRECTORY}.${Deno.pid}`, archive = join(fresh, "release.tar");
  await Deno.mkdir(fresh, { recursive: true });
  succeeded(await run("git", ["archive", "-o", archive, RELEASE_COMMIT, "mod.ts", "src", "ffi"]));
  succeeded(await run("tar", ["-xf", archive], { cwd: fresh }));
  await Deno.remove(archive);
  await Deno.rename(fresh, DIRECTORY);
}

/** The path of today's version of a whole program, in a place where it imports the release. */
export async function onRelease(file: string): Promise<string> {
  if (!existsSync(DIRECTORY)) await extract();
  cpSync(repoPath(PROGRAMS), join(DIRECTORY, PROGRAMS), { recursive: true });
  return join(DIRECTORY, PROGRAMS, file);
}
