import { formatTime } from "./comparisons.ts";
import { PYTHON, TARGETS } from "./record_cells.ts";
import type { Figures } from "./sections.ts";
import type { Verdict } from "./verdicts.ts";

export function recordVerdicts(figures: Figures): Verdict[] {
  const of = (cell: string) =>
    (cell.startsWith(PYTHON)
      ? figures["mpi4py-openmpi/records"]?.[cell.slice(PYTHON.length)]
      : figures["mpi4deno/records"]?.[cell]) ?? NaN;
  const show = (cell: string) =>
    cell.endsWith(":MiB") ? `${of(cell).toFixed(0)} MiB` : formatTime(of(cell));
  return TARGETS.filter(([, top, bottom]) => !Number.isNaN(of(top) + of(bottom)))
    .map(([subject, top, bottom, bound, limit]) => (
      {
        subject,
        value: of(top) / of(bottom),
        detail: `${show(top)} against ${show(bottom)}`,
        bound,
        limit,
      }
    ));
}
