// What this rank knows to have happened: a vector clock that ticks only when an access to a window
// or a file ends. Ranks beyond its length share entries, which can hide a race but never invent one.

import { rankState } from "../runtime/rank_state.ts";

const MOST_ENTRIES = 128;

/** Never changed once made, so equal times are mostly one object. */
export type Time = Int32Array;

export const entryOf = (rank: number): number => rank % MOST_ENTRIES;

let time: Time = new Int32Array(0);

export const clock = {
  /** The time at which nothing has happened. */
  zero: time,
  /** Whether this rank has opened a window or a file, and so may have a use for the time. */
  isInUse: false,
  /** Grows whenever this rank learns anything of another. */
  lessons: 0,
  /** Takes in what the messages that have been received say. */
  catchUp(): void {},

  reset(worldSize: number): void {
    time = clock.zero = new Int32Array(Math.min(worldSize, MOST_ENTRIES));
  },

  now(): Time {
    clock.catchUp();
    return time;
  },

  /** Returns the count that a rank's clock shows for this one once it has heard of this moment. */
  tick(): number {
    time = clock.now().slice();
    return ++time[entryOf(rankState.rank)]!;
  },

  learn(other: Int32Array): void {
    for (let entry = 0, before = time; entry < time.length; entry++) {
      if (other[entry]! <= time[entry]!) continue;
      if (time === before) time = time.slice();
      time[entry] = other[entry]!;
      clock.lessons++;
    }
  },
};
