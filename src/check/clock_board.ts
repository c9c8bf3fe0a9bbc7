// Locks and atomic calls order accesses with no message. So beside each window is a second, where a
// rank leaves its clock before it lets go of a part, and finds the others' once it has the part.

import type { Channel } from "../calls/channel.ts";
import type { WindowMemory, WindowShape } from "../calls/window_memory.ts";
import { INT32 } from "../core/element_types.ts";
import { MpiError } from "../core/errors.ts";
import { builtinReduction } from "../core/reductions.ts";
import { failJob } from "../runtime/job.ts";
import { clock, type Time } from "./clock.ts";

const MAX = builtinReduction("max")!;

/** Each part has a clock for each of these. */
export const enum Shelf {
  Lock,
  SharedLock,
  Atomic,
  Count,
}

export class ClockBoard {
  readonly memory: WindowMemory;
  readonly #length = clock.zero.length;

  /** Collective. */
  constructor(channel: Channel, shape: WindowShape) {
    const lengths = shape.lengths.map(() => Shelf.Count * this.#length);
    const memory = channel.openWindow({ ...shape, type: INT32, lengths, isShared: false });
    if (!memory) {
      throw failJob(
        new MpiError("OUT_OF_MEMORY", "Cannot check a window: a host has no room left"),
      );
    }
    this.memory = memory;
  }

  leave(part: number, shelf: Shelf): void {
    this.memory.accumulate(clock.now(), this.#length, MAX, part, shelf * this.#length);
    this.memory.flush(part);
  }

  /** Returns what it has found. */
  learn(part: number, shelf: Shelf): Time {
    const found = new Int32Array(this.#length);
    this.memory.get(found, this.#length, part, shelf * this.#length);
    clock.learn(found);
    return found;
  }
}
