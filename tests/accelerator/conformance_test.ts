// The conformance suite on CUDA memory. A real GPU gets the whole of it; the stand-in, which runs
// kernels on one core, gets every call on short buffers, with pieces scaled down to match.
import { cudaTest } from "../device/cuda_script.ts";
import { ON_REAL_GPU } from "../support/cudart/build.ts";

const EVERY_KIND = "cuda:device+cuda:managed+cuda:host+array";
const ONE_DEVICE = ON_REAL_GPU ? {} : { CUDA_VISIBLE_DEVICES: "0" };

const RUNS = [
  ["device memory", ["--ranks=3", "--kinds=cuda:device"]],
  [
    "device memory, asserted",
    ["--ranks=2", "--kinds=cuda:device", "--asserted=cuda:device"],
    "",
    ONE_DEVICE,
  ],
  ["pinned memory", ["--ranks=2", "--kinds=cuda:host"]],
  ["managed memory, by address", ["--ranks=2", "--kinds=cuda:managed"], ",direct_bytes:8"],
  ["a mix of kinds in each call", ["--ranks=3", `--kinds=${EVERY_KIND}`]],
  ["device and host ranks", [
    "--ranks=2",
    "--kinds=cuda:device,array",
    "--asserted=cuda:device/system",
  ]],
];

RUNS.forEach(([name, args, tuning = "", env = {}], seed) => {
  const effort = ON_REAL_GPU ? ["--depth=1"] : ["--depth=0", "--max-bytes=200000"];
  const MPI4DENO_TUNING = `staging_bytes:${ON_REAL_GPU && seed % 2 ? 2 ** 20 : 20_032}${tuning}`;
  cudaTest(`the conformance suite passes on ${name}`, "tests/conformance/main.ts", {
    args: [...args, ...effort, `--seed=${seed + 1}`],
    env: { MPI4DENO_TUNING, ...env },
  });
});
