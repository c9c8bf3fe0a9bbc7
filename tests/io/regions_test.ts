import { NO_STAND_IN, standInEnv } from "../support/cudart/build.ts";
import { testUnless } from "../support/skip.ts";
import { runScript, succeeded, tempDir } from "../support/subprocess.ts";

async function check(args: string[], env = {}) {
  using directory = tempDir();
  const options = { env: { ...env, MPI4DENO_TUNING: "staging_bytes:4096" } };
  succeeded(await runScript("tests/io/programs/regions.ts", [directory.path, ...args], options));
}

Deno.test("files take Regions", () => check([]));

testUnless(
  NO_STAND_IN,
  "files take Regions of device memory",
  async () => check(["cuda:device"], await standInEnv()),
);
