// The examples and the command, unchanged, with only mpiexec put in front.
import { assertEquals, assertLess, assertMatch, assertStringIncludes } from "@std/assert";
import { testUnless } from "../support/skip.ts";
import { runScript, succeeded, tempDir } from "../support/subprocess.ts";
import { linesOf, MPICH, OPEN_MPI } from "./libraries.ts";

const FOREST = ["model.json", "rows.npy"].map((name) => `tests/data/forest/cancer.${name}`);

/** The examples that write a file, and their arguments for one at `path`. */
const WRITERS = {
  "examples/heat.ts": (
    path: string,
  ) => ["--size", "37", "--steps", "40", "--checkpoint", path, "--image", `${path}.png`],
  "examples/particles.ts": (path: string) => [path, "500", "20"],
  "examples/forest_inference/main.ts": (path: string) => [...FOREST, path],
};

const onThreads = new Map<string, Uint8Array>();

async function written(script: keyof typeof WRITERS, runner: typeof runScript) {
  using directory = tempDir();
  const path = `${directory.path}/result.npy`;
  succeeded(await runner(script, WRITERS[script](path)));
  return await Deno.readFile(path);
}

for (const library of [OPEN_MPI, MPICH]) {
  const job = (script: string, args: string[] = []) => library.job(2, script, args);
  const output = async (...call: Parameters<typeof job>) => succeeded(await job(...call)).stdout;

  testUnless(library.missing, `the examples run under ${library.name}`, async () => {
    const poisson = await output("examples/poisson.ts", ["63"]);
    assertLess(Number(/analytic solution: (\S+)/.exec(poisson)?.[1]), 8e-4);
    assertStringIncludes(await output("examples/nas_ep.ts"), "Gaussian pairs: 13176389\n");
    assertStringIncludes(await output("examples/memory_kinds.ts"), "accelerator");
    const training = await output("examples/data_parallel.ts");
    assertLess(Number(/Largest error in a weight: (\S+)/.exec(training)?.[1]), 1e-5);

    using directory = tempDir();
    await Deno.writeTextFile(`${directory.path}/text`, "über all über ".repeat(1000));
    const counted = await output("examples/word_count.ts", [`${directory.path}/text`]);
    assertMatch(counted, /^3000 words, 2 distinct\n +2000 über\n +1000 all\n$/);

    for (const script of Object.keys(WRITERS)) {
      if (!onThreads.has(script)) onThreads.set(script, await written(script, runScript));
      assertEquals(await written(script, job), onThreads.get(script));
    }
  });

  testUnless(library.missing, `the command runs under ${library.name}`, async () => {
    using directory = tempDir();
    const args = ["--tag-output", "--trace", `${directory.path}/trace.json`, "examples/hello.ts"];
    assertEquals(linesOf(succeeded(await job("src/launch/cli.ts", args))).sort(), [
      "[0] Hello from rank 0 of 2",
      "[0] The ranks add up to 1",
      "[1] Hello from rank 1 of 2",
    ]);
    for (const rank of [0, 1]) {
      const trace = await Deno.readTextFile(`${directory.path}/trace.${rank}.json`);
      assertMatch(trace, new RegExp(`"rank ${rank}".*"allreduce"`, "s"));
    }
  });
}
