// `groupBy`, `reduceBy` and `sort` for objects.

import { GROUP_BY, type Operation, REDUCE_BY, SORT } from "../../calls/operations.ts";
import { fingerprintOfText, totalOf } from "../../core/counts.ts";
import { deserialize } from "../../core/deserialize.ts";
import { OBJECT } from "../../core/element_types.ts";
import { describe } from "../../core/errors.ts";
import { serialize } from "../../core/serialize.ts";
import type { Context } from "../context.ts";
import type { Key } from "./types.ts";
import { HEAD_BYTES, orFailJob, pairBytes, swapPieces } from "./rounds.ts";

/** A longer batch gains nothing, and its bytes no longer stay in the cache. */
const BATCH_BYTES = 1 << 18;
const FIRST_BATCH = 64;
const NOTHING = new Uint8Array(0);

/**
 * Collective. Gives each rank its list from every rank, in batches whose length adapts to the size
 * of the values. This rank's own list is not copied.
 */
export function dealLists<T>(context: Context, name: Operation, lists: T[][]): T[][] {
  const { rank, size } = context, most = Math.min(BATCH_BYTES, pairBytes(size) / 2);
  const dealt = lists.map((list, source) => source === rank ? list : []);
  const sent = dealt.map((list) => list.length), steps = lists.map(() => FIRST_BATCH);
  const nextBatch = (list: T[], dest: number) => {
    while (sent[dest]! < list.length) {
      const batch = list.slice(sent[dest], sent[dest]! + steps[dest]!), bytes = serialize(batch);
      steps[dest] = Math.ceil(batch.length * Math.min(8, most / bytes.length));
      if (bytes.length > 2 * most && batch.length > 1) continue;
      sent[dest]! += batch.length;
      return bytes.slice();
    }
    return NOTHING;
  };
  swapPieces(context, name, OBJECT, (scratch) => {
    const batches = lists.map(nextBatch), counts = batches.map(({ length }) => HEAD_BYTES + length);
    const bytes = scratch.array(OBJECT, totalOf(counts)) as Uint8Array;
    for (let dest = 0, at = HEAD_BYTES; dest < size; at += counts[dest++]!) {
      bytes.set(batches[dest]!, at);
    }
    return { bytes, counts, isLast: lists.every(({ length }, dest) => sent[dest] === length) };
  }, (source, block) => append(dealt[source]!, deserialize(block) as T[]));
  return dealt;
}

function append<T>(list: T[], more: T[]): void {
  for (let i = 0; i < more.length; i++) list.push(more[i]!);
}

const aFloat = new Float64Array(1), itsWords = new Int32Array(aFloat.buffer);

/** Programs may keep data by owner, so the result must never depend on the run or the version. */
export function ownerOf(key: Key, size: number): number {
  let hash: number;
  if (typeof key !== "number") hash = fingerprintOfText(`${key}`);
  else if ((key | 0) === key || key !== key) hash = key | 0;
  else {
    aFloat[0] = key;
    hash = Math.imul(itsWords[0]!, 0x9e3779b1) ^ itsWords[1]!;
  }
  hash = Math.imul(hash ^ hash >>> 16, 0x85ebca6b);
  hash = Math.imul(hash ^ hash >>> 13, 0xc2b2ae35);
  return ((hash ^ hash >>> 16) >>> 2) % size;
}

const isKey = (key: unknown) =>
  typeof key === "string" || typeof key === "number" || typeof key === "bigint";

function refuseKey(action: string, key: unknown, index: number): never {
  throw new TypeError(
    `Cannot ${action}: the key of item ${index} is ${
      describe(key)
    }; use a string, a number or a bigint`,
  );
}

function begin(context: Context, action: string, items: unknown, name: string, callback: unknown) {
  context.enter(action);
  context.channel.refuseStrangers?.(action);
  if (typeof Object(items)[Symbol.iterator] !== "function") {
    throw new TypeError(
      `Cannot ${action}: the items are ${describe(items)}; pass an array or another iterable`,
    );
  }
  if (typeof callback !== "function") {
    throw new TypeError(`Cannot ${action}: ${name} is ${describe(callback)}; pass a function`);
  }
}

/** One list for each rank, in which keys and values alternate. */
const noPairs = (size: number) => Array.from({ length: size }, (): unknown[] => []);

function addToGroup<K, T>(groups: Map<K, T[]>, key: K, item: T): void {
  const group = groups.get(key);
  if (group === undefined) groups.set(key, [item]);
  else group.push(item);
}

export function groupBy<T, K extends Key>(
  context: Context,
  items: Iterable<T>,
  keyOf: (item: T) => K,
): Map<K, T[]> {
  begin(context, "objects.groupBy", items, "keyOf", keyOf);
  const { size } = context, groups = new Map<K, T[]>(), lists = noPairs(size);
  let index = 0;
  for (const item of items) {
    const key = keyOf(item);
    if (!isKey(key)) refuseKey("objects.groupBy", key, index);
    if (size === 1) addToGroup(groups, key, item);
    else lists[ownerOf(key, size)]!.push(key, item);
    index++;
  }
  for (const pairs of dealLists(context, GROUP_BY, lists)) {
    for (let i = 0; i < pairs.length; i += 2) addToGroup(groups, pairs[i] as K, pairs[i + 1] as T);
  }
  return groups;
}

/** A value for each key. The Map holds only its index, so that an update takes one look-up, not two. */
class Totals<K, V> {
  readonly indices = new Map<K, number>();
  readonly values: V[] = [];

  constructor(readonly combine: (left: V, right: V) => V) {}

  add(key: K, value: V): void {
    const { indices, values, combine } = this, index = indices.get(key);
    if (index === undefined) indices.set(key, values.push(value) - 1);
    else values[index] = combine(values[index]!, value);
  }

  /** Turns the Map of indices into the result. */
  finish(): Map<K, V> {
    const { values } = this, result = this.indices as Map<K, unknown>;
    result.forEach((index, key) => result.set(key, values[index as number]));
    return result as Map<K, V>;
  }
}

export function reduceBy<K extends Key, V>(
  context: Context,
  entries: Iterable<readonly [K, V]>,
  combine: (left: V, right: V) => V,
): Map<K, V> {
  begin(context, "objects.reduceBy", entries, "combine", combine);
  const { size } = context, own = new Totals<K, V>(combine);
  let index = 0;
  for (const entry of entries) {
    if (!Array.isArray(entry)) {
      throw new TypeError(
        `Cannot objects.reduceBy: item ${index} is ${describe(entry)}; pass [key, value] pairs`,
      );
    }
    if (!isKey(entry[0])) refuseKey("objects.reduceBy", entry[0], index);
    own.add(entry[0], entry[1]);
    index++;
  }
  if (size === 1) return own.finish();
  const lists = noPairs(size), all = new Totals<K, V>(combine);
  own.indices.forEach((index, key) => lists[ownerOf(key, size)]!.push(key, own.values[index]));
  for (const pairs of dealLists(context, REDUCE_BY, lists)) {
    for (let i = 0; i < pairs.length; i += 2) all.add(pairs[i] as K, pairs[i + 1] as V);
  }
  return all.finish();
}

/** An item with its rank and its index there, which tell equal items apart. */
type Sample<T> = [item: T, rank: number, index: number];

/**
 * A sort by regular sampling. With 2p² samples or more, no rank gets twice its share: its part
 * exceeds that share by at most one stride from each rank, and one more.
 */
export function sortItems<T>(
  context: Context,
  items: Iterable<T>,
  compare: (a: T, b: T) => number,
): T[] {
  begin(context, "objects.sort", items, "compare", compare);
  const { rank, size } = context, sorted = Array.from(items).sort(compare);
  if (size === 1) return sorted;
  const toEach = <V>(listFor: (dest: number) => V[]) =>
    ([] as V[]).concat(...dealLists(context, SORT, noPairs(size).map((_, dest) => listFor(dest))));
  // As `Array.prototype.sort` does, it puts undefined last without asking.
  const order = (a: T, b: T) =>
    a === undefined || b === undefined ? +(a === undefined) - +(b === undefined) : compare(a, b);
  const total = totalOf(toEach(() => [sorted.length]));
  const parts = orFailJob(() => {
    const stride = Math.max(1, Math.floor(total / Math.max(2 * size * size, 256)));
    const own: Sample<T>[] = [];
    for (let i = stride - 1; i < sorted.length; i += stride) own.push([sorted[i]!, rank, i]);
    const samples = toEach((dest) => dest === 0 ? own : []).sort((a, b) => order(a[0], b[0]));
    const chosen = Array.from(
      { length: samples.length > 0 ? size - 1 : 0 },
      (_, i) => samples[Math.floor((i + 1) * samples.length / size)]!,
    );
    const cuts = [0];
    for (const [splitter, source, index] of toEach(() => chosen)) {
      let cut = cuts.at(-1)!;
      for (let end = sorted.length; cut < end;) {
        const middle = cut + end >>> 1;
        if ((order(sorted[middle]!, splitter) || rank - source || middle - index) < 0) {
          cut = middle + 1;
        } else end = middle;
      }
      cuts.push(cut);
    }
    return toEach((dest) => sorted.slice(cuts[dest], cuts[dest + 1]));
  });
  // V8's sort finds the ranks' runs, and only merges them.
  return parts.sort(compare);
}
