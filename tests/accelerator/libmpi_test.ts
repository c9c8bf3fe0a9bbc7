// Device buffers under a libmpi that claims to take them. The conformance suite of tests/mpi/ covers
// one that does not.
import { assertEquals, assertMatch } from "@std/assert";
import { NEEDS_STAND_IN, SAMPLES } from "../device/cuda_script.ts";
import { type Library, MPICH, OPEN_MPI } from "../mpi/libraries.ts";
import { standInEnv } from "../support/cudart/build.ts";
import { testUnless } from "../support/skip.ts";
import { succeeded, tempDir } from "../support/subprocess.ts";

const PROGRAM = "tests/accelerator/programs/cuda_aware.ts";
const PASSED = "send isend bcast reduce allreduce scan gather scatter allgather alltoall".split(
  " ",
);
const ALL = [...PASSED, "shortSend", "exscan", "iallreduce", "allgatherv"].sort();

async function outputOf(library: Library, script: string, args: string[], settings = {}) {
  using directory = tempDir();
  const MPI4DENO_LIBMPI = await library.wrap("cuda_aware.c", directory.path);
  const env = { ...await standInEnv(SAMPLES), MPI4DENO_LIBMPI, ...settings };
  return succeeded(await library.job(2, script, args, { env })).stdout;
}

function test(library: Library, name: string, fn: () => Promise<void>): void {
  testUnless(library.missing ?? NEEDS_STAND_IN, `under a CUDA-aware ${library.name}, ${name}`, fn);
}

for (const [library, peers] of [[OPEN_MPI, "ours"], [MPICH, "any"]] as const) {
  test(
    library,
    `long calls pass device pointers and the rest stage, with peers: ${peers}`,
    async () => {
      const ways = JSON.parse(await outputOf(library, PROGRAM, [peers]));
      // Among our own ranks only a scatter's root knows whether the call is long.
      const passed = PASSED.filter((name) => peers === "any" || name !== "scatter");
      const staged = ALL.filter((name) => !passed.includes(name));
      assertEquals([ways.passed, ways.staged.sort()], [passed, staged]);
    },
  );
}

for (
  const [library, setting] of [
    [MPICH, { MPI4DENO_STAGE_CUDA: "1" }],
    [OPEN_MPI, { OMPI_MCA_opal_cuda_support: "0" }],
  ] as const
) {
  test(library, `${Object.keys(setting)} has every call staged`, async () => {
    const { staged, ...others } = JSON.parse(await outputOf(library, PROGRAM, ["ours"], setting));
    assertEquals([staged.sort(), others], [ALL, {}]);
  });
}

test(OPEN_MPI, "the conformance suite passes on device buffers", async () => {
  const args = ["--depth=0", "--max-bytes=100000", "--kinds=cuda:device,cuda:device+array"];
  assertMatch(await outputOf(OPEN_MPI, "tests/conformance/main.ts", args), /cases passed on 2/);
});
