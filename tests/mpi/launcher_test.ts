import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { detectLauncher } from "../../src/backends/libmpi/launcher.ts";
import { testUnless } from "../support/skip.ts";
import { runDeno, runScript, succeeded, tempDir } from "../support/subprocess.ts";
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

Deno.test("detectLauncher() overlooks no launcher of several processes", () => {
  const found = [
    { PMI_SIZE: "4", PMI_RANK: "0" },
    { PMIX_RANK: "0" },
    { PALS_RANKID: "0", PALS_LOCAL_SIZE: "4" },
    { FLUX_JOB_SIZE: "4", FLUX_TASK_RANK: "0", ...SLURM_STEP },
    { PMI_SIZE: "1" },
    { FLUX_JOB_SIZE: "1", FLUX_TASK_RANK: "0" },
  ].map((env) => detectIn(env)?.name);
  assertEquals(found, ["A PMI launcher", "A PMI launcher", "PALS", "Flux", undefined, undefined]);
});

testUnless(MPICH.missing, "a launcher whose variables are denied is an error", async () => {
  const flags = ["-A", "--deny-env"];
  const { code, stdout, stderr } = await MPICH.job(1, "examples/hello.ts", [], { flags });
  assert(code !== 0 && !stdout.includes("Hello"));
  assertMatch(stderr, /hydra_pmi_proxy started this process.*--allow-env/);
});

testUnless(MPICH.missing, "a library with no version in its name is found", async () => {
  using directory = tempDir();
  Deno.symlinkSync(MPICH.path, `${directory.path}/libmpi.so.0`);
  for (const { name } of Deno.readDirSync(`${MPICH.install.prefix}/lib`)) {
    if (name.startsWith("libmpi")) continue;
    Deno.symlinkSync(`${MPICH.install.prefix}/lib/${name}`, `${directory.path}/${name}`);
  }
  const env = { ...SLURM_STEP, LD_LIBRARY_PATH: directory.path, PATH: "" };
  const { stderr } = await runScript("examples/hello.ts", [], { env });
  assertMatch(stderr, /Slurm started 8 ranks, but .*libmpi/);
});

Deno.test("a program that is not under a launcher loads only the detection", async () => {
  const { modules } = JSON.parse(
    succeeded(await runDeno(["info", "--json", "src/values.ts"])).stdout,
  );
  const root = new URL("../../", import.meta.url).href, loaded = new Set([`${root}src/values.ts`]);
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
    "ffi/mpi/system.ts",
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
