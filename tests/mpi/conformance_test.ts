// The suite of the threads back end, unchanged. Ranks that wait in libmpi hold on to their cores,
// so each job varies one more thing instead of repeating everything.
import { assertEquals, assertMatch } from "@std/assert";
import { NO_STAND_IN, standInEnv } from "../support/cudart/build.ts";
import { testUnless } from "../support/skip.ts";
import { succeeded } from "../support/subprocess.ts";
import { type Library, MPICH, OPEN_MPI, STANDARD_ABI } from "./libraries.ts";

async function conforms(library: Library, ranks: number, args: string[], env = {}) {
  const outcome = await library.job(ranks, "tests/conformance/main.ts", args, { env });
  const { stdout, stderr } = succeeded(outcome);
  // MPICH 4.0 leaks the datatype of a cancelled receive, in C too, and says so.
  const output = (stdout + stderr).replaceAll(/^\[WARNING\] yaksa: 1 leaked .*\n/gm, "");
  assertMatch(output, new RegExp(`^\\d+ cases passed on ${ranks} ranks \\(mpi\\)\n$`));
}

const JOBS = [
  [OPEN_MPI, 4, "--seed=1"],
  [MPICH, 3, "--seed=2"],
  [OPEN_MPI, 2, "--timeout=60000"],
  [OPEN_MPI, 3, "--peers=any"],
  [STANDARD_ABI, 2, "--reproducible"],
] as const;

for (const [library, ranks, option] of JOBS) {
  const name = `the conformance suite passes on ${ranks} ranks of ${library.name}, with ${option}`;
  testUnless(library.missing, name, () => conforms(library, ranks, ["--depth=0", option]));
}

for (const library of [OPEN_MPI, MPICH]) {
  const name = `under ${library.name}, buffers may be longer than a count can say`;
  const env = { MPI4DENO_TUNING: "largest_count:1000" };
  // Unchecked, that takes the large-count calls, which only MPICH has.
  const args = ["--depth=0", "--max-bytes=40000", `--peers=${library === MPICH ? "any" : "ours"}`];
  testUnless(library.missing, name, () => conforms(library, 2, args, env));
}

for (const [library, ranks] of [[OPEN_MPI, 5], [MPICH, 2]] as const) {
  testUnless(library.missing, `a random program passes under ${library.name}`, async () => {
    const args = [`--seed=${ranks}`, "--steps=300", "--max-bytes=40000"];
    const { stdout, stderr } = succeeded(await library.job(ranks, "tests/fuzz/main.ts", args));
    assertEquals(stdout + stderr, `300 steps passed on ${ranks} ranks (mpi)\n`);
  });
}

// The stand-in's device addresses cannot be read, so one that reached libmpi would crash it.
testUnless(
  MPICH.missing ?? NO_STAND_IN,
  "device buffers are staged for a library that does not take them",
  async () => {
    const args = ["--depth=0", "--max-bytes=100000", "--kinds=cuda:device,array+cuda:managed"];
    await conforms(MPICH, 2, args, await standInEnv());
  },
);
