// Everything that is worth running on a GPU, in under eight minutes, as one Markdown file. It needs
// only Deno, libcudart and a driver. `--quick` makes it small enough for the stand-in.
//
//   deno task gpu:report [--out=gpu-report.md] [--only=REGEX] [--quick] [--stand-in]
import { parseArgs } from "node:util";
import { CASES } from "../conformance/main.ts";
import {
  type Check,
  conformanceChecks,
  KERNEL_SOURCES,
  LIBRARY_CHECKS,
  PROGRAM_CHECKS,
} from "./checks.ts";
import { reportText, type Row, shownOutput, stateOf, tally } from "./markdown.ts";
import { type Result, runCases, runWhole } from "./results.ts";

/** Milliseconds from the start. What the checks leave of their time goes to the benchmarks. */
const CHECKS_END = 330_000, BENCHMARKS_END = 465_000;
/** A check has up to three ranks, which spin while they wait. */
const CHECKS_AT_ONCE = Math.min(4, Math.ceil(navigator.hardwareConcurrency / 4));

interface Step extends Row {
  run(deadline: number): Promise<Result>;
}

const { values: { out, only, quick, "stand-in": onStandIn } } = parseArgs({
  args: Deno.args,
  options: {
    out: { type: "string", default: "gpu-report.md" },
    only: { type: "string", default: "" },
    quick: { type: "boolean", default: false },
    "stand-in": { type: "boolean", default: false },
  },
});

function stepOf(check: Check, isShown = false): Step {
  return { name: check.name, isShown, run: (deadline) => runWhole(check, deadline) };
}

const isWanted = ({ name }: Check) => RegExp(only, "i").test(name);
const machine = stepOf({ name: "Machine", script: "tests/gpu/machine.ts" }, true);
const checks = [
  ...[...LIBRARY_CHECKS, ...PROGRAM_CHECKS].filter(isWanted).map((check) => stepOf(check)),
  ...conformanceChecks(quick).filter(isWanted).map((check): Step => ({
    ...stepOf(check),
    run: (deadline) => runCases(check, Object.keys(CASES), deadline),
  })),
];
const benchmarks = ["bandwidth", "small-calls", "forest"].map((name) => ({
  name: `Benchmark: ${name}`,
  script: "tests/bench/gpu.ts",
  args: quick ? [name, "--quick"] : [name],
})).filter(isWanted).map((check) => stepOf(check, true));
const steps = [machine, ...checks, ...benchmarks];

/** The file is always whole, for when the machine is taken away early. */
const save = () => Deno.writeTextFileSync(out, reportText(steps));

/** No step may use more than twice its share of the time that is left, or a slow one hides others. */
async function runAll(queue: Step[], atOnce: number, end: number): Promise<void> {
  const work = async () => {
    for (let step; (step = queue.shift());) {
      const start = performance.now(), turnsLeft = Math.ceil((queue.length + 1) / atOnce);
      const deadline = start + (end - start) * Math.min(1, 2 / turnsLeft);
      step.result = await step.run(deadline).catch((error) => ({
        detail: "",
        output: "",
        failures: [{ problem: "it could not be run", output: Deno.inspect(error) }],
      }));
      step.seconds = (performance.now() - start) / 1000;
      console.log(`${stateOf(step)}: ${step.name} (${step.seconds.toFixed(0)} s)`);
      save();
    }
  };
  await Promise.all(Array.from({ length: atOnce }, work));
}

/** Only this needs a compiler. */
async function useStandIn(): Promise<void> {
  const { NO_STAND_IN, standInEnv } = await import("../support/cudart/build.ts");
  if (NO_STAND_IN) fail(`the stand-in ${NO_STAND_IN}`);
  for (const [name, value] of Object.entries(await standInEnv(...KERNEL_SOURCES))) {
    Deno.env.set(name, value);
  }
}

function fail(problem: string): never {
  console.error(`Cannot report on a GPU: ${problem}`);
  Deno.exit(1);
}

if (steps.length === 1) fail(`no step's name matches --only=${only}`);
if (onStandIn) await useStandIn();
save();
await runAll([machine], 1, CHECKS_END);
if (stateOf(machine) === "passed") {
  await runAll([...checks], CHECKS_AT_ONCE, CHECKS_END);
  await runAll([...benchmarks], 1, BENCHMARKS_END);
} else console.error(machine.result!.output.trim());
console.log(`\n${shownOutput(steps)}${tally(steps)}; the report is in ${out}`);
Deno.exit(steps.every((step) => stateOf(step) === "passed") ? 0 : 1);
