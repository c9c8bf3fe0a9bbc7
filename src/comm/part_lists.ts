// The two lists of parts that an `alltoallw` takes, checked.

import { UINT8 } from "../core/element_types.ts";
import { describe } from "../core/errors.ts";
import { type Part, selectionIn } from "../memory/region.ts";
import type { Selection } from "../memory/selection.ts";
import type { Context } from "./context.ts";
import type { Legs } from "./exchange.ts";

export type Parts = readonly (Part | undefined)[];

export interface PartLists {
  /** Undefined stands for a missing part. */
  readonly sends: readonly (Selection | undefined)[];
  readonly targets: readonly (Selection | undefined)[];
  /** The indices of the sends that overlap a target, and so must be copied first. */
  readonly copied: ReadonlySet<number>;
  /** The messages of an earlier call, if they can be used again. */
  kept?: Legs & { readonly context: Context };
}

/** What a missing part sends and receives. */
export const NO_BYTES = { buffer: new Uint8Array(0), type: UINT8, count: 0 } as const;

/** By the list of targets. Comparing p parts with each other may take p² steps, so it is done once. */
const known = new WeakMap<Parts, { sends: Parts; targets: Parts; lists: PartLists }>();

/** `each` completes "pass one for each of the 3 ...". */
export function checkPartLists(
  action: string,
  [sends, sendCount, eachDest]: readonly [Parts, number, each: string],
  [targets, targetCount, eachSource]: readonly [Parts, number, each: string],
): PartLists {
  checkList(action, "sends", sends, sendCount, eachDest);
  checkList(action, "targets", targets, targetCount, eachSource);
  const last = known.get(targets);
  if (
    last && areSame(sends, last.sends, last.lists.sends) &&
    areSame(targets, last.targets, last.lists.targets)
  ) {
    return last.lists;
  }

  const all = [...sends, ...targets].map((part, i) => {
    const name = i < sendCount ? `sends[${i}]` : `targets[${i - sendCount}]`;
    return part === undefined ? undefined : selectionIn(action, name, part);
  });
  const copied = new Set<number>();
  for (const [a, b] of neighbours(all)) {
    if (b < sendCount) continue;
    const element = all[a]!.sharedElement(all[b]!);
    if (element === undefined) continue;
    if (a < sendCount) copied.add(a);
    else {
      throw new RangeError(
        `Cannot ${action}: targets[${a - sendCount}] and targets[${
          b - sendCount
        }] overlap, at element ${element} of the first one's buffer; pass targets that share no element`,
      );
    }
  }
  const lists = { sends: all.slice(0, sendCount), targets: all.slice(sendCount), copied };
  known.set(targets, { sends: [...sends], targets: [...targets], lists });
  return lists;
}

function areSame(parts: Parts, earlier: Parts, selections: PartLists["sends"]): boolean {
  return parts.length === earlier.length &&
    earlier.every((part, i) => part === parts[i] && part?.length === selections[i]?.length);
}

function checkList(action: string, name: string, list: Parts, length: number, each: string): void {
  if (Array.isArray(list) && list.length === length) return;
  const advice = `pass an array with a part for each of the ${length} ${each}`;
  throw Array.isArray(list)
    ? new RangeError(`Cannot ${action}: ${name} has ${list.length} entries; ${advice}`)
    : new TypeError(`Cannot ${action}: ${name} is ${describe(list)}; ${advice}`);
}

/** The pairs of indices, the lower first, of selections whose first and last bytes may interleave. */
function* neighbours(selections: readonly (Selection | undefined)[]): Generator<[number, number]> {
  const spans = selections.flatMap((selection, index) => {
    if (!selection?.length) return [];
    const { origin, footprint: { low, high } } = selection;
    return [{ index, low: origin + low, high: origin + high }];
  }).sort((a, b) => a.low - b.low);
  for (let i = 0; i < spans.length; i++) {
    for (let j = i + 1; j < spans.length && spans[j]!.low < spans[i]!.high; j++) {
      const [a, b] = [spans[i]!.index, spans[j]!.index];
      yield a < b ? [a, b] : [b, a];
    }
  }
}
