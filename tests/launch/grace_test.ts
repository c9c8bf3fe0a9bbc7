import { assertEquals, assertMatch, assertRejects, assertStringIncludes } from "@std/assert";
import { launch, MpiError } from "../../mod.ts";
import { MPICH, OPEN_MPI } from "../mpi/libraries.ts";
import { testUnless } from "../support/skip.ts";
import { denoRunArgs, repoPath, runScript, succeeded, tempDir } from "../support/subprocess.ts";
import { appOf, moduleOf } from "./programs/inline.ts";

const NO_SIGNALS = Deno.build.os === "windows" && "needs SIGTERM";

Deno.test("with grace, ranks stop in the same step, or are ABORTED when it is over", async () => {
  const module = moduleOf(`export default function main(comm, started, obeys) {
    let steps = 0;
    Atomics.store(started, 0, 1);
    while (!comm.shouldStop() || !obeys) steps++;
    return comm.allreduce(steps, "max") === steps;
  }`);
  const stopped = async (grace: number, obeys: boolean) => {
    const stop = new AbortController(), started = new Int32Array(new SharedArrayBuffer(4));
    const job = launch(module, { ranks: 2, args: [started, obeys], signal: stop.signal, grace });
    while (!Atomics.load(started, 0)) await new Promise((resolve) => setTimeout(resolve, 10));
    stop.abort("enough");
    return await job;
  };
  assertEquals(await stopped(Infinity, true), [true, true]);
  const { code, cause } = await assertRejects(() => stopped(50, false), MpiError, "grace");
  assertEquals([code, cause], ["ABORTED", "enough"]);
});

/** Only the last rank's process gets the signal, and the first rank's write comes late. */
const SAVER = `export default function main(comm) {
  if (comm.rank === comm.size - 1) Deno.kill(Deno.pid, "SIGTERM");
  while (!comm.shouldStop());
  if (comm.rank > 0) return void (Deno.exitCode = 5);
  const write = () => new Promise((done) => setTimeout(done, 400)).then(() => console.log("saved"));
  new WritableStream({ write }).getWriter().write();
}`;

testUnless(NO_SIGNALS, "--grace lets ranks save their work after SIGTERM", async () => {
  using app = appOf(SAVER);
  const { code, stdout } = await app.command("-n", "2", "--grace", "20", app.path);
  assertEquals([code, stdout], [5, "saved\n"]);
});

for (const library of [OPEN_MPI, MPICH]) {
  testUnless(library.missing, `under ${library.name}, --grace and exit codes hold`, async () => {
    const run = async (source: string) => {
      using app = appOf(source);
      const args = denoRunArgs(repoPath("src/launch/cli.ts"), ["--grace", "20", app.path]);
      return await library.mpiexec(2, [Deno.execPath(), ...args]);
    };
    const { code, stdout } = await run(SAVER);
    assertEquals(code, 5);
    assertStringIncludes(stdout, "saved\n");
    const aborts = "export default (comm) => comm.rank === 0 ? comm.abort(256) : comm.barrier()";
    assertEquals((await run(aborts)).code, 1);
  });
}

testUnless(NO_SIGNALS, "heat.ts writes a checkpoint on SIGTERM, and resumes from it", async () => {
  using directory = tempDir();
  const heat = repoPath("examples/heat.ts"), cwd = directory.path;
  const flags = (steps: number) => ["--ranks=2", "--size=16", "--every=5000", `--steps=${steps}`];
  const args = denoRunArgs(heat, flags(1e7));
  const child = new Deno.Command(Deno.execPath(), { args, cwd, stdout: "piped" }).spawn();
  let text = "";
  for await (const part of child.stdout.pipeThrough(new TextDecoderStream())) {
    if (text === "") child.kill("SIGTERM");
    text += part;
  }
  assertEquals((await child.status).code, 0);
  const step = Number(/Stopped at step (\d+)/.exec(text)[1]);
  const { stdout } = succeeded(await runScript(heat, flags(step + 1), { cwd }));
  assertMatch(stdout, RegExp(`Restarted .* at step ${step}\n[^]*Drew step ${step + 1}`));
});
