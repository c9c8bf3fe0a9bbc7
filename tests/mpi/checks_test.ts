// A job that is all ours names the same mistakes as one on threads.
import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { PASSED } from "../launch/programs/failures.ts";
import { testUnless } from "../support/skip.ts";
import { repoPath, succeeded, tempDir } from "../support/subprocess.ts";
import { linesOf, MPICH, OPEN_MPI } from "./libraries.ts";

const FAULTY = "tests/mpi/programs/faulty.ts";
const BOTH = [OPEN_MPI, MPICH], missing = OPEN_MPI.missing ?? MPICH.missing;

/** A failure ends its job, so the libraries take turns with the cases. */
async function failures<T>(cases: T[], ranks: number, argsOf: (each: T, i: number) => string[]) {
  const reports: string[] = [];
  await Promise.all(BOTH.map(async (library, first) => {
    for (let i = first; i < cases.length; i += BOTH.length) {
      const { code, stdout, stderr } = await library.job(ranks, FAULTY, argsOf(cases[i], i));
      assert(code !== 0 && !stdout.includes("written past"), `${cases[i]}: ${stdout}${stderr}`);
      reports[i] = /^mpi4deno: .*/m.exec(stderr)?.[0] ?? stderr;
    }
  }));
  return reports;
}

for (const library of BOTH) {
  testUnless(library.missing, `under ${library.name}, results are as on threads`, async () => {
    using directory = tempDir();
    const outcome = await library.job(3, "tests/mpi/programs/all_ours.ts", [directory.path]);
    const never = "mpi4deno: warning: rank 1 never received: Int32Array";
    assertEquals(succeeded(outcome).stderr.trim().split("\n"), [
      ...Array(3).fill(`${never}[1] from rank 0 with tag 42`),
      `${never}[4] from rank 0 with tag 41; Int32Array[5000] from rank 0 with tag 41`,
    ]);
  });
}

testUnless(missing, "the threads back end's mismatches are named under libmpi", async () => {
  const scenarios = Object.keys(PASSED(0))
    .map((how, i) => ({ row: "mismatch", how, victim: i % 3, length: i % 4 < 2 ? 3 : 300_000 }));
  const reports = await failures(scenarios, 3, (scenario) => [JSON.stringify([scenario])]);
  for (const [i, { how, victim, length }] of scenarios.entries()) {
    for (const text of ["MISMATCH", `rank ${victim} called`, ...PASSED(length)[how]]) {
      assertStringIncludes(reports[i], text);
    }
  }
});

testUnless(missing, "the threads back end's leftovers are named under libmpi", async () => {
  const scenarios = [["irecv", 3], ["isend", 3], ["isend", 300_000], ["send", 3], ["ssend", 3]]
    .map(([how, length], i) => ({ row: "leftover", how, length, victim: i % 2, tag: 9000 + i }));
  for (const library of BOTH) {
    const { stderr } = succeeded(await library.job(2, FAULTY, [JSON.stringify(scenarios)]));
    for (const { victim, tag } of scenarios) {
      assertMatch(stderr, RegExp(`rank ${victim}\\b.*tag ${tag}`));
    }
  }
});

testUnless(missing, "a disagreement is found whether or not a rank waits", async () => {
  const lines = Deno.readTextFileSync(repoPath(FAULTY)).split("\n");
  const at = (name: string) =>
    `at faulty.ts:${lines.findIndex((l) => l.endsWith(`// ${name}`)) + 1}`;
  const expected = {
    "neither waits": "MISMATCH.*root 0\\).*, but .*root 1\\)",
    "both wait": `MISMATCH.*root 1\\) ${at("both wait")}, but .*root 0\\) ${at("both wait")}`,
    "one returns": "MISMATCH.*rank 0 returned, but rank 1 called bcast",
    "longer root": `MISMATCH.*\\[200000\\].*, but .*\\[100000\\].* ${at("longer root")}`,
    "long counts": "MISMATCH.*rank 0 expected 100001 elements in allgatherv.*rank 1 gave 100000",
    "shared args": "SharedArrayBuffer.*allocShared",
  };
  const reports = await failures(Object.keys(expected), 2, (name) => [name]);
  Object.values(expected).forEach((pattern, i) => assertMatch(reports[i], RegExp(pattern)));
});

testUnless(MPICH.missing, "a rank that is blocked in libmpi is warned of", async () => {
  const env = { MPI4DENO_STALL: "0.1" };
  const { stderr } = await MPICH.job(2, FAULTY, ["blocked", "any"], { env });
  assertEquals(stderr.match(/warning: .*/g), [
    "warning: rank 0 has waited for 0.1 s in recv(source 1, tag 5)",
  ]);
});

testUnless(OPEN_MPI.missing, "libmpi is used as the standard and networks allow", async () => {
  using directory = tempDir();
  const env = { MPI4DENO_LIBMPI: await OPEN_MPI.wrap("strict.c", directory.path), HIDE_STORE: "1" };
  // As on a cluster, the launcher does not say which transport the library will choose.
  const command = ["env", "OMPI_MCA_pml=^ucx,cm"];
  const outcome = await OPEN_MPI.job(2, "tests/mpi/programs/strictly.ts", [], { env, command });
  assert(outcome.code !== 0 && outcome.stderr.includes("ABORTED"), outcome.stderr);
  assertEquals(linesOf(outcome).map((line) => line.replace(/.*; /, "")), [
    "calls are checked, because this launcher allows no roll call, so all ranks are taken to be ours",
    'calls are not checked, because the launch says peers: "any"',
  ]);
});

testUnless(MPICH.missing, "between hosts, MPICH's wildcard receives end", async () => {
  const hosts = ["-launcher", "fork", "-localhost", "127.0.0.1", "-hosts", "127.0.0.2,127.0.0.3"];
  const command = [...hosts, "-genv", "UCX_TLS", "posix,self"];
  const args = ["--depth=0", "--peers=any", "--only=any source"];
  succeeded(await MPICH.job(2, "tests/conformance/main.ts", args, { command }));
});
