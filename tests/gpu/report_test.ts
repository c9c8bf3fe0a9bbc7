import { assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { NEEDS_STAND_IN } from "../device/cuda_script.ts";
import { buildShared, standInEnv } from "../support/cudart/build.ts";
import { testUnless } from "../support/skip.ts";
import { runDeno, tempDir } from "../support/subprocess.ts";
import { runCases } from "./results.ts";

/** Runs the task with no program on the PATH, and with a cache of Deno's that is empty. */
async function report(env: Record<string, string>, ...args: string[]) {
  using directory = tempDir();
  const out = `${directory.path}/report.md`;
  const outcome = await runDeno(["task", "--quiet", "gpu:report", `--out=${out}`, ...args], {
    env: { ...env, PATH: directory.path, DENO_DIR: `${directory.path}/cache` },
  });
  return { ...outcome, text: Deno.readTextFileSync(out) };
}

testUnless(NEEDS_STAND_IN, "gpu:report needs no registry, and a crash hides nothing", async () => {
  const env = await standInEnv();
  const MPI4DENO_LIBCUDART = await buildShared(
    "no-managed",
    'extern "C" int cudaMallocManaged() { __builtin_trap(); }',
    ["-Wl,--no-as-needed", env.MPI4DENO_LIBCUDART],
  );
  const only = "--only=without rounding and huge|cannot be compiled|bandwidth";
  const { code, text } = await report({ ...env, MPI4DENO_LIBCUDART }, only, "--quick");
  assertEquals(code, 1);
  assertMatch(text, /^# GPU report\n\n3 passed, 1 failed, 0 not finished\n/);
  assertMatch(text, /the stand-in for libcudart, and no GPU[^]*\d% .*target 80%[^]*target 10/);
  assertMatch(text, /## FAILED: the allocator does without .*\n\nCause: it ended with SIG/);
});

Deno.test("gpu:report fails with the reason where there is no GPU", async () => {
  const { code, stderr, text } = await report({ CUDA_VISIBLE_DEVICES: "" });
  assertEquals(code, 1);
  assertMatch(stderr, /^Cannot report on a GPU: .*(libcudart|driver|device)/);
  assertStringIncludes(text, stderr.trim());
});

const suite = { name: "a suite", script: "tests/gpu/failing_suite.ts" };

Deno.test("gpu:report goes on with the conformance cases after one that fails", async () => {
  const cases = ["first (of 5)", "throws", "third", "crashes", "last"];
  const { detail, failures } = await runCases({ ...suite, args: cases }, cases, Infinity);
  assertEquals(detail, "3 of 5 cases");
  assertEquals(failures.map(({ part, problem }) => [part, problem]), [
    ["throws", "it ended with exit code 1"],
    ["crashes", "it ended with SIGKILL"],
  ]);
});

Deno.test("gpu:report ends a step at its deadline, and names the cases that were left", async () => {
  const cases = ["hangs", "last"];
  const { failures } = await runCases({ ...suite, args: cases }, cases, performance.now() + 200);
  assertEquals(failures, [
    { part: "hangs", problem: "it ran out of time", output: "" },
    { problem: "no time was left for these cases", output: "last" },
  ]);
});
