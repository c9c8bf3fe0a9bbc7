// The forest example on CPU ranks, with good, unusual and bad files.
import {
  assertEquals,
  assertMatch,
  assertNotEquals,
  assertRejects,
  assertStringIncludes,
} from "@std/assert";
import { Pool } from "../../../mod.ts";
import { repoPath, tempDir } from "../../support/subprocess.ts";
import * as data from "./cases.ts";

const { assertMatchesXgboost, dataPath, inputsOf, loadNpy, npyBytes } = data;
const [model, rows] = inputsOf("cancer"), { values } = loadNpy(rows);

using directory = tempDir();
Deno.chdir(directory.path);
await using pool = await Pool.start(repoPath(data.PROGRAM), { ranks: 3 });
const predict = (modelPath, rowsPath, outPath = "out.npy") =>
  pool.run("default", [{ modelPath, rowsPath, outPath, placement: "cpu", batchRows: 70 }]);

async function checkGoodFiles() {
  for (const name of data.CASES) {
    await predict(...inputsOf(name));
    assertMatchesXgboost("out.npy", name);
  }
  await predict(dataPath("saved/3.4.2/early_stop.json"), dataPath("saved/rows.npy"));

  for (const count of [0, 2]) {
    Deno.writeFileSync("few.npy", npyBytes("<f4", [count, 30], values.subarray(0, count * 30)));
    await predict(model, "few.npy");
    const found = loadNpy("out.npy"), expected = loadNpy(dataPath("cancer.expected.npy")).values;
    assertStringIncludes(found.header, `'shape': (${count},)`);
    const close = Array.from(found.values, (value, i) => Math.abs(value - expected[i]) <= 1e-5);
    assertEquals(close, Array(count).fill(true));
  }

  // Just short of each float32, so that a threshold is only met if the value is rounded first.
  const byColumn = (_, i) => values[i % 569 * 30 + Math.floor(i / 569)] * (1 - 1e-9);
  const doubles = Float64Array.from(values, byColumn);
  Deno.writeFileSync("fortran.npy", npyBytes("<f8", [569, 30], doubles, true));
  Deno.symlinkSync("out.npy", "link.npy");
  await predict(model, "fortran.npy", "link.npy");
  assertMatchesXgboost("out.npy", "cancer");
}

/** The model records -999 for a missing value, which must then count as NaN does. */
async function checkMissingMark() {
  const document = JSON.parse(Deno.readTextFileSync(model));
  document.learner.attributes = { scikit_learn: '{"missing": -999.0}' };
  Deno.writeTextFileSync("marked.json", JSON.stringify(document));
  const scoresOf = async (modelPath, hole) => {
    const holed = values.map((value, i) => i % 3 === 0 ? hole : value);
    Deno.writeFileSync("holed.npy", npyBytes("<f4", [569, 30], holed));
    await predict(modelPath, "holed.npy", "holed.out.npy");
    return loadNpy("holed.out.npy").values;
  };
  const expected = await scoresOf(model, NaN);
  assertEquals(await scoresOf("marked.json", -999), expected);
  assertNotEquals(await scoresOf(model, -999), expected);
}

async function checkRefusals() {
  Deno.writeFileSync("short.npy", Deno.readFileSync(rows).subarray(0, 1000));
  const snapshot = () =>
    Object.fromEntries(
      [...Deno.readDirSync(".")].map(({ name }) => [name, Deno.statSync(name).mtime]),
    );
  const before = snapshot();
  const cases = [
    [[dataPath("saved/2.1.4/categorical.json"), rows], /model .*: .* categorical split/],
    [[model, inputsOf("digits")[1]], /rows .*: it has 64 columns, and the model takes 30/],
    [[model, "short.npy"], /short.npy": it is truncated, with 872 bytes .* 68280/],
    [[model, dataPath("cancer.expected.npy")], /its shape is \(569\); reshape/],
    [[model, "absent.npy"], /absent.npy.*no such file/i],
    [[model, "few.npy", "./few.npy"], /few.npy: it is one of the inputs/],
    [[model, rows, "."], /write .: it is not a plain file/],
    [[model, rows, "absent/out.npy"], /absent\/out.npy: there is no such file or directory/],
  ];
  for (const [paths, cause] of cases) {
    assertMatch((await assertRejects(() => predict(...paths))).message, cause);
  }
  assertEquals(snapshot(), before);
  assertMatchesXgboost("out.npy", "cancer");
}

await checkGoodFiles();
await checkMissingMark();
await checkRefusals();
