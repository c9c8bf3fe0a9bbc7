import { assertEquals, assertRejects } from "@std/assert";
import { launch, MpiError, Pool } from "../../mod.ts";
import { NO_STAND_IN, standInEnv } from "../support/cudart/build.ts";
import { MPI_INSTALLS } from "../support/mpi_installs.ts";
import { testUnless } from "../support/skip.ts";
import { denoRunArgs, run, runScript, succeeded, tempDir } from "../support/subprocess.ts";
import * as behaviour from "./programs/behaviour.ts";

const program = (name) => new URL(`./programs/${name}.ts`, import.meta.url);

Deno.test("ParallelFile", async (t) => {
  using directory = tempDir();
  await using pool = await Pool.start(program("behaviour"), { ranks: 3 });
  for (const name of Object.keys(behaviour)) {
    const title = name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
    await t.step(title, () => pool.run(name, [`${directory.path}/${name}`]));
  }
});

Deno.test("a failure outwaits a pending read, and closes a pool's files", async () => {
  using directory = tempDir();
  const args = [`${directory.path}/sparse`];
  await assertRejects(
    () => launch(program("failing_job"), { ranks: 1, args }),
    MpiError,
    "Gave up",
  );
  await using pool = await Pool.start(program("failing_job"), { ranks: 1 });
  await assertRejects(() => pool.run("default", args), MpiError, "Gave up");
  assertEquals(
    (await assertRejects(() => pool.run("useOldFile"), MpiError, "closed")).code,
    "FREED",
  );
});

Deno.test("random views give the same file as writing serially", async () => {
  using directory = tempDir();
  for (const [ranks, cases] of [[1, 15], [2, 25], [4, 15]]) {
    await launch(program("random_views"), { ranks, args: [directory.path, cases] });
  }
});

Deno.test("random views need only the read and write permissions", async () => {
  using directory = tempDir();
  const flags = ["--allow-read", `--allow-write=${directory.path}`];
  const outcome = await runScript(program("random_views"), [directory.path, "20", "3"], { flags });
  assertEquals(succeeded(outcome).stderr, "");
});

for (const mpi of MPI_INSTALLS) {
  testUnless(mpi.missing, `random views serve separate processes under ${mpi.name}`, async () => {
    using directory = tempDir();
    const [mpiexec, ...flags] = mpi.mpiexec(2);
    const deno = [Deno.execPath(), ...denoRunArgs(program("random_views"), [directory.path, "8"])];
    succeeded(await run(mpiexec, [...flags, ...deno], { env: { MPI4DENO_LIBMPI: mpi.libmpi } }));
  });
}

Deno.test("a denied permission and a file that cannot grow fail on every rank", async () => {
  using directory = tempDir(), other = tempDir();
  const flags = ["--allow-read", `--allow-write=${directory.path}`];
  const args = denoRunArgs(program("refusals"), [directory.path, `${other.path}/file`], flags);
  const limited = `trap '' XFSZ; ulimit -f ${2 ** 20}; exec "$@"`;
  succeeded(await run("bash", ["-c", limited, "bash", Deno.execPath(), ...args]));
});

testUnless(NO_STAND_IN, "a file checks pointers and stages as its own assertion says", async () => {
  using directory = tempDir();
  succeeded(
    await runScript(program("device_buffers"), [directory.path], { env: await standInEnv() }),
  );
});
