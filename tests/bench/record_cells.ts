// The cells of the "records" section, which programs/records.ts runs, and their targets.

const JOBS = {
  particles: "Migrating particles",
  sort: "Sort of 3 million rows",
  totals: "Totals by key",
  join: "Join",
};

const SKEWS = { equal: "all keys equal", lopsided: "all rows on one rank" };

type Target = [subject: string, top: string, bottom: string, "at least" | "at most", limit: number];

/** A cell with this prefix is mpi4py's. */
export const PYTHON = "python ";

export const TARGETS: Target[] = [
  ...Object.entries(JOBS).flatMap(([job, title]): Target[] => [
    [`${title}: one rank's time over two ranks'`, `${job}:1`, `${job}:2`, "at least", 1.5],
    [`${title}: one rank over the serial loop`, `${job}:1`, `${job}:serial`, "at most", 1.2],
  ]),
  ...(["sort", "join"] as const).map((
    job,
  ): Target => [
    `${JOBS[job]}, over mpi4py with NumPy`,
    `${job}:2`,
    `${PYTHON}${job}:2`,
    "at most",
    0.7,
  ]),
  ["A bundle of 100 tensors over one flat buffer", "bundle:list", "bundle:flat", "at most", 3],
  ["objects.alltoall of records over JSON", "alltoall:objects", "alltoall:json", "at most", 0.7],
  // The limits allow for the logarithm, and for one rank that does all the reading.
  ...["", ":MiB"].flatMap((unit): Target[] => {
    const what = `Sort's ${unit ? "memory" : "time"}`, usual = `sort:2${unit}`;
    return [
      [`${what}, ten times the rows`, `sort:tenfold${unit}`, usual, "at most", 12],
      ...Object.entries(SKEWS).map((
        [skew, title],
      ): Target => [`${what}, ${title}`, `sort:${skew}${unit}`, usual, "at most", 2]),
    ];
  }),
];

const cells = [...new Set(TARGETS.flatMap(([, top, bottom]) => [top, bottom]))];
export const RECORD_CELLS = cells.filter((cell) => !cell.startsWith(PYTHON));
export const PYTHON_RECORD_CELLS = cells.filter((cell) => cell.startsWith(PYTHON))
  .map((cell) => cell.slice(PYTHON.length));
