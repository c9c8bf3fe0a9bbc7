// The programs that pass on a real GPU as on the stand-in. `deno task gpu:report` runs them all.

export interface Check {
  readonly name: string;
  /** In the checkout. It may write to its working directory. */
  readonly script: string;
  readonly args?: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
}

/** What the stand-in must be able to run for all of them, besides the reductions. */
export const KERNEL_SOURCES = [
  "tests/device/kernels/samples.cu",
  "examples/data_parallel.cu",
  "examples/forest_inference/score.cu",
];

const RUN = "tests/accelerator/programs/run.ts";
/** Both of the allocator's settings are on by default. */
const PLAIN_ALLOCATOR = { MPI4DENO_ALLOC_CONF: "roundup_power2_divisions:0,huge_pages:off" };

export const LIBRARY_CHECKS: readonly Check[] = [
  {
    name: "the reduction kernels give a serial fold's bits, and write nothing else",
    script: "tests/device/programs/folds.ts",
  },
  {
    name: "Kernel passes arguments, opts in to shared memory once, and explains bad input",
    script: "tests/accelerator/programs/kernels.ts",
  },
  {
    name: "buffers are checked, passed or refused as the kinds in force say",
    script: RUN,
    args: ["policy.ts"],
  },
  { name: "CUDA memory is cached, and reused in stream order", script: RUN, args: ["memory.ts"] },
  {
    name: "the allocator does without rounding and huge pages when told to",
    script: RUN,
    args: ["memory.ts", "blocksAreAsConfigured", "blocksAreReusedInStreamOrder"],
    env: PLAIN_ALLOCATOR,
  },
  {
    name: "calls go device to device or are staged, after the stream's earlier work",
    script: RUN,
    args: ["paths.ts"],
  },
  {
    name: "reductions are staged where PTX cannot be compiled, and explain() says so",
    script: RUN,
    args: ["without_kernels.ts"],
    env: { CUDA_DISABLE_PTX_JIT: "1", CUDA_CACHE_DISABLE: "1" },
  },
];

/** The tests of files and of the examples run these on the stand-in. */
export const PROGRAM_CHECKS: readonly Check[] = [
  {
    name: "files take buffers of each CUDA kind",
    script: "tests/io/programs/device_buffers.ts",
    args: ["."],
  },
  {
    name: "files take Regions of device memory",
    script: "tests/io/programs/regions.ts",
    args: [".", "cuda:device"],
    env: { MPI4DENO_TUNING: "staging_bytes:4096" },
  },
  {
    name: "the forest example matches XGBoost in every placement",
    script: "tests/examples/forest/placements.ts",
  },
  { name: "the example of memory kinds runs", script: "examples/memory_kinds.ts" },
  {
    name: "the example of data-parallel training runs",
    script: "examples/data_parallel.ts",
    args: ["--ranks=3", "--rows=400", "--features=20", "--steps=41"],
  },
];

const EVERY_KIND = "cuda:device+cuda:managed+cuda:host+array";

const SETTINGS: { on: string; args: string[]; tuning?: string; env?: Check["env"] }[] = [
  { on: "device memory", args: ["--ranks=3", "--kinds=cuda:device"] },
  {
    on: "device memory, asserted",
    args: ["--ranks=2", "--kinds=cuda:device", "--asserted=cuda:device"],
    env: { CUDA_VISIBLE_DEVICES: Deno.env.get("CUDA_VISIBLE_DEVICES")?.split(",")[0] ?? "0" },
  },
  { on: "pinned memory", args: ["--ranks=2", "--kinds=cuda:host"] },
  {
    on: "managed memory, by address",
    args: ["--ranks=2", "--kinds=cuda:managed"],
    tuning: ",direct_bytes:8",
  },
  {
    on: "a mix of kinds in each call, without rounding",
    args: ["--ranks=3", `--kinds=${EVERY_KIND}`],
    tuning: ",direct_bytes:40",
    env: PLAIN_ALLOCATOR,
  },
  {
    on: "device and host ranks",
    args: ["--ranks=2", "--kinds=cuda:device,array", "--asserted=cuda:device/system"],
  },
];

/** A `quick` run, which is for the stand-in, makes every call on short buffers and short pieces. */
export function conformanceChecks(quick: boolean): Check[] {
  const effort = quick ? ["--depth=0", "--max-bytes=200000"] : ["--depth=1"];
  return SETTINGS.map(({ on, args, tuning = "", env }, i) => ({
    name: `the conformance suite passes on ${on}`,
    script: "tests/conformance/main.ts",
    args: [...args, ...effort, `--seed=${i + 1}`],
    env: { MPI4DENO_TUNING: `staging_bytes:${quick || i % 2 ? 20_032 : 2 ** 20}${tuning}`, ...env },
  }));
}
