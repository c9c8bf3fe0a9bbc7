// Random programs, checked against a serial model.
//
//   deno run -A tests/fuzz/main.ts [--ranks=N] [--seed=N] [--steps=N] [--max-bytes=N]
//       [--kinds=K,K+K,...] [--reproducible] [--timeout=MS] [--trace=FILE]
//   mpiexec -n 3 deno run -A tests/fuzz/main.ts [the same, without --ranks]
//
// SuiteOptions in ../conformance/context.ts explains the options. The same options give the same
// program, and a failure names its step and its call.
import { parseArgs } from "node:util";
import { type Communicator, launch } from "../../mod.ts";
import { Context, type SuiteOptions } from "../conformance/context.ts";
import { expectEqual } from "../conformance/expect.ts";
import { runRandomProgram } from "./program.ts";

export default async function main(world: Communicator, options: SuiteOptions, steps: number) {
  const ctx = new Context(world, options);
  ctx.begin("a random program");
  await runRandomProgram(ctx, steps);
  ctx.comm.barrier();
  expectEqual(ctx.comm.iprobe(), undefined, "a message is left over");
  if (ctx.rank === 0) console.log(`${steps} steps passed on ${ctx.size} ranks (${world.backend})`);
}

if (import.meta.main) {
  const valued = ["ranks", "seed", "steps", "max-bytes", "kinds", "timeout", "trace"];
  const { values } = parseArgs({
    args: Deno.args,
    options: {
      ...Object.fromEntries(valued.map((name) => [name, { type: "string" }])),
      reproducible: { type: "boolean" },
    },
  });
  const numberOf = (name: string) => values[name] && Number(values[name]);
  const options = {
    seed: numberOf("seed"),
    maxBytes: numberOf("max-bytes"),
    kinds: (values.kinds ?? "array+array+array+shared+mpi:alloc_mem").split(","),
    reproducible: values.reproducible,
  };
  await launch(import.meta.url, {
    ranks: numberOf("ranks"),
    timeout: numberOf("timeout"),
    trace: values.trace,
    ...values.kinds?.includes("cuda") && { memoryAllocKinds: "cuda" },
    args: [options, numberOf("steps") ?? 1000],
  });
}
