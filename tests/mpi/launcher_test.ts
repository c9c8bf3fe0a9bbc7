import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { detectLauncher } from "../../src/backends/libmpi/launcher.ts";
import { testUnless } from "../support/skip.ts";
import { runDeno, runScript, succeeded } from "../support/subprocess.ts";
import { MPICH } from "./libraries.ts";

const detectIn = (env: Record<string, string>) => detectLauncher((variable) => env[variable]);

const SLURM_STEP = { SLURM_STEP_NUM_TASKS: "8", SLURM_STEP_NUM_NODES: "2", SLURM_LOCALID: "3" };

Deno.test("detectLauncher() tells the launchers apart, inside a Slurm job too", () => {
  const openMpi = {
    OMPI_COMM_WORLD_SIZE: "4",
    OMPI_COMM_WORLD_LOCAL_RANK: "1",
    OMPI_COMM_WORLD_LOCAL_SIZE: "2",
  };
  const hydra = { PMI_SIZE: "6", MPI_LOCALNRANKS: "3", MPI_LOCALRANKID: "0" };
  assertEquals([{}, openMpi, hydra].map((env) => detectIn({ ...SLURM_STEP, ...env })), [
    { name: "Slurm", size: 8, localRank: 3, localSize: undefined },
    { name: "Open MPI", size: 4, localRank: 1, localSize: 2 },
    { name: "Hydra", size: 6, localRank: 0, localSize: 3 },
  ]);
});

Deno.test("detectLauncher() takes neither a batch script nor a step of one task for a job", () => {
  const batch = { SLURM_JOB_ID: "7", SLURM_NTASKS: "8", SLURM_PROCID: "0", SLURM_LOCALID: "0" };
  for (const env of [{}, batch, { ...batch, SLURM_STEP_NUM_TASKS: "1" }]) {
    assertEquals(detectIn(env), undefined);
  }
});

Deno.test("a program that is not under a launcher loads only the detection", async () => {
  const { modules } = JSON.parse(succeeded(await runDeno(["info", "--json", "mod.ts"])).stdout);
  const root = new URL("../../", import.meta.url).href, loaded = new Set([`${root}mod.ts`]);
  for (const specifier of loaded) {
    const { dependencies = [] } = modules.find((module) => module.specifier === specifier) ?? {};
    for (const { code, isDynamic } of dependencies) {
      if (code && !isDynamic) loaded.add(code.specifier);
    }
  }
  assert(loaded.size > 30);
  const paths = [...loaded].map((specifier) => specifier.replace(root, ""));
  assertEquals(paths.filter((path) => /\b(lib)?mpi\//.test(path)).sort(), [
    "ffi/mpi/environment.ts",
    "src/backends/libmpi/launcher.ts",
  ]);
});

Deno.test("under a launcher, a missing library or permission is named", async () => {
  const failure = async (flags: string[], library: string) => {
    const env = { ...SLURM_STEP, MPI4DENO_LIBMPI: library };
    const { code, stdout, stderr } = await runScript("examples/hello.ts", [], { env, flags });
    assertEquals([code, stdout], [1, ""]);
    return stderr;
  };
  assertStringIncludes(await failure(["-RE"], ""), "needs the --allow-ffi flag");
  assertStringIncludes(
    await failure(["-A"], "/nowhere/libmpi.so"),
    "tried /nowhere/libmpi.so; set",
  );
  assertMatch(await failure(["-R", "--allow-ffi"], "libm.so.6"), /libm\.so\.6 \(it is not an MPI/);
});

testUnless(MPICH.missing, "a Slurm step that gives its library no PMI is told so", async () => {
  const env = { ...SLURM_STEP, LD_LIBRARY_PATH: `/nowhere:${MPICH.install.prefix}/lib` };
  const { code, stderr } = await runScript("examples/hello.ts", [], { env });
  assertEquals(code, 1);
  assertMatch(
    stderr,
    /Slurm started 8 ranks, but .*libmpi.*MPICH.* sees 1; give srun the --mpi option/,
  );
});
