// `deno task test:roll-call`: the cases of the roll call that take too many ranks or seconds for CI.
import { deepStrictEqual, match, notEqual } from "node:assert/strict";
import { denoCommand, type Library, linesOf, MPICH, OPEN_MPI } from "../mpi/libraries.ts";
import { repoPath, succeeded, tempDir } from "../support/subprocess.ts";

const IN_DENO = denoCommand("tests/mpi/programs/summing.ts");

/** One rank runs C, behind a script, so that the launcher shows only one program. */
async function mixedJob(library: Library, ranks: number, stranger: number, env = {}) {
  const inC = await library.install.compile(repoPath("tests/mpi/programs/summing.c"));
  const script = `[ "\${PMI_RANK:-$PMIX_RANK}" = ${stranger} ] && exec ${inC}; exec "$@"`;
  return await library.mpiexec(ranks, ["sh", "-c", script, "sh", ...IN_DENO], { env });
}

// Nine ranks form a tree. The stranger is its root, an inner rank or a leaf, or there is none.
for (const library of [OPEN_MPI, MPICH]) {
  for (const stranger of [0, 1, 8, -1]) {
    const lines = linesOf(succeeded(await mixedJob(library, 9, stranger)));
    deepStrictEqual(lines, new Array(stranger < 0 ? 9 : 8).fill("9"));
  }
  console.log(`${library.name}: a stranger is found wherever it is`);
}

using directory = tempDir();
const env = { MPI4DENO_LIBMPI: await OPEN_MPI.wrap("strict.c", directory.path), HIDE_STORE: "1" };
const { code, stderr } = await mixedJob(OPEN_MPI, 2, 1, env);
notEqual(code, 0);
match(stderr, /did not answer.*peers: "any"/);
console.log("With no roll call, a rank that does not answer is an error that names peers");
