import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { MPICH, OPEN_MPI } from "../mpi/libraries.ts";
import { testUnless } from "../support/skip.ts";
import { repoPath, runScript, succeeded, tempDir } from "../support/subprocess.ts";
import * as data from "./forest/cases.ts";

const { assertMatchesXgboost, dataPath, inputsOf, PROGRAM } = data;

/** Without FFI there is no CUDA, on a machine with a GPU too. */
function predict(directory, ...args) {
  const options = { cwd: directory.path, flags: ["--allow-read", "--allow-write"] };
  return runScript(repoPath(PROGRAM), args.map(String), options);
}

const filesIn = ({ path }) => [...Deno.readDirSync(path)].map(({ name }) => name).sort();

Deno.test("forest inference scores on the CPU where there is no GPU, and says why", async () => {
  using directory = tempDir();
  const args = [...inputsOf("digits"), "out.npy", "--ranks", 2, "--batch-rows", 70];
  const { stdout, stderr } = succeeded(await predict(directory, ...args));
  assertMatch(stdout, /^2 ranks on the CPU: CUDA is not available, since .*--allow-ffi/);
  assertEquals([stderr, filesIn(directory)], ["", ["out.npy"]]);
  assertMatchesXgboost(`${directory.path}/out.npy`, "digits");
});

Deno.test("forest inference matches XGBoost for any rows, and a refusal loses no file", async () => {
  const { stdout } = succeeded(await runScript(repoPath("tests/examples/forest/files.ts")));
  assertStringIncludes(stdout, "\n1 rank with no rows to score\n");
  assertMatch(stdout, /the 12 trees after the best iteration.*--best-iteration/);
});

Deno.test("forest inference takes its options, and fails with one line", async () => {
  using directory = tempDir();
  const files = [dataPath("saved/3.4.2/early_stop.json"), dataPath("saved/rows.npy"), "out.npy"];
  const { stdout } = succeeded(await predict(directory, ...files, "--best-iteration", "--ranks=1"));
  assertMatch(stdout, /^1 rank on .*\nWrote 12 by 3 predictions of multi:softprob from 6 trees/);
  const cases = [
    [["--placement=opt-in", "--ranks=2"], /^Cannot use --placement opt-in: CUDA is not .*\n$/],
    [["--placement=gpu"], /^Cannot run with --placement gpu; pass shared, opt-in.*\n$/],
    [["--batch-rows=0"], /^Cannot run with --batch-rows 0; pass a positive integer\n$/],
    [["fourth.npy"], /^Usage: /],
  ];
  for (const [args, message] of cases) {
    const { code, stderr } = await predict(directory, ...files, ...args);
    assertMatch(stderr, message);
    assertEquals([code, filesIn(directory)], [1, ["out.npy"]]);
  }
});

for (const library of [OPEN_MPI, MPICH]) {
  testUnless(library.missing, `forest inference runs under ${library.name}`, async () => {
    using directory = tempDir();
    const out = `${directory.path}/out.npy`, [model, rows] = inputsOf("digits");
    const job = (rows) => library.job(2, PROGRAM, [model, rows, out, "--placement", "cpu"]);
    assertMatch(succeeded(await job(rows)).stdout, /^2 ranks on the CPU.*\nWrote 301 by 10 .*\n$/);
    const refused = await job(inputsOf("cancer")[1]);
    assert(refused.code !== 0);
    assertStringIncludes(refused.stderr, "it has 30 columns, and the model takes 64");
    assertEquals(filesIn(directory), ["out.npy"]);
    assertMatchesXgboost(out, "digits");
  });
}
