// The quick part of the checker's table. `deno task test:check` runs all of it on every back end.
import { assert, assertEquals, assertMatch, assertRejects } from "@std/assert";
import { launch, MpiError } from "../../mod.ts";
import { MPICH, OPEN_MPI } from "../mpi/libraries.ts";
import { cudaEnv, NO_CUDA } from "../support/cudart/build.ts";
import { testUnless } from "../support/skip.ts";
import { repoPath, runScript, succeeded, tempDir } from "../support/subprocess.ts";
import { compareRight } from "./programs/table.ts";
import { assertDiagnosed, CASES, TABLE, verdictsOnThreads, verdictUnder } from "./verdicts.ts";

const CHECKED = { env: { MPI4DENO_CHECK: "1" } };

Deno.test("on threads, the wrong programs are diagnosed with their lines", async () => {
  // A deadlock takes 0.4 s of sleep to find.
  const cases = CASES.filter(({ file }, i) => file !== "deadlocks" || i % 3 === 0);
  for (const [i, verdict] of (await verdictsOnThreads(cases)).entries()) {
    assertDiagnosed(cases[i], verdict);
  }
});

Deno.test("on threads, the right programs give the same results, and no report", async () => {
  using directory = tempDir();
  assert(await compareRight(`${directory.path}/file`) > 0);
});

for (
  const [library, names] of [
    [OPEN_MPI, ["every rank awaits its isend first", "a lock is held across a barrier"]],
    [MPICH, ["a send comes before a barrier and its receive after", "a store meets a put"]],
  ] as const
) {
  testUnless(library.missing, `under ${library.name}, wrong programs are diagnosed`, async () => {
    for (const name of names) {
      const each = CASES.find((each) => each.name === name)!;
      assertDiagnosed(each, await verdictUnder(library, each));
    }
  });
}

testUnless(OPEN_MPI.missing, "under Open MPI, the right programs get no report", async () => {
  using directory = tempDir();
  assertEquals(succeeded(await OPEN_MPI.job(3, TABLE, [`${directory.path}/file`])).stderr, "");
});

testUnless(MPICH.missing, "a job that may have other ranks cannot be checked", async () => {
  const { code, stderr } = await MPICH.job(
    1,
    "tests/conformance/main.ts",
    ["--peers=any"],
    CHECKED,
  );
  assert(code !== 0);
  assertMatch(stderr, /UNSUPPORTED.*Cannot check: every rank must be mpi4deno's/);
});

Deno.test("the conformance suite passes with check, and with no FFI", async () => {
  const options = { ...CHECKED, flags: ["--allow-read", "--allow-env"] };
  const args = ["--ranks=2", "--depth=0", "--max-bytes=40000"];
  const { stdout, stderr } = succeeded(
    await runScript(repoPath("tests/conformance/main.ts"), args, options),
  );
  assertMatch(stdout + stderr, /^\d+ cases passed on 2 ranks \(threads\)\n$/);
});

testUnless(NO_CUDA, "a buffer that breaks an assertion is found by its pointer", async () => {
  using directory = tempDir();
  const script = repoPath("tests/check/programs/kinds.ts");
  const outcome = await runScript(script, [`${directory.path}/file`], { env: await cudaEnv() });
  assertEquals(succeeded(outcome).stderr, "");
});

Deno.test("--check and $MPI4DENO_CHECK turn it on, and nothing else does", async () => {
  const args = ["-n", "3", repoPath(TABLE), "a message is never received"];
  const command = (flags: string[], env = {}) =>
    runScript(repoPath("src/launch/cli.ts"), [...flags, ...args], { env });
  for (const { code, stderr } of [await command(["--check"]), await command([], CHECKED.env)]) {
    assertEquals(code, 1);
    assertMatch(stderr, /MISUSE on rank 2: A message was never received/);
  }
  assertMatch(
    succeeded(await command([], { MPI4DENO_CHECK: "0" })).stderr,
    /warning: rank 0 never received/,
  );
  assertMatch((await command([], { MPI4DENO_CHECK: "yes" })).stderr, /\$MPI4DENO_CHECK is "yes"/);
});

Deno.test("a TIMEOUT suggests --check, unless that is on", async () => {
  for (const check of [false, true]) {
    const options = { ranks: 3, check, timeout: 50, args: ["one rank skips a barrier"] };
    const { code, message } = await assertRejects(() => launch(repoPath(TABLE), options), MpiError);
    assertEquals([code, message.includes("--check")], ["TIMEOUT", !check]);
  }
});
