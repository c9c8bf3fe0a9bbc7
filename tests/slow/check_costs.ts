// `deno task test:costs`: what the roll call and each check cost the busiest rank, as a table for
// docs/clusters.md. It fails if a cost grows faster than the logarithm of the number of ranks.
import { ok } from "node:assert/strict";
import { markdownTable } from "../bench/tables.ts";
import { OPEN_MPI } from "../mpi/libraries.ts";
import { succeeded, tempDir } from "../support/subprocess.ts";

const RANKS = [4, 16, 32];

using directory = tempDir();
const env = { MPI4DENO_LIBMPI: await OPEN_MPI.wrap("counting.c", directory.path) };
const costs: Record<string, [names: number, messages: number, bytes: number]>[] = [];
for (const ranks of RANKS) {
  const outcome = await OPEN_MPI.job(ranks, "tests/mpi/programs/counted.ts", [], { env });
  costs.push(JSON.parse(succeeded(outcome).stdout));
}
const rows = Object.keys(costs[0]!).map((step) => [
  step,
  ...costs.map(({ [step]: cost }) => {
    const [names, messages, bytes] = cost!;
    return `${messages}; ${bytes} B${names > 0 ? `; ${names} names` : ""}`;
  }),
]);
console.log(markdownTable(["Messages; bytes", ...RANKS.map((ranks) => `${ranks} ranks`)], rows));
for (const [step, cost] of Object.entries(costs[2]!)) {
  // Twice the ranks would double a cost that is linear, and add a quarter to one that is not.
  ok(cost.every((figure, i) => figure <= 1.5 * costs[1]![step]![i]!), `${step} grows too fast`);
}
