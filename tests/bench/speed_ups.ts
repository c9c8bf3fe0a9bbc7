// What the whole programs gain from a second rank, beside what their twins in C gain.
import { best, measured } from "./comparisons.ts";
import type { Figures } from "./sections.ts";
import { PROBLEMS } from "./whole_programs.ts";

/** The times are in microseconds. Whatever was not measured is NaN. */
export function speedUpOf(figures: Figures, problem: string) {
  const ours = (ranks: number) => best(figures, `${problem}:${ranks}`, "mpi4deno/programs");
  const c = (ranks: number) =>
    best(figures, `${problem}:${ranks}`, "openmpi/programs", "mpich/programs");
  const [ourGain, cGain] = [ours(1) / ours(2), c(1) / c(2)];
  return {
    ours: { oneRank: ours(1), twoRanks: ours(2), gain: ourGain },
    c: { oneRank: c(1), twoRanks: c(2), gain: cGain },
    cGainOverOurs: cGain / ourGain,
    oneRankOverRelease: ours(1) / best(figures, `${problem}:1`, "release/programs"),
    checkedOverPlain: best(figures, `${problem}:2`, "mpi4deno-checked/programs") / ours(2),
  };
}

export function programRatios(
  figures: Figures,
  ratio: "cGainOverOurs" | "oneRankOverRelease" | "checkedOverPlain",
): Map<string, number> {
  return measured(PROBLEMS.map((problem) => [problem, speedUpOf(figures, problem)[ratio]]));
}
