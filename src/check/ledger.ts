// This rank's accesses to one window or file since its ranks last met on it. In an audit each goes
// to the rank that judges its part of the object.

import type { Context } from "../comm/context.ts";
import type { Access } from "../core/layout.ts";
import { onReset, rankState } from "../runtime/rank_state.ts";
import { clock } from "./clock.ts";
import { addUp, share, swap } from "./council.ts";
import { misuse } from "./findings.ts";
import type { Interval } from "./intervals.ts";
import { findRace, type Manner, type Touch } from "./races.ts";
import type { UserCall } from "./user_call.ts";
import type { WatchedChannel } from "./watched_channel.ts";

/** A rank holds no more than this many, and until the next audit checks no further ones. */
const MOST_ENTRIES = 100_000;
const NOT_ENDED = 2 ** 31;

/** How findings speak of an object. */
export interface Wording {
  /** As in "element 3 of rank 1's window". */
  name(part: number, at: number): string;
  readonly advice: string;
}

export interface Deed extends Interval {
  readonly call: UserCall;
  readonly manner: Manner;
  /** Which of the object's separate parts it is in. */
  readonly part: number;
  readonly runs?: Access;
  /** The ranks, among the object's, that are to judge it. */
  readonly judges: readonly number[];
}

export interface Entry {
  readonly ledger: Ledger;
  readonly deed: Deed;
  readonly touch: Touch;
}

/** Those with entries that no audit has seen. */
const unaudited = new Set<Ledger>();
let entryCount = 0, serial = 0;

onReset(() => {
  unaudited.clear();
  entryCount = 0;
});

export class Ledger {
  entries: Entry[] = [];
  readonly #id: number;

  /** `context` is the object's own communicator. */
  constructor(readonly context: Context, readonly wording: Wording) {
    this.#id = (context.channel as WatchedChannel).id;
  }

  /** Notes an access that began at `begun`. It is under way until it is given to `end`. */
  record(deed: Deed, begun = clock.now()): Touch | undefined {
    const { low, high, manner, part, runs } = deed, { rank } = rankState;
    if (low === high || entryCount === MOST_ENTRIES || this.context.size === 1) return undefined;
    const place = `${this.#id} ${part}`;
    const touch = {
      low,
      high,
      place,
      rank,
      serial: serial++,
      manner,
      runs,
      begun,
      ended: NOT_ENDED,
    };
    this.entries.push({ ledger: this, deed, touch });
    entryCount++;
    unaudited.add(this);
    return touch;
  }

  /** Collective, for just after a call that orders all accesses before it and all after it. */
  audit(): void {
    const { context } = this;
    if (context.size > 1) judge(context, this.take(), (_, rank) => rank);
  }

  take(): Entry[] {
    unaudited.delete(this);
    entryCount -= this.entries.length;
    return this.entries.splice(0);
  }
}

/** Marks accesses as complete, which other ranks learn with this one's next message. */
export function end(touches: readonly (Touch | undefined)[]): void {
  let tick: number | undefined;
  for (const touch of touches) if (touch?.ended === NOT_ENDED) touch.ended = tick ??= clock.tick();
}

export const countUnaudited = (): number => entryCount;

/** Collective. Audits the objects that were never closed together. */
export function auditRest(council: Context): void {
  const entries = [...unaudited].flatMap((ledger) => ledger.take());
  judge(council, entries, ({ context }, rank) => context.channel.worldRank(rank));
}

function judge(
  context: Context,
  entries: Entry[],
  seatOf: (ledger: Ledger, rank: number) => number,
): void {
  const cases = Array.from({ length: context.size }, () => new Array<Touch>());
  for (const { ledger, deed, touch } of entries) {
    for (const rank of deed.judges) cases[seatOf(ledger, rank)]!.push(touch);
  }
  const found = findRace(swap(context, cases).flat());
  if (addUp(context, found ? 1 : 0)[0] === 0) return;

  const { touches, at } = share(context, found).find((race) => race !== undefined)!;
  const own = touches.find(({ rank }) => rank === rankState.rank);
  const entry = entries.find(({ touch }) => touch.serial === own?.serial);
  const [first, second] = share(context, entry && testify(entry, at)).filter((told) =>
    told !== undefined
  );
  throw misuse(
    `Ranks race on ${first!.what}: ${first!.deed}, and ${
      second!.deed
    }, with nothing to order them; ${first!.advice}`,
    first!.rank,
  );
}

function testify({ ledger: { wording }, deed: { call, manner, part } }: Entry, at: number) {
  const { rank } = rankState, deed = `rank ${rank} ${manner} it in ${call}`;
  return { rank, deed, what: wording.name(part, at), advice: wording.advice };
}
