import { assert, assertEquals, assertLess, assertMatch, assertStringIncludes } from "@std/assert";
import { NO_STAND_IN, standInEnv } from "../support/cudart/build.ts";
import { testUnless } from "../support/skip.ts";
import { repoPath, succeeded, tempDir } from "../support/subprocess.ts";
import { denoCommand, linesOf, MPICH, OPEN_MPI, STANDARD_ABI } from "./libraries.ts";

const program = (name: string) => `tests/mpi/programs/${name}`;

for (const library of [OPEN_MPI, MPICH]) {
  const test = (name: string, fn: () => Promise<void>, missing?: string) =>
    testUnless(library.missing ?? missing, `under ${library.name}, ${name}`, fn);

  test("the promises hold that libmpi alone does not keep", async () => {
    const { stdout, stderr } = succeeded(await library.job(3, program("promises.ts")));
    assertEquals([stdout, stderr], ["9 promises kept\n".repeat(2), ""]);
  });

  test("a short receive takes none of a limited address space", async () => {
    const limited = ["sh", "-c", `ulimit -v ${100 * 2 ** 20}; exec "$@"`, "sh"];
    succeeded(await library.mpiexec(2, [...limited, ...denoCommand(program("limited.ts"))]));
  });

  test("launches and pools share one process, and reproduce the threads' bits", async () => {
    const outcome = succeeded(await library.job(3, program("launches.ts")));
    assertEquals(linesOf(outcome).sort(), [0, 1, 2].map((rank) => `rank ${rank} is done`));
  });

  test("a C rank shares a job, and Deno needs no permission but read and FFI", async () => {
    const inC = await library.install.compile(repoPath(program("mixed.c")));
    const inDeno = denoCommand(program("mixed.ts"), [], ["--allow-read", "--allow-ffi"]);
    // Without -A the launcher's own directory cannot be seen.
    const env = { MPI4DENO_LIBMPI: library.path };
    const outcome = await library.mpiexec(2, [...inDeno, ":", "-n", "1", inC], { env });
    assertEquals(linesOf(succeeded(outcome)), [
      "C received 3 doubles with tag 5, the last 2.5",
      "C reduced to 6 and 10",
      "C gathered 40 and 42",
      "C's column holds 999 and 998",
    ]);
  });

  test("a rank that fails ends the job within seconds, and is heard once", async () => {
    const failures = {
      throw: /rank 1 failed: RangeError: the mesh is inside out\n +at .*failure\.ts:9/g,
      abort: /Rank 1 aborted the job with code 7/g,
      exit: /rank 1 failed: .*it called Deno\.exit/g,
      stall: /TIMEOUT on rank 0: .* in allreduce/g,
      afterwards: /the results are inside out\n/g,
      kill: undefined,
    };
    for (const [how, report] of Object.entries(failures)) {
      const { code, stdout, stderr } = await library.job(2, program("failure.ts"), [how]);
      assert(how === "abort" ? code === 7 : code !== 0, `${how} exited with ${code}`);
      if (report) assertEquals(stderr.match(report)?.length, 1, stderr);
      assertLess(Date.now() - Number(/failing at (\d+)/.exec(stdout)[1]), 15_000);
    }
  });

  test("assertions reach the library, and device pointers one that asks for them", async () => {
    using directory = tempDir();
    const spy = await library.wrap("spy.c", directory.path);
    const env = { ...await standInEnv(), MPI4DENO_LIBMPI: spy };
    const lines = linesOf(succeeded(await library.job(1, program("spied_on.ts"), [], { env })));
    const address = lines.find((line) => line.startsWith("memory at"))?.split(" ")[2];
    assertEquals(lines, [
      "the world provides mpi,system,cuda",
      ...["dup asserts cuda:device,system", "dup asserts nothing", "dup asserts nothing"],
      "set_info asserts system",
      ...["memory", "bcast", "ssend"].map((what) => `${what} at ${address}`),
      "0 bytes staged",
    ]);
  }, NO_STAND_IN);
}

// An MPICH that has the standard ABI is new enough for the option.
testUnless(STANDARD_ABI.missing, "the launcher can request memory kinds", async () => {
  for (const [library, dashes] of [[MPICH, "-"], [OPEN_MPI, "--"]] as const) {
    const request = [`${dashes}memory-alloc-kinds`, "mpi:alloc_mem"];
    const outcome = await library.mpiexec(1, [...request, ...denoCommand(program("kinds.ts"))]);
    assertEquals(succeeded(outcome).stdout, "mpi,system,mpi:alloc_mem\n");
  }
});

testUnless(OPEN_MPI.missing ?? MPICH.missing, "another launcher's library is named", async () => {
  const env = { MPI4DENO_LIBMPI: OPEN_MPI.path };
  const { code, stdout, stderr } = await MPICH.job(2, "examples/hello.ts", [], { env });
  assert(code !== 0 && !stdout.includes("Hello"));
  assertStringIncludes(stderr, `Hydra started 2 ranks, but ${OPEN_MPI.path} (Open MPI `);
  assertMatch(stderr, /sees 1; set \$MPI4DENO_LIBMPI/);

  env.MPI4DENO_LIBMPI = MPICH.path;
  const reversed = await OPEN_MPI.job(2, "examples/hello.ts", [], { env });
  assert(reversed.code !== 0 && !reversed.stdout.includes("Hello"));
  assertStringIncludes(reversed.stderr, `Open MPI started 2 ranks, but ${MPICH.path} (MPICH `);
});
