// PageRank on n pages with random links. Each rank scores some pages, and needs every page's score.
import type { Communicator } from "../../../../mod.ts";
import { finish, hash, launchFromCommandLine, shareOf, startClock } from "./harness.ts";

const LINKS_TO_A_PAGE = 16;
const DAMPING = 0.85;

/** Updates the scores and what each page gives along a link. Returns how far the scores moved. */
function score(
  given: Float64Array,
  sources: Int32Array,
  linksOut: Int32Array,
  scores: Float64Array,
  giving: Float64Array,
): number {
  let change = 0;
  for (let page = 0; page < scores.length; page++) {
    let sum = 0;
    for (let i = 0; i < LINKS_TO_A_PAGE; i++) sum += given[sources[page * LINKS_TO_A_PAGE + i]!]!;
    const value = 1 - DAMPING + DAMPING * sum;
    change += Math.abs(value - scores[page]!);
    scores[page] = value;
    giving[page] = value / linksOut[page]!;
  }
  return change;
}

export default function main(comm: Communicator, n: number, steps: number) {
  const [first, end] = shareOf(comm, n);
  const allSources = new Int32Array(n * LINKS_TO_A_PAGE).map((_, link) => hash(link) % n);
  // Each page also links to one outside, so that none divides by zero.
  const allLinksOut = new Int32Array(n).fill(1);
  for (const source of allSources) allLinksOut[source]!++;
  const sources = allSources.slice(first * LINKS_TO_A_PAGE, end * LINKS_TO_A_PAGE);
  const linksOut = allLinksOut.slice(first, end);
  const scores = new Float64Array(end - first), giving = new Float64Array(end - first);

  const start = startClock(comm);
  let totalChange = 0;
  for (let step = 0; step < steps; step++) {
    const { data: given } = comm.allgatherv(giving);
    totalChange += comm.allreduce(score(given, sources, linksOut, scores, giving), "sum");
  }
  let weighted = 0;
  for (let page = first; page < end; page++) weighted += scores[page - first]! * (page % 7);
  finish(comm, start, weighted + totalChange / comm.size);
}

if (import.meta.main) await launchFromCommandLine(import.meta.url);
