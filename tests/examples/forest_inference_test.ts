import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { MPICH, OPEN_MPI } from "../mpi/libraries.ts";
import { testUnless } from "../support/skip.ts";
import { repoPath, runScript, succeeded, tempDir } from "../support/subprocess.ts";
import * as data from "./forest/cases.ts";

const { assertMatchesXgboost, dataPath, inputsOf, loadNpy, npyBytes, PROGRAM } = data;

/** Without FFI there is no CUDA, on a machine with a GPU too. */
function predict(directory, ...args) {
  const options = { cwd: directory.path, flags: ["--allow-read", "--allow-write"] };
  return runScript(repoPath(PROGRAM), args.map(String), options);
}

const filesIn = ({ path }) => [...Deno.readDirSync(path)].map(({ name }) => name).sort();

for (const [name, ranks] of [["cancer", 3], ["digits", 2], ["wide", 11]]) {
  Deno.test(`forest inference on ${ranks} CPU ranks matches XGBoost for ${name}`, async () => {
    using directory = tempDir();
    const args = [...inputsOf(name), "out.npy", "--ranks", ranks, "--batch-rows", 70];
    const { stdout, stderr } = succeeded(await predict(directory, ...args));
    assertMatch(stdout, /^\d ranks on the CPU: CUDA is not available, since .*--allow-ffi/);
    assertEquals(stdout.includes("2 ranks with no rows to score"), name === "wide");
    assertEquals([stderr, filesIn(directory)], ["", ["out.npy"]]);
    assertMatchesXgboost(`${directory.path}/out.npy`, name);
  });
}

Deno.test("forest inference takes float64 in Fortran order, and a file with no rows", async () => {
  using directory = tempDir();
  const at = (name) => `${directory.path}/${name}`;
  const [model, rows] = inputsOf("cancer"), { values } = loadNpy(rows);
  // Just below each float32, so that a threshold is only met if the value is rounded first.
  const columns = Float64Array.from(
    values,
    (_, i) => values[i % 569 * 30 + Math.floor(i / 569)] * (1 - 1e-9),
  );
  Deno.writeFileSync(at("fortran.npy"), npyBytes("<f8", [569, 30], columns, true));
  Deno.writeFileSync(at("none.npy"), npyBytes("<f4", [0, 64], new Float32Array()));
  Deno.writeTextFileSync(at("out.npy"), "old");
  Deno.symlinkSync("out.npy", at("link.npy"));

  succeeded(await predict(directory, model, "fortran.npy", "link.npy", "--batch-rows=100"));
  assertMatchesXgboost(at("out.npy"), "cancer");
  succeeded(await predict(directory, inputsOf("digits")[0], "none.npy", "out.npy"));
  assertStringIncludes(loadNpy(at("out.npy")).header, "'shape': (0, 10)");
  assertEquals(loadNpy(at("out.npy")).values.length, 0);
});

Deno.test("forest inference says when a model goes on past its best iteration", async () => {
  using directory = tempDir();
  const args = [dataPath("saved/3.4.2/early_stop.json"), dataPath("saved/rows.npy"), "out.npy"];
  assertMatch(succeeded(await predict(directory, ...args)).stdout, /12 trees .*--best-iteration/);
  const { stdout } = succeeded(await predict(directory, ...args, "--best-iteration"));
  assertMatch(stdout, /^\d+ ranks? on .*12 by 3 predictions of multi:softprob from 6 trees/s);
});

Deno.test("forest inference names the cause of a refusal, and leaves every file alone", async () => {
  using directory = tempDir();
  const [model, rows] = inputsOf("cancer"), bytes = Deno.readFileSync(rows);
  Deno.writeFileSync(`${directory.path}/short.npy`, bytes.subarray(0, 1000));
  Deno.writeFileSync(`${directory.path}/old.npy`, bytes);
  Deno.mkdirSync(`${directory.path}/folder`);
  const cases = [
    [[dataPath("saved/2.1.4/categorical.json"), rows, "old.npy"], /model .*: .* categorical split/],
    [[model, inputsOf("digits")[1], "old.npy"], /rows .*: it has 64 columns, .* takes 30/],
    [[model, "short.npy", "old.npy"], /short.npy: it is truncated, with 872 bytes .* 68280/],
    [[model, "absent.npy", "old.npy"], /absent.npy.*no such file/i],
    [[model, "old.npy", "./old.npy"], /old.npy: it is one of the inputs/],
    [[model, rows, "folder"], /folder: it is not a plain file/],
    [[model, rows, "absent/out.npy"], /absent\/out.npy: there is no such file or directory/],
    [[model, rows, "old.npy", "--placement", "opt-in"], /--placement opt-in: CUDA is not avail/],
    [[model, rows, "old.npy", "--placement", "gpu"], /--placement gpu; pass shared, opt-in/],
    [[model, rows, "old.npy", "--batch-rows", "0"], /--batch-rows 0; pass a positive integer/],
    [[model, rows], /^Usage: /],
  ];
  for (const [args, cause] of cases) {
    const { code, stderr } = await predict(directory, ...args, "--ranks", 2);
    assertMatch(stderr, cause);
    assertMatch(stderr, /^(Usage|Cannot .*\n$)/);
    assertEquals([code, filesIn(directory)], [1, ["folder", "old.npy", "short.npy"]]);
  }
  assertEquals(Deno.readFileSync(`${directory.path}/old.npy`), bytes);
});

for (const library of [OPEN_MPI, MPICH]) {
  testUnless(library.missing, `forest inference runs under ${library.name}`, async () => {
    using directory = tempDir();
    const out = `${directory.path}/out.npy`, [model, rows] = inputsOf("digits");
    const job = (rows) => library.job(3, PROGRAM, [model, rows, out, "--placement", "cpu"]);
    assertMatch(succeeded(await job(rows)).stdout, /^3 ranks on the CPU.*\nWrote 301 by 10 .*\n$/);
    const refused = await job(inputsOf("cancer")[1]);
    assert(refused.code !== 0);
    assertStringIncludes(refused.stderr, "it has 30 columns, and the model takes 64");
    assertEquals(filesIn(directory), ["out.npy"]);
    assertMatchesXgboost(out, "digits");
  });
}
