// A rank that has slept for long writes down what it waits for and marks itself STUCK. Whoever
// gives it work clears the mark. The last rank to get stuck finds every mark set, and reports.

import { listRanks } from "../core/counts.ts";
import { MpiError } from "../core/errors.ts";
import { callSite } from "./call_site.ts";
import { control, heap } from "./heap.ts";
import { failTogether } from "./job.ts";
import { BELL, EPOCH, STUCK, threadRecord, WAIT_TEXT, WAIT_TEXT_BYTES } from "./layout.ts";
import { transport } from "./progress.ts";
import { rankState, setup } from "./rank_state.ts";
import type { Waitable } from "./task.ts";

/** Capturing a stack costs 23 µs, so a rank says where it waits only after this many ms. */
export const STUCK_AFTER = 400;

/** What a rank is doing once its function has returned. */
export const RETURNED_TEXT = "returned";

/** Marks this rank stuck, unless it has been woken. Returns the bell's new value, or 0. */
export function declareStuck(armed: number, subject: Waitable): number {
  if ((armed & STUCK) !== 0) return armed;
  transport.audit();
  const record = threadRecord(setup.thread);
  if (heap.load(record + BELL) !== armed) return 0;
  const call = subject.describe().slice(0, 400);
  const text = call === RETURNED_TEXT ? call : call + (subject.site ?? callSite());
  control.writeJson(record + WAIT_TEXT, WAIT_TEXT_BYTES, text);
  heap.add(record + EPOCH, 1);
  if (heap.compareExchange(record + BELL, armed, armed | STUCK) !== armed) return 0;
  // Two equal looks prove that there was an instant when all were stuck at once.
  const first = stuckEpochs();
  if (first !== undefined && first === stuckEpochs()) throw failTogether(diagnose());
  return armed | STUCK;
}

/** The sum of all epochs, which only grows, if every rank is stuck. */
function stuckEpochs(): number | undefined {
  let sum = 0;
  for (let thread = 0; thread < setup.threads; thread++) {
    if ((heap.load(threadRecord(thread) + BELL) & STUCK) === 0) return undefined;
    sum += heap.load(threadRecord(thread) + EPOCH);
  }
  return sum;
}

function diagnose(): MpiError {
  const records = Array.from(
    { length: setup.threads },
    (_, thread) => control.readJson<string>(threadRecord(thread) + WAIT_TEXT),
  );
  const lines = [...Map.groupBy(records.keys(), (rank) => records[rank]!)].map(
    ([text, ranks]) => {
      const one = ranks.length === 1;
      return text === RETURNED_TEXT
        ? `  ${listRanks(ranks)} ${one ? "has" : "have"} returned`
        : `  ${listRanks(ranks)} ${one ? "waits" : "wait"} in ${text}`;
    },
  );
  const waiting = records.findIndex((text) => text !== RETURNED_TEXT);
  return new MpiError("DEADLOCK", `Deadlock: no rank can go on\n${lines.join("\n")}`, {
    rank: setup.threads > 1 ? waiting : rankState.rank,
  });
}
