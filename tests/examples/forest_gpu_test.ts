import { assertEquals, assertMatch } from "@std/assert";
import { cudaEnv, NO_CUDA, NO_STAND_IN, ON_REAL_GPU } from "../support/cudart/build.ts";
import { testUnless } from "../support/skip.ts";
import { repoPath, runScript, succeeded, tempDir } from "../support/subprocess.ts";
import { assertMatchesXgboost, inputsOf, KERNEL, PROGRAM } from "./forest/cases.ts";

const onGpu = async (script, ...args) =>
  await runScript(repoPath(script), args, { env: await cudaEnv(KERNEL) });

testUnless(NO_CUDA, "the forest kernel is right in all three placements", async () => {
  const { stdout } = succeeded(await onGpu("tests/examples/forest/placements.ts"));
  assertMatch(stdout, /within the default limit: a row takes 124 bytes of the default 45056/);
  assertMatch(stdout, /--placement shared was given; 11263 of 13312 columns fit/);
  assertMatch(stdout, /with rows in global memory: --placement global was given/);
});

testUnless(
  NO_CUDA,
  "forest inference leaves wide rows unstaged for few trees, and says why",
  async () => {
    using directory = tempDir();
    const out = `${directory.path}/out.npy`;
    const { stdout } = succeeded(await onGpu(PROGRAM, ...inputsOf("wide"), out, "--ranks=1"));
    assertMatch(
      stdout,
      /^1 rank on GPU 0, with rows in global memory: a row takes 53252 bytes, and its 10 trees read only about \d{3,4}\n/,
    );
    assertMatchesXgboost(out, "wide");
  },
);

testUnless(NO_CUDA, "forest inference uses the CPU if its PTX cannot be loaded", async () => {
  using directory = tempDir();
  const out = `${directory.path}/out.npy`, args = [...inputsOf("cancer"), out, "--ranks=1"];
  const env = { ...await cudaEnv(KERNEL), CUDA_DISABLE_PTX_JIT: "1", CUDA_CACHE_DISABLE: "1" };
  const { stdout } = succeeded(await runScript(repoPath(PROGRAM), args, { env }));
  assertMatch(stdout, /^1 rank on the CPU: Cannot load kernel score: /);
  assertMatchesXgboost(out, "cancer");
  const forced = await runScript(repoPath(PROGRAM), [...args, "--placement=shared"], { env });
  assertMatch(forced.stderr, /^Cannot use --placement shared: Cannot load kernel score: /);
  assertEquals(forced.code, 1);
});

const needsStandIn = ON_REAL_GPU ? "needs the stand-in" : NO_STAND_IN;
const SABOTAGE = "tests/examples/forest/sabotage.ts";

testUnless(needsStandIn, "forest inference needs the opt-in, and a failure keeps OUT", async () => {
  using directory = tempDir();
  const out = `${directory.path}/out.npy`;
  succeeded(await onGpu(SABOTAGE, "no-opt-in", ...inputsOf("digits"), out));
  const cases = [
    ["no-opt-in", "wide", /cudaLaunchKernel .*cudaErrorInvalidValue/],
    ["third-batch", "cancer", /cudaLaunchKernel .*cudaErrorUnknown/],
  ];
  for (const [fault, name, error] of cases) {
    const { code, stderr } = await onGpu(SABOTAGE, fault, ...inputsOf(name), out);
    assertMatch(stderr, error);
    assertEquals([code, [...Deno.readDirSync(directory.path)].length], [1, 1]);
    assertMatchesXgboost(out, "digits");
  }
});
