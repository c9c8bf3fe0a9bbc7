// A rank that has slept for long writes down what it waits for and marks itself STUCK. Whoever
// gives it work clears the mark. The last rank to get stuck finds every mark set, and reports.

import { listRanks } from "../core/counts.ts";
import { MpiError } from "../core/errors.ts";
import { mismatchError, sameCall, type Signature } from "../core/signature.ts";
import { control, heap } from "./heap.ts";
import { failTogether } from "./job.ts";
import { BELL, EPOCH, STUCK, threadRecord, WAIT_TEXT, WAIT_TEXT_BYTES } from "./layout.ts";
import { rankState, setup } from "./rank_state.ts";
import type { Waitable } from "./task.ts";

/** What a rank is doing once its function has returned. */
export const RETURNED_TEXT = "returned";

interface WaitRecord {
  text: string;
  collective?: { context: number; signature: Signature };
}

let findMismatch: () => void = () => {};

/** Registers a check for disagreements that would explain a wait better than "deadlock" does. */
export function checkBeforeStuck(check: () => void): void {
  findMismatch = check;
}

/** Where the user's code called the library, as in " at app.ts:12", or else "". */
export function callSite(): string {
  const holder = Error as { stackTraceLimit?: number }, limit = holder.stackTraceLimit;
  holder.stackTraceLimit = 40;
  const { stack = "" } = new Error();
  holder.stackTraceLimit = limit;
  const frames = [...stack.matchAll(/^\s+at (?:.* \(|async )?(.+):(\d+):\d+\)?$/gm)];
  // The first frame is this function, which shows how this copy's path is spelled in a stack.
  const library = frames[0]?.[1]?.replace(/runtime\/deadlock\.\w+$/, "") ?? "";
  const frame = frames.find(([, file]) =>
    !file!.startsWith(library) && !/^(ext|node):/.test(file!)
  );
  return frame ? ` at ${frame[1]!.split("/").at(-1)!.slice(-80)}:${frame[2]}` : "";
}

/** Marks this rank stuck, unless it has been woken. Returns the bell's new value, or 0. */
export function declareStuck(armed: number, subject: Waitable): number {
  findMismatch();
  const record = threadRecord(setup.thread);
  const collective = subject.collective?.();
  if (collective) {
    const { word, length, detail, index } = collective.signature;
    collective.signature = { word, length, detail, index };
  }
  const call = subject.describe().slice(0, 300);
  const text = call === RETURNED_TEXT ? call : call + callSite();
  control.writeJson(record + WAIT_TEXT, WAIT_TEXT_BYTES, { text, collective });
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
    (_, thread) => control.readJson<WaitRecord>(threadRecord(thread) + WAIT_TEXT),
  );
  const firstIn = new Map<string, [number, Signature]>();
  for (const [rank, { collective }] of records.entries()) {
    if (!collective) continue;
    const { context, signature } = collective, key = `${context} ${signature.index}`;
    const first = firstIn.get(key);
    if (!first) firstIn.set(key, [rank, signature]);
    else if (!sameCall(first[1], signature)) return mismatchError(first, [rank, signature]);
  }
  const lines = [...Map.groupBy(records.keys(), (rank) => records[rank]!.text)].map(
    ([text, ranks]) => {
      const one = ranks.length === 1;
      return text === RETURNED_TEXT
        ? `  ${listRanks(ranks)} ${one ? "has" : "have"} returned`
        : `  ${listRanks(ranks)} ${one ? "waits" : "wait"} in ${text}`;
    },
  );
  const waiting = records.findIndex(({ text }) => text !== RETURNED_TEXT);
  return new MpiError("DEADLOCK", `Deadlock: no rank can go on\n${lines.join("\n")}`, {
    rank: setup.threads > 1 ? waiting : rankState.rank,
  });
}
