// This rank's accesses to one window or file since its ranks last met on it. In an audit each goes
// to the rank that judges its part of the object.

import type { Context } from "../comm/context.ts";
import type { Access } from "../core/layout.ts";
import { onReset, rankState } from "../runtime/rank_state.ts";
import { clock, type Time } from "./clock.ts";
import { addUp, borrow, share, swap } from "./council.ts";
import { misuse } from "./findings.ts";
import type { Interval } from "./intervals.ts";
import { findRace, type Manner, type Race, type Touch } from "./races.ts";
import type { UserCall } from "./user_call.ts";
import type { WatchedChannel } from "./watched_channel.ts";

/** A ledger holds no more than this many, and until its next audit takes no further ones. */
export const MOST_ENTRIES = 100_000;
const NOT_ENDED = 2 ** 31;

/** How findings speak of an object. */
export interface Wording {
  /** As in "element 3 of rank 1's window". */
  name(part: number, at: number): string;
  readonly advice: string;
}

export interface Deed extends Interval {
  /** Undefined for a store by indexing. */
  readonly call: UserCall | undefined;
  readonly manner: Manner;
  /** Which of the object's separate parts it is in. */
  readonly part: number;
  readonly runs?: Access;
  /** The ranks, among the object's, that are to judge it. */
  readonly judges: readonly number[];
}

export interface Entry {
  readonly ledger: Ledger;
  deed: Deed;
  readonly touch: Touch;
}

/** Given all the touches that this rank judges, it may find one that races with what no call did. */
export type Inquiry = (touches: readonly Touch[]) => { race: Race; entry: Entry } | undefined;

/** Those with entries that no audit has seen. */
const unaudited = new Set<Ledger>();
let serial = 0;
onReset(() => unaudited.clear());

export class Ledger {
  #entries: Entry[] = [];
  /** How much the clock had learned at the last entry. */
  #lessons = 0;
  /** Whether an access has gone unrecorded since the last audit. */
  hasGaps = false;
  readonly #id: number | string;

  /** `context` has the ranks that judge it. By default `id` is that of the object's communicator. */
  constructor(readonly context: Context, readonly wording: Wording, id?: string) {
    this.#id = id ?? (context.channel as WatchedChannel).id;
    clock.isInUse = true;
  }

  get isFull(): boolean {
    return this.#entries.length === MOST_ENTRIES;
  }

  entryFor(deed: Deed, begun: Time): Entry {
    const { low, high, manner, part, runs } = deed, { rank } = rankState;
    const place = `${this.#id} ${part}`, ended = NOT_ENDED;
    return {
      ledger: this,
      deed,
      touch: { low, high, place, rank, serial: serial++, manner, runs, begun, ended },
    };
  }

  /** Notes an access that began at `begun`. It is under way until it is given to `end`. */
  record(deed: Deed, begun = clock.now()): Touch | undefined {
    if (deed.low === deed.high || this.context.size === 1) return undefined;
    if (this.isFull) return void (this.hasGaps = true);
    const last = this.#entries.at(-1);
    // A loop that polls would fill the ledger. With nothing learned between them, its calls are one.
    if (last && this.#lessons === clock.lessons && isRepeat(last.deed, deed)) {
      last.deed = deed;
      return Object.assign(last.touch, { ended: NOT_ENDED });
    }
    const entry = this.entryFor(deed, begun);
    this.#entries.push(entry);
    this.#lessons = clock.lessons;
    unaudited.add(this);
    return entry.touch;
  }

  /** Collective, for just after a call that orders all accesses before it and all after it. */
  audit(inquiry?: Inquiry): void {
    const { context, hasGaps } = this;
    if (context.size === 1) return;
    const entries = this.take(), [count, gaps] = addUp(context, entries.length, Number(hasGaps));
    this.hasGaps = false;
    if (count === 0) return;
    const rule = () => judge(context, entries, (_, rank) => rank, gaps === 0 ? inquiry : undefined);
    borrow(context, "the checker's search for races", rule);
  }

  take(): Entry[] {
    unaudited.delete(this);
    return this.#entries.splice(0);
  }
}

function isRepeat(last: Deed, next: Deed): boolean {
  return last.call?.name === next.call?.name && next.manner !== "writes" &&
    !next.call?.givesRequest &&
    last.part === next.part && last.low === next.low && last.high === next.high;
}

/** Marks accesses as complete, which other ranks learn with this one's next message. */
export function end(touches: Iterable<Touch>): void {
  let tick: number | undefined;
  for (const touch of touches) if (touch.ended === NOT_ENDED) touch.ended = tick ??= clock.tick();
}

export const countUnaudited = (): number => unaudited.size;

/** Collective. Audits the objects that were never closed together. */
export function auditRest(council: Context): void {
  const entries = [...unaudited].flatMap((ledger) => {
    ledger.hasGaps = true;
    return ledger.take();
  });
  judge(council, entries, ({ context }, rank) => context.channel.worldRank(rank));
}

function judge(
  context: Context,
  entries: Entry[],
  seatOf: (ledger: Ledger, rank: number) => number,
  inquiry?: Inquiry,
): void {
  const cases = Array.from({ length: context.size }, () => new Array<Touch>());
  for (const { ledger, deed, touch } of entries) {
    for (const rank of deed.judges) cases[seatOf(ledger, rank)]!.push(touch);
  }
  const given = swap(context, cases).flat(), inferred = inquiry?.(given);
  const found = findRace(given) ?? inferred?.race;
  if (addUp(context, found ? 1 : 0)[0] === 0) return;

  const { touches, at } = share(context, found).find((race) => race !== undefined)!;
  const own = touches.find(({ rank }) => rank === rankState.rank);
  const entry = entries.concat(inferred?.entry ?? []).find(({ touch }) =>
    touch.serial === own?.serial
  );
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
  const { rank } = rankState,
    deed = `rank ${rank} ${manner} it ${call ? `in ${call}` : "by indexing"}`;
  return { rank, deed, what: wording.name(part, at), advice: wording.advice };
}
