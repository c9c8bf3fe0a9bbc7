// Scores the rows of a .npy file with an XGBoost model, on GPUs where there are any. Each rank
// reads its share of the rows, and writes its share of the predictions. See docs/kernels.md.
import { parseArgs } from "node:util";
import { type Communicator, cuda, launch, MpiError, saveNpy } from "../../mod.ts";
import { checkOutput, countRows, readRows } from "./files.ts";
import { type Forest, marginsOnCpu, type Scorer } from "./forest.ts";
import { GpuScorer } from "./gpu_scorer.ts";
import { readModel } from "./model.ts";
import { linkOf, shapeOfPredictions } from "./objectives.ts";
import { type Placement, PLACEMENTS } from "./placement.ts";

const USAGE = `Usage: main.ts MODEL.json ROWS.npy OUT.npy [options]
  --ranks N          Default: one per core. Under mpiexec the launcher decides.
  --placement WHERE  shared, opt-in or global: where a GPU keeps the rows. cpu: use no GPU.
                     Default: auto, which goes by the width of a row and the number of trees.
  --best-iteration   Leave out the trees after the best round of early stopping.
  --batch-rows N     Rows that a rank holds at a time. Default: 16 MiB of them.`;

export interface Settings {
  modelPath: string;
  rowsPath: string;
  outPath: string;
  placement?: Placement | "cpu";
  bestIteration?: boolean;
  batchRows?: number;
}

const BATCH_VALUES = 1 << 22;

function scorerFor(forest: Forest, placement: Settings["placement"]): Scorer {
  let reason = "--placement cpu was given";
  if (placement !== "cpu") {
    const status = cuda.status();
    reason = `CUDA is not available, since ${status.reason}`;
    try {
      if (status.available) return new GpuScorer(forest, placement);
    } catch (error) {
      // As when the driver is older than the kernel's PTX.
      if (!(error instanceof MpiError && error.code === "CUDA")) throw error;
      reason = error.message;
    }
    if (placement) throw new Error(`Cannot use --placement ${placement}: ${reason}`);
  }
  return {
    description: `the CPU: ${reason}`,
    margins: (rows) => marginsOnCpu(forest, rows),
    [Symbol.dispose]() {},
  };
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** Prints each way of scoring once, with the number of ranks that take it. */
function reportScorers(comm: Communicator, scorer: Scorer | undefined): void {
  const descriptions = comm.objects.gather(scorer?.description) ?? [];
  for (const [description, ranks] of Map.groupBy(descriptions, (each) => each)) {
    const work = description ? `on ${description}` : "with no rows to score";
    console.log(`${counted(ranks.length, "rank")} ${work}`);
  }
}

/** The command passes its words in place of the settings. */
export default function main(comm: Communicator, given?: Settings | string): void {
  const settings = typeof given === "object" ? given : parseCommandLine(Deno.args)?.settings;
  if (!settings) return void (comm.rank === 0 && console.log(USAGE));
  const { modelPath, rowsPath, outPath } = settings;
  const fromRoot = <T>(make: () => T) => comm.objects.bcast(comm.rank === 0 ? make() : undefined);
  const report = (line: string) => comm.rank === 0 && console.log(line);

  const { forest, objective, version, treesPastBest, missing } = fromRoot(() =>
    readModel(modelPath, settings.bestIteration)
  );
  const rows = countRows(comm, rowsPath, forest.columns);
  if (comm.rank === 0) checkOutput(outPath, [modelPath, rowsPath]);
  const groups = forest.baseMargins.length;
  const { predict } = linkOf(objective, version);
  const shape = shapeOfPredictions(objective, rows, groups);
  if (treesPastBest > 0) {
    report(
      `Using the ${counted(treesPastBest, "tree")} after the best iteration, as Booster.predict ` +
        "does; pass --best-iteration to predict as XGBRegressor and XGBClassifier do",
    );
  }

  const [first, end] = [comm.rank, comm.rank + 1]
    .map((rank) => Math.ceil(rows * rank / comm.size)) as [number, number];
  const batchRows = settings.batchRows ??
    Math.ceil(BATCH_VALUES / Math.max(forest.columns, groups));
  using scorer = first < end ? scorerFor(forest, settings.placement) : undefined;
  reportScorers(comm, scorer);

  const width = shape[1] ?? 1, predictions = new Float32Array((end - first) * width);
  // Reading is collective, so every rank takes as many turns as the one with the most rows.
  for (let done = 0; done < Math.ceil(rows / comm.size); done += batchRows) {
    const row = Math.min(first + done, end), count = Math.min(batchRows, end - row);
    const batch = readRows(comm, rowsPath, row, count);
    if (!scorer || count === 0) continue;
    const margins = scorer.margins(
      missing === undefined ? batch : batch.map((x) => x === missing ? NaN : x),
    );
    predictions.set(predict(margins, groups), done * width);
  }
  saveNpy(comm, outPath, predictions, { rowShape: shape.slice(1) });
  const trees = counted(forest.roots.length, "tree");
  report(`Wrote ${shape.join(" by ")} predictions of ${objective} from ${trees} to ${outPath}`);
}

function parseCommandLine(args: string[]): { ranks?: number; settings: Settings } | undefined {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      "ranks": { type: "string" },
      "placement": { type: "string", default: "auto" },
      "best-iteration": { type: "boolean" },
      "batch-rows": { type: "string" },
      "help": { type: "boolean", short: "h" },
    },
  });
  if (values.help) return undefined;
  const [modelPath, rowsPath, outPath, extra] = positionals;
  if (!modelPath || !rowsPath || !outPath || extra !== undefined) throw new Error(USAGE);
  const count = (name: "ranks" | "batch-rows") => {
    const text = values[name];
    if (text === undefined) return undefined;
    if (/^[1-9]\d*$/.test(text)) return Number(text);
    throw new Error(`Cannot run with --${name} ${text}; pass a positive integer`);
  };
  const choices = [...PLACEMENTS, "cpu"] as const;
  const placement = choices.find((choice) => choice === values.placement);
  if (!placement && values.placement !== "auto") {
    throw new Error(
      `Cannot run with --placement ${values.placement}; pass ${choices.join(", ")} or auto`,
    );
  }
  const [bestIteration, batchRows] = [values["best-iteration"], count("batch-rows")];
  return {
    ranks: count("ranks"),
    settings: { modelPath, rowsPath, outPath, placement, bestIteration, batchRows },
  };
}

if (import.meta.main) {
  try {
    const command = parseCommandLine(Deno.args);
    if (!command) console.log(USAGE);
    else await launch(import.meta.url, { ranks: command.ranks, args: [command.settings] });
  } catch (error) {
    const { cause, message, code } = error as Error & { code?: string };
    console.error(code === "RANK_FAILED" && cause instanceof Error ? cause.message : message);
    Deno.exit(1);
  }
}
