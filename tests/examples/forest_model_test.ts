import { assert, assertEquals, assertMatch, assertThrows } from "@std/assert";
import { Buffer } from "node:buffer";
import { gzipSync } from "node:zlib";
import { marginsOnCpu } from "../../examples/forest_inference/forest.ts";
import { parseModel, readModel } from "../../examples/forest_inference/model.ts";
import { linkOf, shapeOfPredictions } from "../../examples/forest_inference/objectives.ts";
import { Random } from "../support/random.ts";
import { dataPath, loadNpy } from "./forest/cases.ts";
import { randomModel, randomRows } from "./forest/random_model.ts";

const saved = (name) => Deno.readFileSync(dataPath(`saved/${name}`));
const savedText = (name) => Buffer.from(saved(name)).toString();
const ROWS = loadNpy(dataPath("saved/rows.npy")).values;

function assertPredicts({ forest, objective, version }, expected, label) {
  const groups = forest.baseMargins.length;
  const shape = [expected.length, ...expected[0].length ? [expected[0].length] : []];
  assertEquals(shapeOfPredictions(objective, expected.length, groups), shape, label);
  const found = linkOf(objective, version).predict(marginsOnCpu(forest, ROWS), groups);
  assertEquals(found.length, expected.flat().length, label);
  for (const [i, wanted] of expected.flat().entries()) {
    // A plain sum rounds exactly as XGBoost's does, however large it is.
    const allowed = label.includes("large_values") ? 0 : 1e-5 * Math.min(1, Math.abs(wanted));
    assert(Math.abs(found[i] - wanted) <= allowed, `${label}[${i}] is ${found[i]}, not ${wanted}`);
  }
}

for (const version of ["1.4.2", "1.7.6", "2.1.4", "3.4.2"]) {
  Deno.test(`forest models saved by XGBoost ${version} predict what it did`, () => {
    const cases = Object.entries(JSON.parse(savedText(`${version}/expected.json`)));
    assert(cases.length >= 3);
    for (const [name, { all, best }] of cases) {
      const bytes = saved(`${version}/${name}`), model = parseModel(bytes);
      assertPredicts(model, all, name);
      assertEquals(model.treesPastBest > 0, best !== undefined, name);
      if (best) assertPredicts(parseModel(bytes, true), best, `the best of ${name}`);
    }
  });
}

Deno.test("the forest's CPU scorer agrees bit for bit with a plain walk of random models", () => {
  for (let seed = 0; seed < 60; seed++) {
    const random = new Random(seed), columns = random.int(1, 9);
    const [groups, trees] = [random.int(1, 4), random.int(0, 20)];
    const model = randomModel(random, { columns, groups, trees, depth: 5, leafChance: 0.2 });
    const rows = randomRows(random, columns * random.logInt(200));
    assertEquals(marginsOnCpu(parseModel(model.bytes).forest, rows), model.margins(rows));
  }
});

Deno.test("a forest model may be indented, with a BOM, quoted numbers or infinite thresholds", () => {
  const text = savedText("3.4.2/logistic.json"), model = parseModel(Buffer.from(text));
  const indented = JSON.stringify(JSON.parse(text), null, "\t").replaceAll("\n", "\r\n");
  assertEquals(parseModel(Buffer.from(`\ufeff${indented}\r\n`)), model);
  assertEquals(
    parseModel(
      Buffer.from(JSON.stringify(JSON.parse(text), (_, x) => typeof x === "number" ? `${x}` : x)),
    ),
    model,
  );
  const infinite = text.replace(/("split_conditions":\[)[^,]+/, "$1-Infinity");
  assertEquals(
    new Float32Array(parseModel(Buffer.from(infinite)).forest.nodes.buffer)[0],
    -Infinity,
  );
});

Deno.test("a forest model's mark for missing values is read from its scikit-learn settings", () => {
  const markOf = (settings) => {
    const document = JSON.parse(savedText("3.4.2/logistic.json"));
    document.learner.attributes = { scikit_learn: settings };
    return parseModel(Buffer.from(JSON.stringify(document))).missing;
  };
  assertEquals(['{"missing": -999.0}', '{"missing": 0}', '{"missing": NaN}', "{}"].map(markOf), [
    -999,
    0,
    undefined,
    undefined,
  ]);
});

Deno.test("a forest model that cannot be used is refused with its cause", () => {
  const good = savedText("3.4.2/logistic.json");
  const changed = (key, value) =>
    Buffer.from(good.replace(new RegExp(`("${key}":\\[?)("[^"]*"|[^,]*)`), `$1${value}`));
  const cases = [
    [saved("2.1.4/categorical.json"), "categorical split on column 1"],
    [saved("2.1.4/vector_leaves.json"), "leaves hold vectors"],
    [saved("2.1.4/old_binary.deprecated"), "old binary format"],
    [saved("3.4.2/linear.json"), 'booster "gblinear" is not supported'],
    [saved("3.4.2/ranking.json"), 'objective "rank:pairwise" is not supported'],
    [saved("3.4.2/dump.json"), "comes from dump_model"],
    [saved("rows.npy"), "pass the model first"],
    [Buffer.from(good.replace("binary:logistic", "toString")), 'objective "toString"'],
    [Buffer.from(""), "it is empty"],
    [Buffer.from("tree\nversion=v4\n"), "neither a JSON nor a UBJSON object"],
    [Buffer.from("{}"), "it has no learner;"],
    [Buffer.from(`\ufeff${good}`, "utf16le"), "UTF-16"],
    [Buffer.from([0x80, 5, 0x95]), "pickle"],
    [gzipSync(good), "compressed"],
    [changed("left_children", 0), "trees[0] reaches node 0 twice"],
    [changed("right_children", 7), "right_children[0] is 7, not an integer from 0 to 6"],
    [changed("split_indices", 4), "split_indices[0] is 4, not an integer from 0 to 3"],
    [changed("split_conditions", "NaN"), "split_conditions[0] is null, not a number"],
    [changed("default_left", "0,0"), "default_left has 8 entries, not 7"],
    [changed("tree_info", 1), "tree_info[0] is 1"],
    [changed("num_trees", '"3"'), "trees has 2 entries, not 3"],
    [changed("base_score", '"[2E0]"'), 'base_score is "[2E0]"'],
    [changed("base_score", '"[3E-1,3E-1]"'), "base_score is"],
    [changed("base_score", '"[]"'), "base_score is"],
  ];
  for (const [bytes, cause] of cases) assertThrows(() => parseModel(bytes), Error, cause);
  assertThrows(() => parseModel(Buffer.from(good), true), Error, "not trained with early stopping");
  assertThrows(() => readModel(dataPath("none.json")), Error, "none.json: there is no such file");
  assertThrows(() => readModel(dataPath("saved")), Error, "it is a directory");
});

Deno.test("a forest model that is cut short or corrupted gets a message, or still scores", () => {
  const random = new Random(8);
  for (const bytes of [saved("3.4.2/logistic.json"), saved("3.4.2/multi_softprob.ubj")]) {
    for (let trial = 0; trial < 300; trial++) {
      const cut = bytes.subarray(0, random.int(1, bytes.length - 1));
      assertThrows(() => parseModel(cut), Error, "truncated");
      const corrupt = bytes.with(random.int(0, bytes.length - 1), random.pick(bytes));
      try {
        const { forest } = parseModel(corrupt);
        marginsOnCpu(forest, new Float32Array(forest.columns));
      } catch (error) {
        assertMatch(String(error), /^Error: .*; (pass|copy|train|encode|load|use|save) /s);
      }
    }
  }
});
