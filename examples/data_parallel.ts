// Data-parallel gradient descent on a least-squares problem. Each rank holds some of the rows. The
// gradient is several tensors, as a model's would be, and one call sums them over the ranks. With
// a GPU the data stays there; without one the CPU does the same arithmetic, to the same bits.
//
//   deno run -A examples/data_parallel.ts [--ranks 2] [--rows 4096] [--features 256]
//                                         [--bucket 64] [--steps 60] [--cpu]
import { parseArgs } from "node:util";
import { type Communicator, cuda, type Data, launch, Memory } from "../mod.ts";
import { PTX } from "./data_parallel_ptx_generated.ts";

export interface Settings {
  rows: number;
  features: number;
  /** Elements in each tensor of the gradient. */
  bucket: number;
  steps: number;
}

type Vector = Memory<Float64Array>;

/** This rank's rows and labels, the model, and room for the steps between. */
type State = Record<"rows" | "labels" | "weights" | "errors" | "gradient", Vector>;

interface Arithmetic {
  findErrors(): void;
  /** Fills `bucket`, the part of the gradient that starts at feature `first`. */
  findGradient(bucket: Vector, first: number): void;
  descend(rate: number): void;
}

function onGpu({ rows, labels, weights, errors, gradient }: State): Arithmetic {
  const load = (name: string) => {
    const kernel = cuda.loadKernel(PTX, name);
    return (threads: number, ...args: Data[]) =>
      kernel.launch({ grid: Math.ceil(threads / 128) || 1, block: 128, args });
  };
  const [findErrors, findGradient, descend] = [
    load("findErrors"),
    load("findGradient"),
    load("descend"),
  ];
  const [rowCount, features] = [Int32Array.of(labels.length), Int32Array.of(weights.length)];
  return {
    findErrors: () => findErrors(labels.length, rows, labels, weights, errors, rowCount, features),
    findGradient(bucket, first) {
      const count = Int32Array.of(bucket.length);
      findGradient(bucket.length, rows.subarray(first), errors, bucket, count, rowCount, features);
    },
    descend: (rate) => descend(weights.length, weights, gradient, Float64Array.of(rate), features),
  };
}

function onCpu(state: State): Arithmetic {
  const [rows, labels, errors] = [state.rows.array, state.labels.array, state.errors.array];
  const [weights, gradient] = [state.weights.array, state.gradient.array];
  const features = weights.length;
  return {
    findErrors() {
      for (let row = 0; row < labels.length; row++) {
        let prediction = 0;
        for (let i = 0; i < features; i++) prediction += rows[row * features + i]! * weights[i]!;
        errors[row] = prediction - labels[row]!;
      }
    },
    findGradient({ array: bucket }, first) {
      bucket.fill(0);
      for (let row = 0; row < labels.length; row++) {
        const start = row * features + first, error = errors[row]!;
        for (let i = 0; i < bucket.length; i++) bucket[i]! += rows[start + i]! * error;
      }
    },
    descend: (rate) => weights.forEach((weight, i) => weights[i] = weight - rate * gradient[i]!),
  };
}

/** Evenly spread from -1 to 1, and the same for an index whichever rank asks. */
function noise(index: number): number {
  let bits = Math.imul(index + 1, 0x9e3779b1);
  bits = Math.imul(bits ^ bits >>> 16, 0x85ebca6b);
  bits = Math.imul(bits ^ bits >>> 13, 0xc2b2ae35);
  return (bits ^ bits >>> 16) / 2 ** 31;
}

/** The weights that made the labels, and that the descent should find. */
const trueWeight = (feature: number) => Math.sin(feature + 1);

function makeRows(comm: Communicator, { rows: total, features }: Settings) {
  const bound = (rank: number) => Math.floor(total * rank / comm.size);
  const first = bound(comm.rank), count = bound(comm.rank + 1) - first;
  const rows = new Float64Array(count * features).map((_, i) => noise(first * features + i));
  const truth = new Float64Array(features).map((_, i) => trueWeight(i));
  const labels = new Float64Array(count)
    .map((_, row) => truth.reduce((sum, weight, i) => sum + weight * rows[row * features + i]!, 0));
  return { rows, labels };
}

/** The command passes its words in place of the settings. */
export default function main(world: Communicator, given?: Settings | string): void {
  const settings = typeof given === "object" ? given : parseFlags().settings;
  const { features, bucket, steps } = settings;
  const hasGpu = world.getInfo().get("mpi_memory_alloc_kinds")!.includes("cuda:device");
  const kind = hasGpu ? "cuda:device" : "mpi:alloc_mem";
  using comm = world.dup({ info: { mpi_assert_memory_alloc_kinds: kind } });
  const say = (text: string) => comm.rank === 0 && console.log(text);
  say(`Training on ${comm.size} ranks, in ${kind} memory`);

  using owned = new DisposableStack();
  const place = (values: Float64Array) =>
    owned.use(Memory.alloc(Float64Array, values.length, { kind })).copyFrom(values);
  const { rows, labels } = makeRows(comm, settings);
  const state: State = {
    rows: place(rows),
    labels: place(labels),
    errors: place(labels),
    weights: place(new Float64Array(features)),
    gradient: place(new Float64Array(features)),
  };
  const arithmetic = hasGpu ? onGpu(state) : onCpu(state);
  // One over the loss's greatest curvature, for random rows whose entries have a variance of 1/3.
  const rate = 3 / (Math.sqrt(settings.rows) + Math.sqrt(features)) ** 2;
  const tensors = Array.from(
    { length: Math.ceil(features / bucket) },
    (_, i) => state.gradient.subarray(i * bucket, (i + 1) * bucket),
  );

  for (let step = 0; step < steps; step++) {
    arithmetic.findErrors();
    tensors.forEach((tensor, i) => arithmetic.findGradient(tensor, i * bucket));
    // This starts after the kernels above.
    comm.allreduce(tensors, "sum", { into: tensors });
    arithmetic.descend(rate);
    if (step % 10 !== 0) continue;
    const squares = state.errors.toArray().reduce((sum, error) => sum + error * error, 0);
    const all = comm.allreduce({ squares, rows: labels.length }, "sum");
    say(`step ${step}: mean squared error ${all.squares / all.rows}`);
  }

  const misses = state.weights.toArray().map((weight, i) => Math.abs(weight - trueWeight(i)));
  say(`Largest error in a weight: ${misses.reduce((a, b) => Math.max(a, b))}`);
  const { pointerChecks, stagedBytes } = comm.stats();
  say(`Pointer checks: ${pointerChecks}; bytes staged through the host: ${stagedBytes}`);
}

function parseFlags(): { ranks: number; cpu: boolean; settings: Settings } {
  const defaults = { ranks: 2, rows: 4096, features: 256, bucket: 64, steps: 60 };
  const numeric = Object.keys(defaults).map((name) => [name, { type: "string" }]);
  const { cpu, ...given } = parseArgs({
    options: { ...Object.fromEntries(numeric), cpu: { type: "boolean" } },
  }).values as Record<string, unknown>;
  for (const [name, text] of Object.entries(given)) {
    if (!/^[1-9]\d*$/.test(`${text}`)) {
      throw new RangeError(`Cannot train: --${name} is ${text}; pass a positive integer`);
    }
    Object.assign(defaults, { [name]: Number(text) });
  }
  const { ranks, ...settings } = defaults;
  return { ranks, cpu: cpu === true, settings };
}

if (import.meta.main) {
  const { ranks, cpu, settings } = parseFlags();
  const memoryAllocKinds = cpu ? "" : "cuda:device";
  await launch<typeof main>(import.meta.url, { ranks, memoryAllocKinds, args: [settings] });
}
