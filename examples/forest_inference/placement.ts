// Chooses where a block of the kernel keeps its rows.
import type { Kernel } from "../../mod.ts";
import { type Forest, lookupsPerRow } from "./forest.ts";

export const PLACEMENTS = ["shared", "opt-in", "global"] as const;
export type Placement = typeof PLACEMENTS[number];

/** The shape of a launch of score.cu. */
export interface Plan {
  placement: Placement;
  threads: number;
  rowsPerBlock: number;
  /** How much of each row is in shared memory. The rest is read from global memory. */
  stagedColumns: number;
  sharedBytes: number;
  description: string;
}

const PLACES = {
  "shared": "in shared memory within the default limit",
  "opt-in": "in shared memory with the opt-in",
  "global": "in global memory",
};

/** Many small blocks share a multiprocessor. One that opts in may have it alone, so it is large. */
const SMALL_BLOCK = { threads: 256, maxRows: 32 };
const LARGE_BLOCK = { threads: 1024, maxRows: 1024 };

/** The kernel pads a staged row to an odd length. */
const bytesOfRow = (columns: number) => 4 * (columns | 1);

/** The least that a device reads from global memory at a time. */
const SECTOR_BYTES = 32;

function choose(forest: Forest, limits: Kernel["sharedMemory"]): [Placement, reason: string] {
  const { defaultBytes, optInBytes } = limits, rowBytes = bytesOfRow(forest.columns);
  const need = `a row takes ${rowBytes} bytes`;
  if (rowBytes > optInBytes) return ["global", `${need}, past even the opt-in's ${optInBytes}`];
  // Staging reads all of a row, and the walks only a sector for each split that they meet.
  const walkedBytes = Math.round(SECTOR_BYTES * lookupsPerRow(forest));
  if (walkedBytes < rowBytes) {
    return [
      "global",
      `${need}, and its ${forest.roots.length} trees read only about ${walkedBytes}`,
    ];
  }
  if (rowBytes <= defaultBytes) return ["shared", `${need} of the default ${defaultBytes}`];
  return ["opt-in", `${need}, past the default ${defaultBytes} but within ${optInBytes}`];
}

/** Unless a placement is forced, rows are staged if they fit and the trees read enough of them. */
export function planLaunch(
  forest: Forest,
  limits: Kernel["sharedMemory"],
  forced?: Placement,
): Plan {
  const { columns } = forest;
  const [placement, reason] = forced
    ? [forced, `--placement ${forced} was given`]
    : choose(forest, limits);
  const { threads, maxRows } = placement === "opt-in" ? LARGE_BLOCK : SMALL_BLOCK;
  let description = `with rows ${PLACES[placement]}: ${reason}`;
  if (placement === "global") {
    return {
      placement,
      threads,
      rowsPerBlock: maxRows,
      stagedColumns: 0,
      sharedBytes: 0,
      description,
    };
  }

  const limit = placement === "shared" ? limits.defaultBytes : limits.optInBytes;
  const stagedColumns = bytesOfRow(columns) <= limit ? columns : Math.floor(limit / 4) - 1;
  if (stagedColumns < columns) {
    description +=
      `; ${stagedColumns} of ${columns} columns fit, and the rest stay in global memory`;
  }
  const rowsPerBlock = Math.min(maxRows, Math.floor(limit / bytesOfRow(stagedColumns)));
  // `launch` opts in only past the default, which the narrowest rows would never reach.
  const least = placement === "opt-in" ? Math.min(limit, limits.defaultBytes + 4) : 0;
  const sharedBytes = Math.max(least, rowsPerBlock * bytesOfRow(stagedColumns));
  return { placement, threads, rowsPerBlock, stagedColumns, sharedBytes, description };
}
