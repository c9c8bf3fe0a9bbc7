// What the checker must say of each wrong program, and how to hear it on each back end.
import assert from "node:assert/strict";
import { Pool } from "../../mod.ts";
import type { Library } from "../mpi/libraries.ts";
import { repoPath, tempDir } from "../support/subprocess.ts";
import { RANKS } from "./programs/kit.ts";
import { WRONG } from "./programs/table.ts";

export const TABLE = "tests/check/programs/table.ts";

const HEADINGS = {
  deadlocks: "DEADLOCK",
  misuses: "MISUSE",
  races: "MISUSE.*Ranks race",
  mismatches: "MISMATCH",
};

export interface Case {
  file: string;
  name: string;
  /** The marked lines of its source, as a report gives them. */
  sites: string[];
}

function casesIn(file: string): Case[] {
  const lines = Deno.readTextFileSync(repoPath(`tests/check/programs/${file}.ts`)).split("\n");
  return Object.keys(WRONG[file]).map((name) => {
    const first = lines.findIndex((line) => line.includes(`"${name}"(`));
    const body = [...lines.entries()].slice(first, lines.indexOf("  },", first));
    const marked = body.filter(([, line]) => line.endsWith("// <"));
    return { file, name, sites: marked.map(([index]) => ` at ${file}.ts:${index + 1}`) };
  });
}

export const CASES: Case[] = Object.keys(WRONG).flatMap(casesIn);

/** What a job said, and how many ms after its program began. */
export interface Verdict {
  text: string;
  ms: number;
}

export function assertDiagnosed({ file, name, sites }: Case, { text }: Verdict): void {
  assert(RegExp(HEADINGS[file]).test(text), `${name}: ${text}`);
  for (const site of sites) assert(text.includes(site), `${name}: no${site} in ${text}`);
}

/** One pool runs them all, and so also shows that the checker forgets a failed call. */
export async function verdictsOnThreads(cases: Case[]): Promise<Verdict[]> {
  using directory = tempDir();
  await using pool = await Pool.start(repoPath(TABLE), { ranks: RANKS, check: true });
  const verdicts = [];
  for (const { name } of cases) {
    const started = performance.now();
    const text = await pool.run("default", [name, `${directory.path}/file`])
      .then(() => "no report", ({ code, message }) => `${code}: ${message}`);
    verdicts.push({ text, ms: performance.now() - started });
  }
  return verdicts;
}

export async function verdictUnder(library: Library, { name }: Case): Promise<Verdict> {
  using directory = tempDir();
  const args = [`${directory.path}/file`, name];
  const { code, stdout, stderr } = await library.job(RANKS, TABLE, args, { deadlineMs: 60_000 });
  const ms = Date.now() - Number(/started (\d+)/.exec(stdout)?.[1]);
  return { text: code === 0 ? "no report" : stderr, ms };
}
