// Telling of a deadlock among any number of ranks in a few lines, with its likeliest cause first.

import { listRanks } from "../core/counts.ts";
import { MpiError } from "../core/errors.ts";
import { callSite } from "./call_site.ts";
import { setup } from "./rank_state.ts";
import type { Waitable } from "./task.ts";

/** What a rank is doing once its function has returned. */
export const RETURNED_TEXT = "returned";

/** A stuck rank's call with its source line, and some of the ranks that it waits for. */
export type Wait = readonly [text: string, missing: readonly number[], mail?: Mail];

/** A rank's latest messages. A key stands for a communicator, two ranks and a tag. */
export interface Mail {
  /** How many it has sent, and the words for the last. */
  readonly sent: readonly (readonly [key: string, dest: number, count: number, text: string])[];
  readonly received: Readonly<Record<string, number>>;
  /** Whether it has received nothing under any other key. */
  readonly isComplete: boolean;
}

/** Only the checker counts messages. */
export const mail: { latest: (() => Mail) | undefined } = { latest: undefined };

const MISSING_RANKS = 8, NAMED_GROUPS = 16, NAMED_IN_CYCLE = 8, NAMED_MESSAGES = 4;

/** The calls that may end with no word from the other side, but under the checker never do. */
const WAITS_UNDER_CHECK =
  /\b(i?(send|sendrecv|bcast|reduce|gatherv?|scatterv?|scan|exscan)|graph\.\w+)\(/;

export function waitOf(subject: Waitable): Wait {
  const call = subject.describe().slice(0, 400);
  const latest = mail.latest ? [mail.latest()] as const : [] as const;
  if (call === RETURNED_TEXT) return [call, [], ...latest];
  const site = subject.site ?? callSite(),
    text = call + site + (subject.origin?.remark(site) ?? "");
  return [text, subject.missingRanks().slice(0, MISSING_RANKS), ...latest];
}

/** A message with the wrong peer, tag or communicator is often what a rank is waiting for. */
function describeUnreceived(waits: readonly Wait[]): string[] {
  const sent = waits.flatMap(([, , mail]) => mail?.sent ?? []);
  return sent.filter(([key, dest, count]) => {
    const theirs = waits[dest]![2];
    return count > (theirs?.received[key] ?? (theirs?.isComplete ? 0 : Infinity));
  }).slice(0, NAMED_MESSAGES).map(([, , , text]) => `not received: ${text}`);
}

function adviceFor(waits: readonly Wait[]): string[] {
  const mayBeBuffering = waits.some(([text]) => WAITS_UNDER_CHECK.test(text));
  const buffering =
    "Under check, sends over 4 KiB and all collectives wait for the other side, as they may in any run. Post receives first or use sendrecv, and make collectives in one order";
  const partners = "Give each call its partner: compare peers, tags, communicators and their order";
  if (!mayBeBuffering) return [partners];
  return waits.some(([text]) => text === RETURNED_TEXT) ? [partners, buffering] : [buffering];
}

/** Ranks of which each waits for the next, and the last for the first. */
function findCycle(waits: readonly Wait[]): number[] {
  const cleared = new Set<number>();
  for (const first of waits.keys()) {
    const path = [first], onPath = new Set(path);
    while (path.length > 0) {
      const rank = path.at(-1)!, next = waits[rank]![1].find((peer) => !cleared.has(peer));
      if (next === undefined) {
        cleared.add(rank);
        onPath.delete(path.pop()!);
      } else if (onPath.has(next)) return path.slice(path.indexOf(next));
      else {
        path.push(next);
        onPath.add(next);
      }
    }
  }
  return [];
}

function describeCycle(cycle: readonly number[]): string {
  if (cycle.length === 0) return "";
  if (cycle.length === 1) return `, and rank ${cycle[0]} waits for itself`;
  const named = cycle.length > NAMED_IN_CYCLE
    ? [...cycle.slice(0, NAMED_IN_CYCLE - 1), "...", cycle.at(-1)]
    : cycle;
  return `, and ${cycle.length} wait in a cycle: ${[...named, cycle[0]].join(" -> ")}`;
}

/** The text with its peers counted from the rank itself, so that a ring's ranks read alike. */
function relativeText([text, missing]: Wait, rank: number, size: number): string {
  return text.replaceAll(/(?<=(?:source|dest) )\d+(?=,)/g, (peer) => {
    if (!missing.includes(Number(peer))) return peer;
    const ahead = (Number(peer) - rank + size) % size;
    return ahead <= size / 2 ? `rank + ${ahead}` : `rank - ${size - ahead}`;
  });
}

/** Each text with the ranks that it stands for. */
function groupAlike(waits: readonly Wait[]): [text: string, ranks: number[]][] {
  const ranks = [...waits.keys()], exact = Map.groupBy(ranks, (rank) => waits[rank]![0]);
  const texts = waits.map((wait, rank) => relativeText(wait, rank, waits.length));
  const relative = Map.groupBy(ranks, (rank) => texts[rank]!);
  return [...Map.groupBy(ranks, (rank) => {
    const [text] = waits[rank]!, alike = relative.get(texts[rank]!)!.length;
    return alike > Math.max(4, exact.get(text)!.length) ? texts[rank]! : text;
  })];
}

function describeGroup([text, ranks]: [string, number[]]): string {
  const one = ranks.length === 1, all = listRanks(ranks);
  const who = all.length > 80
    ? `${all.slice(0, 60).replace(/[^,]*$/, "")} ... (${ranks.length} in all)`
    : all;
  return text === RETURNED_TEXT
    ? `${who} ${one ? "has" : "have"} returned`
    : `${who} ${one ? "waits" : "wait"} in ${text}`;
}

/** `waits` has an entry for each rank of the world. */
export function deadlockError(waits: readonly Wait[]): MpiError {
  const cycle = findCycle(waits), inCycle = new Set(cycle);
  const weight = (ranks: number[]) =>
    ranks.length - (ranks.some((rank) => inCycle.has(rank)) ? waits.length : 0);
  const groups = groupAlike(waits).sort(([, a], [, b]) => weight(a) - weight(b));
  const lines = groups.slice(0, NAMED_GROUPS).map(describeGroup);
  const unnamed = groups.slice(NAMED_GROUPS).flatMap(([, ranks]) => ranks).length;
  if (unnamed > 0) lines.push(`${unnamed} more ranks wait elsewhere`);
  if (setup.check) lines.push(...describeUnreceived(waits), ...adviceFor(waits));
  const rank = waits.findIndex(([text]) => text !== RETURNED_TEXT);
  const heading = `Deadlock: no rank can go on${waits.length > 2 ? describeCycle(cycle) : ""}`;
  return new MpiError("DEADLOCK", [heading, ...lines].join("\n  "), { rank });
}
