import { cuda, Memory, type TypedArray } from "../../mod.ts";
import type { Forest, Scorer } from "./forest.ts";
import { type Placement, type Plan, planLaunch } from "./placement.ts";
import { PTX } from "./score_ptx_generated.ts";

const ON_DEVICE = { kind: "cuda:device" } as const;

/** Keeps a forest on this rank's device, and runs score.cu over it. */
export class GpuScorer implements Scorer {
  readonly plan: Plan;
  readonly description: string;
  readonly #kernel = cuda.loadKernel(PTX, "score");
  readonly #columns: number;
  readonly #groups: number;
  readonly #trees: Memory<TypedArray>[];

  constructor(forest: Forest, forced?: Placement) {
    const { columns, nodes, roots, firstTrees, baseMargins } = forest;
    this.plan = planLaunch(forest, this.#kernel.sharedMemory, forced);
    this.description = `GPU ${cuda.device}, ${this.plan.description}`;
    this.#columns = columns;
    this.#groups = baseMargins.length;
    this.#trees = [
      ...[nodes, roots, firstTrees].map((array) =>
        Memory.alloc(Int32Array, array.length, ON_DEVICE).copyFrom(array)
      ),
      Memory.alloc(Float32Array, baseMargins.length, ON_DEVICE).copyFrom(baseMargins),
    ];
  }

  margins(rows: Float32Array): Float32Array {
    // The allocator caches its blocks, so only the first batch reaches cudaMalloc.
    using input = Memory.alloc(Float32Array, rows.length, ON_DEVICE);
    using output = Memory.alloc(
      Float32Array,
      rows.length / this.#columns * this.#groups,
      ON_DEVICE,
    );
    this.launch(input.copyFrom(rows), output);
    return output.toArray();
  }

  /** Queues the work on `cuda.stream`, for rows that are on the device already. */
  launch(rows: Memory<Float32Array>, margins: Memory<Float32Array>): void {
    const { threads, rowsPerBlock, stagedColumns, sharedBytes } = this.plan;
    const rowCount = rows.length / this.#columns;
    if (rowCount === 0) return;
    const sizes = [rowCount, this.#columns, rowsPerBlock, stagedColumns];
    const int = (value: number) => Int32Array.of(value);
    this.#kernel.launch({
      grid: Math.ceil(rowCount / rowsPerBlock),
      block: threads,
      sharedBytes,
      args: [...this.#trees, int(this.#groups), rows, ...sizes.map(int), margins],
    });
  }

  [Symbol.dispose](): void {
    for (const memory of this.#trees) memory.free();
  }
}
