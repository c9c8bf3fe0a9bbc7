// The whole programs of programs/whole/, their sizes, and the answers that they must give.

/** "trial" lasts an instant and does not divide evenly. It is for tests, and is not timed. */
export type Scale = "trial" | "small" | "large";
export const TIMED_SCALES: readonly Scale[] = ["small", "large"];

type Problem = [size: number, steps: number, answer: number];

interface WholeProgram extends Record<Scale, Problem> {
  /** What the size counts. */
  unit: string;
}

export const WHOLE_PROGRAMS: Record<string, WholeProgram> = {
  stencil: {
    unit: "rows",
    trial: [15, 20, 16806.1216938269],
    small: [64, 20_000, 182807.476747316],
    large: [256, 2000, 981103.982641482],
  },
  pagerank: {
    unit: "pages",
    trial: [101, 20, 291.058676188076],
    small: [1000, 20_000, 2946.24031521875],
    large: [50_000, 400, 147568.095933338],
  },
  shuffle: {
    unit: "keys",
    trial: [101, 20, 6172],
    small: [4000, 10_000, 64859430],
    large: [400_000, 100, 64859430],
  },
  kmeans: {
    unit: "points",
    trial: [101, 20, 77146.9768939394],
    small: [1000, 20_000, 71791.279029583],
    large: [50_000, 200, 73401.5156696792],
  },
  particles: {
    unit: "particles",
    trial: [15, 20, 10.0380141027376],
    small: [100, 20_000, 153.534243935975],
    large: [1000, 200, 718.775433367864],
  },
};

/** The order of a sum depends on the number of ranks. */
const RELATIVE_TOLERANCE = 1e-10;

/** `PROGRAM:SCALE`. A cell adds `:RANKS`. */
export const PROBLEMS = Object.keys(WHOLE_PROGRAMS)
  .flatMap((program) => TIMED_SCALES.map((scale) => `${program}:${scale}`));

/** Takes a problem's name, or a cell's. */
export function problemOf(name: string) {
  const [program = "", scale, ranks] = name.split(":");
  const { unit, [scale as Scale]: [size, steps, answer] } = WHOLE_PROGRAMS[program]!;
  return { program, unit, size, steps, answer, ranks: Number(ranks) };
}

export function problemLabel(name: string): string {
  const { program, unit, size } = problemOf(name);
  return `${program}, ${size.toLocaleString("en")} ${unit}`;
}

export function checkAnswer(cell: string, found: number): void {
  const { answer } = problemOf(cell);
  if (Math.abs(found / answer - 1) <= RELATIVE_TOLERANCE) return;
  throw new Error(`Wrong result: ${cell} gave ${found}, and not ${answer}`);
}
