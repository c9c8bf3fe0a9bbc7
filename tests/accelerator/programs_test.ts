// The examples and tasks that use a GPU, with one and without.
import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { cudaEnv, NO_CUDA } from "../support/cudart/build.ts";
import { testUnless } from "../support/skip.ts";
import { repoPath, runScript, succeeded } from "../support/subprocess.ts";

const NO_DEVICE = { CUDA_VISIBLE_DEVICES: "" };
const TRAINING = ["--ranks=3", "--rows=400", "--features=20", "--bucket=7", "--steps=41"];

async function outputOf(script: string, env: Record<string, string>, args: string[] = []) {
  return succeeded(await runScript(repoPath(script), args, { env })).stdout;
}

const valuesOf = (text: string, label: string) =>
  Array.from(text.matchAll(new RegExp(`${label}:? +(\\S+)`, "g")), (match) => match[1]);

Deno.test("memory_kinds.ts falls back to host memory, with no pointer check", async () => {
  const text = await outputOf("examples/memory_kinds.ts", NO_DEVICE);
  assertMatch(text, /provided "mpi,system"\nFalling back to host memory: \w/);
  assertStringIncludes(text, '"cuda:device", ignored');
  assertEquals(valuesOf(text, "pointer checks"), ["0", "0", "0", "0", "0"]);
});

testUnless(NO_CUDA, "memory_kinds.ts shows each assertion removing the checks", async () => {
  const text = await outputOf("examples/memory_kinds.ts", await cudaEnv());
  assertEquals(valuesOf(text, "  buffers"), ["any", "host", "any", "device", "any"]);
  assertEquals(valuesOf(text, "pointer checks"), ["100", "0", "100", "0", "0"]);
  assertEquals(valuesOf(text, "result is"), ["1", "1", "1", "1", "1"]);
});

Deno.test("data_parallel.ts finds the weights that made its labels, without a GPU", async () => {
  const text = await outputOf("examples/data_parallel.ts", NO_DEVICE, TRAINING);
  assertStringIncludes(text, "in mpi:alloc_mem memory");
  assert(Number(valuesOf(text, "in a weight")[0]) < 1e-6, text);
});

testUnless(
  NO_CUDA,
  "data_parallel.ts gives the CPU's bits on a device, staging nothing",
  async () => {
    const env = await cudaEnv("examples/data_parallel.cu");
    const gpu = await outputOf("examples/data_parallel.ts", env, TRAINING);
    const cpu = await outputOf("examples/data_parallel.ts", env, [...TRAINING, "--cpu"]);
    assertMatch(
      gpu,
      /in cuda:device memory[^]*Pointer checks: 0; bytes staged through the host: 0/,
    );
    assertEquals(gpu.replace("cuda:device", "mpi:alloc_mem"), cpu);
  },
);

testUnless(NO_CUDA, "bench:gpu times a small call with and without an assertion", async () => {
  const text = await outputOf("tests/bench/gpu.ts", await cudaEnv(), ["small-calls", "--quick"]);
  assertMatch(text, /typed array[^]*wrapped device pointer[^]*less the checks: .*target 2: /);
});

Deno.test("test:gpu and bench:gpu fail with the reason where there is no GPU", async () => {
  for (const script of ["tests/gpu/main.ts", "tests/bench/gpu.ts"]) {
    const { code, stderr } = await runScript(repoPath(script), [], { env: NO_DEVICE });
    assertEquals(code, 1);
    assertMatch(stderr, /^Cannot \w+ on a GPU: .*(libcudart|driver|device)/);
  }
});
