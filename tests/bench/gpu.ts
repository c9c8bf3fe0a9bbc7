// The GPU benchmarks, as Markdown. `--quick` makes them small enough to check that they work.
//
//   deno task bench:gpu [small-calls] [bandwidth] [forest] [--quick]
import { cuda } from "../../mod.ts";
import { benchmarkBandwidth } from "./gpu_bandwidth.ts";
import { benchmarkForest } from "./gpu_forest.ts";
import { benchmarkSmallCalls } from "./gpu_small_calls.ts";

const BENCHMARKS: Record<string, (quick: boolean) => void | Promise<void>> = {
  "small-calls": benchmarkSmallCalls,
  "bandwidth": benchmarkBandwidth,
  "forest": benchmarkForest,
};

function fail(problem: string): never {
  console.error(`Cannot measure on a GPU: ${problem}`);
  Deno.exit(1);
}

const all = Object.keys(BENCHMARKS), named = Deno.args.filter((arg) => arg !== "--quick");
const unknown = named.find((name) => !all.includes(name));
if (unknown) fail(`there is no benchmark ${unknown}; pass ${all.join(", ")} or none`);
const { available, reason } = cuda.status();
if (!available) fail(reason!);
for (const name of named.length > 0 ? named : all) {
  await BENCHMARKS[name]!(Deno.args.includes("--quick"));
  console.log();
}
