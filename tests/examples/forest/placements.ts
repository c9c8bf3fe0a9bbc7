// The forest example's kernel in every placement, on the stand-in or on a real GPU.
import { assert, assertEquals } from "@std/assert";
import { GpuScorer } from "../../../examples/forest_inference/gpu_scorer.ts";
import { parseModel } from "../../../examples/forest_inference/model.ts";
import { PLACEMENTS } from "../../../examples/forest_inference/placement.ts";
import { PTX } from "../../../examples/forest_inference/score_ptx_generated.ts";
import { cuda, Pool } from "../../../mod.ts";
import { benchmarkForest } from "../../bench/gpu_forest.ts";
import { runEach } from "../../gpu/each.ts";
import { ON_STAND_IN, processCount } from "../../support/cudart/control.ts";
import { Random } from "../../support/random.ts";
import { repoPath, tempDir } from "../../support/subprocess.ts";
import { assertMatchesXgboost, CASES, inputsOf, PROGRAM } from "./cases.ts";
import { randomModel, randomRows, type Shape } from "./random_model.ts";

const RANKS = 2;

async function checkCases() {
  using directory = tempDir();
  await using pool = await Pool.start(repoPath(PROGRAM), { ranks: RANKS });
  // The first two are seen to do without the opt-in.
  for (const placement of ["shared", "global", "opt-in", undefined]) {
    for (const name of CASES) {
      const [modelPath, rowsPath] = inputsOf(name);
      const outPath = `${directory.path}/${name}-${placement}.npy`;
      const launches = ON_STAND_IN ? processCount("launches") : 0;
      await pool.run("default", [{ modelPath, rowsPath, outPath, placement }]);
      assertMatchesXgboost(outPath, name);
      if (!ON_STAND_IN) continue;
      assertEquals(processCount("launches") - launches, RANKS);
      assertEquals(
        processCount("opt-ins"),
        placement === "shared" || placement === "global" ? 0 : RANKS,
      );
    }
  }
}

/** Returns the placement that was taken unforced. */
function checkRandomModel(random: Random, shape: Shape, rowCount: number) {
  const model = randomModel(random, { ...shape, leafChance: 0.2 });
  const { forest } = parseModel(model.bytes);
  const rows = randomRows(random, rowCount * shape.columns), expected = model.margins(rows);
  return [undefined, ...PLACEMENTS].map((placement) => {
    using scorer = new GpuScorer(forest, placement);
    const label = `${JSON.stringify(shape)}, ${rowCount} rows, ${scorer.description}`;
    assertEquals(scorer.margins(rows), expected, label);
    assert(placement || [0, shape.columns].includes(scorer.plan.stagedColumns), label);
    return scorer.plan.placement;
  })[0];
}

function checkRandomModels() {
  const random = new Random(8);
  for (
    const [trees, rows] of [[0, 3], [5, 0], [3, 1025], [70, 33], [2500, 1], [1100, 2]] as const
  ) {
    const shape = { columns: random.int(1, 40), groups: random.int(1, 2), trees, depth: 4 };
    const placement = checkRandomModel(random, shape, rows);
    if (trees === 0 || trees >= 70) assertEquals(placement, trees === 0 ? "global" : "shared");
  }
  checkRandomModel(random, { columns: 1000, groups: 9, trees: 7, depth: 6 }, 45);

  const { defaultBytes, optInBytes } = cuda.loadKernel(PTX, "score").sharedMemory;
  const widths = [defaultBytes / 4 - 1, defaultBytes / 4, optInBytes / 4 - 1, optInBytes / 4];
  // With a tree for every 16 columns, the walks read more than a row holds.
  const placementOf = (columns: number, trees = Math.ceil(columns / 16)) =>
    checkRandomModel(random, { columns, groups: 1, trees, depth: 5 }, 3);
  assertEquals(widths.map((columns) => placementOf(columns)), [
    "shared",
    "opt-in",
    "opt-in",
    "global",
  ]);
  assertEquals(widths.slice(0, 2).map((columns) => placementOf(columns, 40)), ["global", "global"]);
}

// The benchmark checks its own results.
await runEach({ checkCases, checkRandomModels, checkBenchmark: () => benchmarkForest(true) });
