// Times the forest example's kernel on rows too wide for the default shared memory: staged there
// with the opt-in, and read from global memory. The rows are on the device before the clock starts.
import { GpuScorer } from "../../examples/forest_inference/gpu_scorer.ts";
import { type Forest, marginsOnCpu } from "../../examples/forest_inference/forest.ts";
import { parseModel } from "../../examples/forest_inference/model.ts";
import type { Placement } from "../../examples/forest_inference/placement.ts";
import { cuda, Memory } from "../../mod.ts";
import { randomModel, randomRows } from "../examples/forest/random_model.ts";
import { Random } from "../support/random.ts";
import { median } from "./statistics.ts";
import { markdownTable } from "./tables.ts";

const COLUMNS = 13312, DEPTH = 8;
const CHECKED_ROWS = 64;

/** The median time of a launch, in milliseconds. */
function time(forest: Forest, placement: Placement, rows: Memory<Float32Array>, runs: number) {
  using scorer = new GpuScorer(forest, placement);
  using margins = Memory.alloc(Float32Array, rows.length / COLUMNS, { kind: "cuda:device" });
  const times = Array.from({ length: 1 + runs }, () => {
    const start = performance.now();
    scorer.launch(rows, margins);
    cuda.synchronize();
    return performance.now() - start;
  });
  const expected = marginsOnCpu(forest, rows.subarray(-CHECKED_ROWS * COLUMNS).toArray());
  if (margins.subarray(-CHECKED_ROWS).toArray().join() !== expected.join()) {
    throw new Error(`The ${placement} placement disagrees with the CPU`);
  }
  return median(times.slice(1));
}

/**
 * Staging reads all of a row once, and a walk reads only the columns that it meets, so the number of
 * trees decides which is faster. The default rows, 1.6 GiB, fill a large GPU in either placement.
 */
export function benchmarkForest(quick: boolean): void {
  const { rowCount, treeCounts, runs } = quick
    ? { rowCount: 7, treeCounts: [3], runs: 1 }
    : { rowCount: 32768, treeCounts: [10, 100, 300, 1000, 4000], runs: 9 };
  const random = new Random(1);
  using rows = Memory.alloc(Float32Array, rowCount * COLUMNS, { kind: "cuda:device" });
  const sample = randomRows(random, Math.min(rowCount, 1024) * COLUMNS);
  for (let start = 0; start < rows.length; start += sample.length) {
    rows.subarray(start).copyFrom(sample.subarray(0, rows.length - start));
  }
  console.log(`Forest kernel: ${rowCount} rows of ${COLUMNS} columns, trees of depth ${DEPTH}\n`);
  const table = treeCounts.map((trees) => {
    const { bytes } = randomModel(random, { columns: COLUMNS, groups: 1, trees, depth: DEPTH });
    const { forest } = parseModel(bytes);
    const optIn = time(forest, "opt-in", rows, runs), global = time(forest, "global", rows, runs);
    const figures = [optIn, global, global / optIn].map((figure) => figure.toFixed(2));
    using unforced = new GpuScorer(forest);
    return [String(trees), ...figures, unforced.plan.placement];
  });
  const heading = ["Trees", "Opt-in, ms", "Global, ms", "Global / opt-in", "Chosen"];
  console.log(markdownTable(heading, table));
}
