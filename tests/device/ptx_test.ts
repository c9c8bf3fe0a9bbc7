import { assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { relative } from "node:path";
import * as compile from "../../src/device/kernels/compile.ts";
import { ptxOf } from "../support/cudart/build.ts";
import { NO_TOOLKIT, PTXAS } from "../support/cudart/toolkit.ts";
import { testUnless } from "../support/skip.ts";
import { repoPath, run, runScript, succeeded, tempDir } from "../support/subprocess.ts";

for (const source of compile.kernelSources()) {
  const name = relative(repoPath("."), source);
  const committed = () => Deno.readTextFile(compile.modulePathOf(source));

  Deno.test(`the PTX of ${name} was made from its present text, for any CUDA 12 driver`, async () => {
    const hint = "run deno task generate:ptx";
    assertStringIncludes((await committed()).slice(0, 400), compile.sourceStamp(source), hint);
    assertMatch(await ptxOf(source), /^\s*\.version 7\.0\n\.target sm_70\n/);
  });

  testUnless(NO_TOOLKIT, `ptxas accepts the PTX of ${name}, and nvcc reproduces it`, async () => {
    using folder = tempDir();
    await Deno.writeTextFile(`${folder.path}/kernels.ptx`, await ptxOf(source));
    const assembled = ["sm_75", "sm_90"].map(async (arch) => {
      const args = [`-arch=${arch}`, "--warning-as-error", "kernels.ptx", "-o", `${arch}.cubin`];
      succeeded(await run(PTXAS, args, { cwd: folder.path }));
    });
    const [fresh] = await Promise.all([compile.compilePtx(source), ...assembled]);
    // Another release of nvcc writes other instructions for the same kernels.
    const sameCompiler = (await committed()).includes(`${await compile.compilerStamp()}\n`);
    const essence = (ptx: string) => sameCompiler ? ptx.trim() : ptx.match(/\.entry \w+/g)!.join();
    assertEquals(essence(fresh) === essence(await ptxOf(source)), true, "the PTX is stale");
  });
}

Deno.test("generate:ptx refuses a source that its output would overwrite", async () => {
  using folder = tempDir();
  await Deno.writeTextFile(`${folder.path}/kernel.cpp`, "// mine");
  const env = { INIT_CWD: folder.path };
  const { stderr } = await runScript("src/device/kernels/generate.ts", ["kernel.cpp"], { env });
  assertStringIncludes(stderr, `${folder.path}/kernel.cpp: its name does not end in .cu`);
  assertEquals(await Deno.readTextFile(`${folder.path}/kernel.cpp`), "// mine");
});
