// `deno task bench`: mpi4deno beside Open MPI and MPICH in C, mpi4py and postMessage.
import { existsSync } from "node:fs";
import { cpus, type as systemName } from "node:os";
import { dirname } from "node:path";
import { parseArgs } from "node:util";
import { MPI_INSTALLS } from "../support/mpi_installs.ts";
import { repoPath } from "../support/subprocess.ts";
import { isMet, verdicts } from "./comparisons.ts";
import { mpiOf, runSeries } from "./contestants.ts";
import { documents, PAGE_PATH, RESULTS_PATH } from "./documents.ts";
import { type Figures, partsOf, plan, SECTIONS, type Series, SINGLE_ROUND } from "./sections.ts";
import { median } from "./statistics.ts";
import { detailTables, type Results, targetsTable } from "./tables.ts";

const USAGE = `Usage: deno task bench [SECTION...] [options]

Sections, by default all: ${Object.keys(SECTIONS).join(", ")}

  --filter REGEX  only the cells that match, such as 'allreduce' or ':4096$'
  --rounds N      how many interleaved rounds to take the median of (default 3)
  --quick         one round
  --reuse         take the peers' times from earlier runs, where there are any
  --write-docs    after a whole run, rewrite the chart and tables of docs/performance.md
  --redraw        rewrite them from the published results, measuring nothing

It exits with 1 if a target is missed. tests/bench/install_peers.sh installs the MPI libraries.`;

const PEER_CACHE_PATH = repoPath(".cache/bench/peers.json");

const isPeer = (series: Series) => !series.startsWith("mpi4deno");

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

function readOr(path: string, fallback: string): string {
  return existsSync(path) ? Deno.readTextFileSync(path) : fallback;
}

function write(path: string, content: string): void {
  Deno.mkdirSync(dirname(path), { recursive: true });
  Deno.writeTextFileSync(path, content);
}

async function publish(results: Results): Promise<void> {
  for (const [path, content] of await documents(results, readOr(PAGE_PATH, "# Performance\n"))) {
    write(path, content);
    console.error(`Wrote ${path}`);
  }
}

async function measure(work: Map<Series, string[]>, rounds: number): Promise<Figures> {
  const samples = new Map([...work.keys()].map((name) => [name, [] as Record<string, number>[]]));
  for (let round = 1; round <= rounds; round++) {
    // In turn forwards and backwards, so that no series always follows the same other.
    for (const [series, cells] of round % 2 ? [...work] : [...work].reverse()) {
      if (round > 1 && SINGLE_ROUND.includes(partsOf(series)[1])) continue;
      const start = performance.now();
      samples.get(series)!.push(await runSeries(series, cells));
      const seconds = ((performance.now() - start) / 1000).toFixed(1);
      console.error(`Round ${round} of ${rounds}: ${series} took ${seconds} s`);
    }
  }
  const medianOf = (series: Series, cell: string) =>
    Number(median(samples.get(series)!.map((sample) => sample[cell]!)).toPrecision(4));
  return Object.fromEntries([...work].map(([series, cells]) => [
    series,
    Object.fromEntries(cells.map((cell) => [cell, medianOf(series, cell)])),
  ]));
}

async function describeSetting(rounds: number): Promise<string> {
  const software = [systemName(), `Deno ${Deno.version.deno}`];
  for (const mpi of MPI_INSTALLS) {
    if (!mpi.missing) software.push(`${mpi.name} ${await mpi.version()}`);
  }
  const processor = cpus()[0]?.model.replace(/\((R|TM)\)/g, "") ?? "an unknown processor";
  const summary = rounds === 1 ? "One round" : `The median of ${rounds} interleaved rounds`;
  return `${summary} on ${navigator.hardwareConcurrency} cores (${processor}), with ${
    software.join(", ")
  }.`;
}

async function main(): Promise<number> {
  const options = readOptions();
  if (options.help) console.log(USAGE);
  else if (options.redraw) await publish(JSON.parse(Deno.readTextFileSync(RESULTS_PATH)));
  if (options.help || options.redraw) return 0;

  const work = plan(options.sections, options.filter);
  if (work.size === 0) refuse(`no cell matches ${options.filter}`);
  for (const { missing } of MPI_INSTALLS) if (missing) console.log(`Left out: ${missing}`);
  const cache: Figures = JSON.parse(readOr(PEER_CACHE_PATH, "{}"));
  const figures: Figures = {};
  for (const [series, cells] of work) {
    const saved = options.reuse ? cache[series] : undefined;
    if (mpiOf(partsOf(series)[0])?.missing) work.delete(series);
    else if (saved && cells.every((cell) => cell in saved)) {
      figures[series] = saved;
      work.delete(series);
    }
  }
  Object.assign(figures, await measure(work, options.rounds));
  for (const series of [...work.keys()].filter(isPeer)) {
    cache[series] = { ...cache[series], ...figures[series] };
  }
  write(PEER_CACHE_PATH, JSON.stringify(cache));

  const results = { setting: await describeSetting(options.rounds), figures };
  console.log(`\n${detailTables(results)}\n\n${targetsTable(results)}`);
  if (options.reuse) console.log("The peers' times are from earlier runs.");
  if (options["write-docs"]) await publish(results);
  return verdicts(figures).every(isMet) ? 0 : 1;
}

Deno.exit(await main());
