import { describe } from "../core/errors.ts";
import type { Info } from "../core/info.ts";

/** The hints that steer collective calls. Every rank of a file has the same. */
export interface Hints {
  /** The most that an aggregator holds of the file at a time. */
  readonly cb_buffer_size: number;
  /** How many ranks are aggregators. */
  readonly cb_nodes: number;
}

const KEYS = ["cb_buffer_size", "cb_nodes"] as const;
const DEFAULT_BUFFER_BYTES = 4 * 2 ** 20;
/** Places in a window are 32-bit integers. */
const MAX_BUFFER_BYTES = 2 ** 30;

export function defaultHints(ranks: number): Hints {
  return { cb_buffer_size: DEFAULT_BUFFER_BYTES, cb_nodes: ranks };
}

/** The hints that one rank gives. */
export function checkHints(action: string, info: Info): Partial<Hints> {
  const given = KEYS.filter((key) => info.has(key)).map((key) => {
    const text = info.get(key)!;
    if (/^\s*0*[1-9]\d*\s*$/.test(text)) return [key, Number(text)];
    throw new RangeError(`Cannot ${action}: ${key} is ${describe(text)}; pass a positive integer`);
  });
  return Object.fromEntries(given);
}

/** Takes each hint from the lowest rank that gave it, and brings it within what is possible. */
export function mergeHints(old: Hints, byRank: readonly Partial<Hints>[]): Hints {
  const merged: Hints = Object.assign({ ...old }, ...byRank.toReversed());
  return {
    cb_buffer_size: Math.min(merged.cb_buffer_size, MAX_BUFFER_BYTES),
    cb_nodes: Math.min(merged.cb_nodes, byRank.length),
  };
}
