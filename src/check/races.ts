// Finding two accesses, among those of all ranks, that overlap with nothing to order them.

import { type Access, clip, runsOf } from "../core/layout.ts";
import { entryOf, type Time } from "./clock.ts";
import { type Interval, Intervals } from "./intervals.ts";

export type Manner = "reads" | "writes" | "updates";

/** One call's access to a window or a file. It is plain data, so that it can travel. */
export interface Touch extends Interval {
  /** Touches of different places never meet. */
  readonly place: string;
  /** Its rank in the world, and its number there. */
  readonly rank: number;
  readonly serial: number;
  /** "updates" are atomic. */
  readonly manner: Manner;
  /** Set if it has gaps between `low` and `high`. */
  readonly runs: Access | undefined;
  /** Its rank's time when it began. */
  readonly begun: Time;
  /** The tick at which it was complete. */
  ended: number;
  /** An accumulate has no tick until it is flushed, but an atomic call may see it sooner. */
  issued?: number;
  /** What its rank had learned from atomic calls in the same place. */
  heard?: Time;
  /** For a write to a window, fingerprints of the elements that it found and that it left. */
  found?: number;
  left?: number;
}

export function precedes(one: Touch, other: Touch): boolean {
  const entry = entryOf(one.rank);
  return one.ended <= other.begun[entry]! ||
    (one.issued ?? Infinity) <= (other.heard?.[entry] ?? 0);
}

export interface Race {
  readonly touches: readonly [Touch, Touch];
  /** The first element or byte of both. */
  readonly at: number;
}

function* stretchesOf(touch: Touch, { low, high }: Interval): Generator<Interval> {
  if (!touch.runs) return yield { low: Math.max(low, touch.low), high: Math.min(high, touch.high) };
  for (const { offset, bytes, count, stride } of runsOf(clip(touch.runs, low, high))) {
    for (let i = 0; i < count; i++) {
      yield { low: offset + i * stride, high: offset + i * stride + bytes };
    }
  }
}

/** For two touches whose intervals meet. */
function firstInCommon(a: Touch, b: Touch): number | undefined {
  const [these, those] = [stretchesOf(a, b), stretchesOf(b, a)];
  for (let one = these.next(), other = those.next(); !one.done && !other.done;) {
    if (one.value.high <= other.value.low) one = these.next();
    else if (other.value.high <= one.value.low) other = those.next();
    else return Math.max(one.value.low, other.value.low);
  }
}

const MANNERS: readonly Manner[] = ["writes", "updates", "reads"];

function findInPlace(touches: Touch[]): Race | undefined {
  // In this order no touch comes before one that it follows.
  const ages = new Map(touches.map((touch) => [touch, touch.begun.reduce((a, b) => a + b, 0)]));
  touches.sort((a, b) => ages.get(a)! - ages.get(b)!);
  const earlier = MANNERS.map(() => new Intervals<Touch>()), latest = new Map<string, Touch>();
  for (const touch of touches) {
    const { rank, manner, low, high } = touch;
    const races = (other: Touch) =>
      other.rank !== rank && !precedes(other, touch) &&
      firstInCommon(other, touch) !== undefined;
    for (const [i, theirs] of MANNERS.entries()) {
      const other = (theirs !== manner || manner === "writes") && earlier[i]!.find(touch, races);
      if (other) return { touches: [other, touch], at: firstInCommon(other, touch)! };
    }
    // Whatever races with a rank's earlier touch of the same elements races with this one too.
    const alike = earlier[MANNERS.indexOf(manner)]!, key = `${rank} ${manner} ${low} ${high}`;
    const replaced = latest.get(key);
    if (replaced && !touch.runs && replaced.ended <= touch.ended) alike.delete(replaced);
    latest.set(key, touch);
    alike.add(touch);
  }
}

export function findRace(touches: readonly Touch[]): Race | undefined {
  for (const together of Map.groupBy(touches, ({ place }) => place).values()) {
    const race = findInPlace(together);
    if (race) return race;
  }
}
