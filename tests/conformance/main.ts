// The conformance suite: one rank program for every back end and kind of memory.
//
//   deno run -A tests/conformance/main.ts [--ranks=1,2,3,4,7] [--depth=0|1|2] [--seed=N]
//       [--kinds=K,K+K,...] [--asserted=A/A/...] [--max-bytes=N] [--only=REGEX] [--reproducible]
//       [--timeout=MS] [--trace=FILE] [--peers=any] [--verbose]
//   mpiexec -n 3 deno run -A tests/conformance/main.ts [the same, without --ranks]
//
// SuiteOptions in context.ts explains the options. A failure names its case and its call.
import { parseArgs } from "node:util";
import { type Communicator, launch, type LaunchOptions } from "../../mod.ts";
import { runRandomProgram } from "../fuzz/program.ts";
import { bundleCases } from "./bundles.ts";
import { collectiveCases } from "./collectives.ts";
import { communicatorCases } from "./communicators.ts";
import { Context, type SuiteOptions } from "./context.ts";
import { exactCases } from "./exact.ts";
import { expect, expectEqual, labelled } from "./expect.ts";
import { messageCases } from "./messages.ts";
import { neighbourCases } from "./neighbours.ts";
import { objectCases } from "./objects.ts";
import { recordCases } from "./records.ts";
import { reductionCases } from "./reductions.ts";
import { regionCases } from "./regions.ts";
import { requestCases } from "./requests.ts";
import { windowCases } from "./windows.ts";

export const CASES = {
  ...messageCases,
  ...requestCases,
  ...exactCases,
  ...collectiveCases,
  ...reductionCases,
  ...objectCases,
  ...bundleCases,
  ...recordCases,
  ...communicatorCases,
  "a random mix of calls, communicators and delays": (ctx: Context) =>
    runRandomProgram(ctx, ctx.byDepth(60, 400, 4000)),
  ...regionCases,
  ...neighbourCases,
  ...windowCases,
};

/** Runs the cases on one rank, and throws at the first that fails. */
export default async function conformance(world: Communicator, options: SuiteOptions = {}) {
  const ctx = new Context(world, options);
  const names = Object.keys(CASES).filter((name) => RegExp(options.only ?? "").test(name));
  expect(names.length > 0, `No case matches ${options.only}`);
  for (const name of names) {
    const started = performance.now();
    ctx.begin(name);
    await labelled(name, async () => {
      await CASES[name](ctx);
      ctx.comm.barrier();
      expectEqual(ctx.comm.iprobe(), undefined, "a message is left over");
      ctx.comm.barrier();
    });
    ctx.release();
    if (options.verbose && ctx.rank === 0) {
      console.log(`${(performance.now() - started).toFixed(0).padStart(6)} ms  ${name}`);
    }
  }
  return { rank: ctx.rank, size: ctx.size, backend: world.backend, cases: names.length };
}

/** Launches the suite, requesting CUDA if the options need it. */
export function runConformance(options: SuiteOptions = {}, launchOptions: LaunchOptions = {}) {
  const flags = new Int32Array(new SharedArrayBuffer(256));
  const usesCuda = [options.kinds, options.asserted].join().includes("cuda");
  return launch(import.meta.url, {
    ...usesCuda && { memoryAllocKinds: "cuda" },
    ...launchOptions,
    args: [{ ...options, flags }],
  });
}

if (import.meta.main) {
  const valued = [
    "ranks",
    "depth",
    "seed",
    "kinds",
    "asserted",
    "max-bytes",
    "only",
    "timeout",
    "trace",
    "peers",
  ];
  const { values } = parseArgs({
    args: Deno.args,
    options: {
      ...Object.fromEntries(valued.map((name) => [name, { type: "string" }])),
      reproducible: { type: "boolean" },
      verbose: { type: "boolean" },
    },
  });
  const options = {
    ...values,
    depth: Number(values.depth ?? 1),
    seed: Number(values.seed ?? 1),
    maxBytes: Number(values["max-bytes"] ?? Infinity),
    kinds: values.kinds?.split(","),
    asserted: values.asserted?.split("/"),
  };
  for (const ranks of values.ranks?.split(",").map(Number) ?? [undefined]) {
    const watched = {
      ranks,
      timeout: values.timeout && Number(values.timeout),
      trace: values.trace,
      peers: values.peers,
    };
    const [{ rank, size, backend, cases }] = await runConformance(options, watched);
    if (rank === 0) console.log(`${cases} cases passed on ${size} ranks (${backend})`);
  }
}
