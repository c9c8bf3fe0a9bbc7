import { align, source, step, target } from "../core/cursor.ts";
import type { Layout } from "../core/layout.ts";
import { runAt, type Side } from "../core/strided_copy.ts";
import type { Stream } from "./stream.ts";

/** The largest pitch that devices take. */
const MAX_PITCH = 2 ** 31 - 1;

/** A position in a layout, whose offsets count from `address`. */
export interface Spot {
  readonly address: number;
  readonly layout: Layout;
  readonly position: number;
}

const isPitched = ({ stride, places }: Side) =>
  !places && stride >= step.bytes && stride <= MAX_PITCH;

/** Queues a copy between two layouts: one call for each plane of rising runs, or else for each run. */
export function queueLaidOut(stream: Stream, to: Spot, from: Spot, bytes: number): void {
  for (let done = 0; done < bytes; done += step.bytes * step.count) {
    align(to.layout, to.position + done, from.layout, from.position + done, bytes - done);
    if (step.count > 1 && isPitched(target) && isPitched(source)) {
      const [t, s] = [to.address + target.at, from.address + source.at];
      stream.copyRows(t, target.stride, s, source.stride, step.bytes, step.count);
      continue;
    }
    for (let i = 0; i < step.count; i++) {
      stream.copy(to.address + runAt(target, i), from.address + runAt(source, i), step.bytes);
    }
  }
}
