// Takes the series through interleaved rounds, and makes one figure of each cell's samples.
import { runSeries } from "./contestants.ts";
import { type Figures, partsOf, PROCESS_PER_CELL, type Series, SINGLE_ROUND } from "./sections.ts";
import { median } from "./statistics.ts";

type Turn = [Series, cells: string[]];

/** The processes of a round. Those that time the same cell, and nothing else, are neighbours. */
export function turnsOf(work: Map<Series, string[]>): Turn[] {
  const turns = [...work].flatMap(([series, cells]): Turn[] =>
    PROCESS_PER_CELL.includes(partsOf(series)[1])
      ? cells.map((cell) => [series, [cell]])
      : [[series, cells]]
  );
  const subjectOf = ([series, cells]: Turn) => {
    const [, workload] = partsOf(series);
    return PROCESS_PER_CELL.includes(workload) ? `${workload} ${cells}` : series;
  };
  return [...Map.groupBy(turns, subjectOf).values()].flat();
}

/** A whole program is timed once in a round, so that a pause can only add to its time. */
export function figureOf(series: Series, samples: readonly number[]): number {
  const figure = ["programs", "records"].includes(partsOf(series)[1])
    ? Math.min(...samples)
    : median(samples);
  return Number(figure.toPrecision(4));
}

export async function measure(work: Map<Series, string[]>, rounds: number): Promise<Figures> {
  const samples = new Map([...work.keys()].map((name) => [name, [] as Record<string, number>[]]));
  for (let round = 1; round <= rounds; round++) {
    const turns = turnsOf(work)
      .filter(([series]) => round === 1 || !SINGLE_ROUND.includes(partsOf(series)[1]));
    // In turn forwards and backwards, so that no series always follows the same other.
    if (round % 2 === 0) turns.reverse();
    const seconds = new Map<Series, number>();
    for (const [index, [series, cells]] of turns.entries()) {
      const start = performance.now();
      samples.get(series)!.push(await runSeries(series, cells));
      const took = (seconds.get(series) ?? 0) + (performance.now() - start) / 1000;
      seconds.set(series, took);
      if (index < turns.findLastIndex(([other]) => other === series)) continue;
      console.error(`Round ${round} of ${rounds}: ${series} took ${took.toFixed(1)} s`);
    }
  }
  const samplesOf = (series: Series, cell: string) =>
    samples.get(series)!.flatMap((sample) => sample[cell] ?? []);
  return Object.fromEntries([...work].map(([series, cells]) => [
    series,
    Object.fromEntries(cells.map((cell) => [cell, figureOf(series, samplesOf(series, cell))])),
  ]));
}
