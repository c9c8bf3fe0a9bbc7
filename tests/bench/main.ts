// `deno task bench`: mpi4deno beside Open MPI and MPICH in C, mpi4py, postMessage and piscina.
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { parseArgs } from "node:util";
import { refreshBundle } from "../support/generate_bundle.ts";
import { repoPath } from "../support/subprocess.ts";
import { absenceOf } from "./contestants.ts";
import { publish } from "./documents.ts";
import { measure } from "./rounds.ts";
import { type Figures, partsOf, plan, SECTIONS, type Series } from "./sections.ts";
import { describeMachine, describeRounds } from "./setting.ts";
import { detailTables, paragraphs, programsTable, targetsTable } from "./tables.ts";
import { isMet, verdicts } from "./verdicts.ts";

const USAGE = `Usage: deno task bench [SECTION...] [options]

Sections, by default all: ${Object.keys(SECTIONS).join(", ")}

  --filter REGEX  only the cells that match, such as 'allreduce', ':4096$' or 'stencil:small'
  --rounds N      how many interleaved rounds to run (default 3)
  --quick         one round
  --reuse         take the peers' times from earlier runs, where there are any
  --write-docs    after a whole run, rewrite the chart and tables in docs/
  --redraw        rewrite them from the published results, measuring nothing

It exits with 1 if a target is missed. tests/bench/install_peers.sh installs the peers.`;

const PEER_CACHE_PATH = repoPath(".cache/bench/peers.json");

const isPeer = (series: Series) => !/^(mpi4deno|by-hand)/.test(series);

function refuse(problem: string): never {
  console.error(`Cannot run the benchmark: ${problem}\n\n${USAGE}`);
  Deno.exit(2);
}

function readOptions() {
  try {
    const flag = { type: "boolean" } as const;
    const { values, positionals } = parseArgs({
      args: Deno.args,
      allowPositionals: true,
      options: {
        "filter": { type: "string" },
        "rounds": { type: "string" },
        "quick": flag,
        "reuse": flag,
        "write-docs": flag,
        "redraw": flag,
        "help": flag,
      },
    });
    const filter = values.filter === undefined ? undefined : new RegExp(values.filter);
    const rounds = Number(values.rounds ?? (values.quick ? 1 : 3));
    if (!Number.isInteger(rounds) || rounds < 1) refuse(`--rounds is ${values.rounds}`);
    for (const name of positionals) if (!(name in SECTIONS)) refuse(`${name} is not a section`);
    if (values["write-docs"] && (positionals.length > 0 || filter || values.reuse)) {
      refuse("--write-docs publishes one whole run, so it takes no section, --filter or --reuse");
    }
    const sections = positionals.length > 0 ? positionals : Object.keys(SECTIONS);
    return { ...values, sections, filter, rounds };
  } catch (error) {
    refuse((error as Error).message);
  }
}

async function main(): Promise<number> {
  const options = readOptions();
  if (options.help) console.log(USAGE);
  else if (options.redraw) await publish({});
  if (options.help || options.redraw) return 0;

  await refreshBundle();
  const work = plan(options.sections, options.filter);
  if (work.size === 0) refuse(`no cell matches ${options.filter}`);
  const cache: Figures = existsSync(PEER_CACHE_PATH)
    ? JSON.parse(Deno.readTextFileSync(PEER_CACHE_PATH))
    : {};
  const figures: Figures = {};
  const absences = new Set<string>();
  for (const [series, cells] of work) {
    const absence = await absenceOf(partsOf(series)[0]);
    const saved = options.reuse ? cache[series] ?? {} : {};
    const toMeasure = absence ? [] : cells.filter((cell) => !(cell in saved));
    if (absence) absences.add(absence);
    else if (toMeasure.length < cells.length) figures[series] = saved;
    if (toMeasure.length > 0) work.set(series, toMeasure);
    else work.delete(series);
  }
  for (const absence of absences) console.log(`Left out: ${absence}`);
  const fresh = await measure(work, options.rounds);
  for (const series of work.keys()) {
    figures[series] = { ...figures[series], ...fresh[series] };
    if (isPeer(series)) cache[series] = { ...cache[series], ...fresh[series] };
  }
  Deno.mkdirSync(dirname(PEER_CACHE_PATH), { recursive: true });
  Deno.writeTextFileSync(PEER_CACHE_PATH, JSON.stringify(cache));

  const machine = await describeMachine(undefined, "piscina/tasks" in figures);
  const setting = `${describeRounds(options.rounds)} on ${machine}.`;
  const tables = [detailTables(figures), programsTable(figures), targetsTable(verdicts(figures))];
  console.log(`\n${paragraphs(...tables, setting)}`);
  if (options.reuse) console.log("The peers' times are from earlier runs.");
  if (options["write-docs"]) await publish({ threads: { setting, figures } });
  return verdicts(figures).every(isMet) ? 0 : 1;
}

Deno.exit(await main());
