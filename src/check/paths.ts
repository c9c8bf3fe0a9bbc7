// A file that is opened more than once has a ledger for each opening, and none of them sees the
// writes of another. So such writes also go in one for the path, which the world audits at the end.

import type { Context } from "../comm/context.ts";
import { onReset } from "../runtime/rank_state.ts";
import { Ledger, MOST_ENTRIES } from "./ledger.ts";

const ledgers = new Map<string, Ledger>();
/** The ledgers of this rank's openings of each file, some of which may have been closed. */
const openings = new Map<string, Ledger[]>();
let world: Context, room = 0;
onReset(() => openings.clear());

/** `council` has the world's ranks. */
export function forgetPaths(council: Context): void {
  [world, room] = [council, MOST_ENTRIES];
  ledgers.clear();
  for (const [key, own] of openings) if (!own.some(isOpen)) openings.delete(key);
}

const isOpen = ({ context }: Ledger) => !context.freed;

/** `key` is the same on the ranks that reach one file. */
export function noteOpening(key: string, own: Ledger): void {
  openings.set(key, [...openings.get(key)?.filter(isOpen) ?? [], own]);
}

/** The ledgers for one write through the opening that has `own`. */
export function ledgersFor(key: string, own: Ledger): Ledger[] {
  const isOnlyWay = own.context.size === world.size &&
    !openings.get(key)?.some((other) => other !== own && isOpen(other));
  if (isOnlyWay || room === 0) return [own];
  room--;
  if (!ledgers.has(key)) ledgers.set(key, new Ledger(world, own.wording, key));
  return [own, ledgers.get(key)!];
}
