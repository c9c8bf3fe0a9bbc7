// The ratios that the targets are about.
import { CALLS, COLD_CALLS, type Figures, GRID, MANY_RANK_CALLS } from "./sections.ts";
import {
  FENCED_CALLS,
  PASSIVE_CALLS,
  REGION_CALLS,
  REGION_STEPS,
  type Series,
  typeCell,
} from "./sections.ts";

/** One of our series against the faster of its rivals, cell by cell. */
export interface Comparison {
  title: string;
  cells: readonly string[];
  ours: Series;
  rivals: Series[];
  /** Shown in the table, and not compared with. */
  others?: Series[];
  meanLimit?: number;
  cellLimit?: number;
}

export const REWRITTEN: Comparison = {
  title: "2 ranks, buffers rewritten",
  cells: GRID,
  ours: "mpi4deno/rewritten",
  rivals: ["openmpi/rewritten", "mpich/rewritten"],
  meanLimit: 0.85,
};

export const COMPARISONS: Comparison[] = [
  REWRITTEN,
  {
    title: "Every call",
    cells: CALLS,
    ours: "mpi4deno/calls",
    rivals: ["openmpi/calls", "mpich/calls"],
    meanLimit: 0.75,
    cellLimit: 1.5,
  },
  {
    title: "The first 10,000 calls",
    cells: COLD_CALLS,
    ours: "mpi4deno/cold",
    rivals: ["openmpi/cold"],
    meanLimit: 6,
    cellLimit: 10,
  },
  {
    title: "2 ranks",
    cells: GRID,
    ours: "mpi4deno/warm",
    rivals: ["openmpi/warm", "mpich/warm"],
    others: ["mpi4py-openmpi/warm", "postMessage/warm"],
    meanLimit: 0.6,
    cellLimit: 1.5,
  },
  {
    title: "Columns and neighbours",
    cells: REGION_CALLS,
    ours: "mpi4deno/regions",
    rivals: ["openmpi/regions", "mpich/regions"],
    meanLimit: 0.75,
    cellLimit: 1.5,
  },
  {
    title: "Halos and transposes",
    cells: REGION_STEPS,
    ours: "mpi4deno/regions",
    rivals: ["openmpi/regions", "mpich/regions"],
    others: ["by-hand/regions"],
    cellLimit: 1,
  },
  {
    title: "Put and get with a fence",
    cells: FENCED_CALLS,
    ours: "mpi4deno/windows",
    rivals: ["openmpi/windows", "mpich/windows"],
    meanLimit: 0.9,
    cellLimit: 1.25,
  },
  {
    title: "Atomics and locks",
    cells: PASSIVE_CALLS,
    ours: "mpi4deno/windows",
    rivals: ["openmpi/windows", "mpich/windows"],
    cellLimit: 1,
  },
  {
    title: "2 ranks without FFI",
    cells: GRID,
    ours: "mpi4deno-no-ffi/warm",
    rivals: ["openmpi/warm", "mpich/warm"],
    meanLimit: 1.25,
  },
  {
    title: "8 ranks on 2 cores",
    cells: GRID,
    ours: "mpi4deno/crowded",
    rivals: ["openmpi/crowded"],
    meanLimit: 0.8,
    cellLimit: 1.25,
  },
  {
    title: "32 ranks on 2 cores",
    cells: MANY_RANK_CALLS,
    ours: "mpi4deno/many-ranks",
    rivals: ["openmpi/many-ranks"],
    cellLimit: 1.5,
  },
];

/** Three significant digits, or more for a whole number. */
export function formatFigure(value: number): string {
  return value >= 100 ? value.toFixed(0) : value.toPrecision(3);
}

export function formatTime(microseconds: number): string {
  if (microseconds < 1000) return `${formatFigure(microseconds)} µs`;
  return `${formatFigure(microseconds / 1000)} ms`;
}

export function formatBytes(bytes: number): string {
  if (bytes >= 2 ** 20) return `${bytes / 2 ** 20} MiB`;
  return bytes >= 1024 ? `${bytes / 1024} KiB` : `${bytes} B`;
}

export function cellLabel(cell: string): string {
  const [operation = "", bytes] = cell.replace("pingpong", "ping-pong").split(":");
  return bytes ? `${operation} ${formatBytes(Number(bytes))}` : operation;
}

/** The least of the series' figures for a cell, or NaN if none has it. */
export function best(figures: Figures, cell: string, ...series: Series[]): number {
  const found = series.flatMap((name) => figures[name]?.[cell] ?? []);
  return found.length > 0 ? Math.min(...found) : NaN;
}

export function measured<K>(ratios: [K, number][]): Map<K, number> {
  return new Map(ratios.filter(([, ratio]) => !Number.isNaN(ratio)));
}

/** Our time over the faster rival's, for each cell that both sides have. */
export function gridRatios(figures: Figures, comparison: Comparison): Map<string, number> {
  const { cells, ours, rivals } = comparison;
  return measured(
    cells.map((cell) => [cell, best(figures, cell, ours) / best(figures, cell, ...rivals)]),
  );
}

/** WebAssembly has no SIMD for 16-bit floats, and no minimum or maximum of 64-bit integers. */
export function hasInstruction(type: string, op: string): boolean {
  return type !== "Float16Array" && (op === "sum" || !type.startsWith("Big"));
}

/** A reduction's time over that of a Float32 sum of as many bytes. */
export function typeRatio(figures: Figures, type: string, op: string): number {
  return best(figures, typeCell(type, op), "mpi4deno/types") /
    best(figures, typeCell("Float32Array", "sum"), "mpi4deno/types");
}
