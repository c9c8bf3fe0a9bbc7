// The data of long messages. Each poll and each match costs libmpi time for every request that it
// has, so it is given only a few for any one peer. A send beyond those waits until it is pulled.

import type { ElementType, TypedArray } from "../../../core/element_types.ts";
import { setup } from "../../../runtime/rank_state.ts";
import { withCount } from "../datatypes.ts";
import { largestTag, mpi, raw, request } from "../library.ts";
import { LibraryTask, track } from "../requests.ts";
import { startSend } from "../send.ts";
import { At, Kind } from "./frame.ts";
import { DATA, transmit, wire } from "./wire.ts";

const AT_ONCE = 32;
export const LARGEST_TAG: number = largestTag();

/** Where a long message's data is to be had. */
export interface Consignment {
  readonly type: ElementType;
  readonly count: number;
  /** Its sender in the world, and its tag on DATA. That is negative if it has to be pulled. */
  readonly from: number;
  readonly dataTag: number;
}

/** The transfers to or from one peer. */
class Gate {
  active = 0;
  readonly waiting: ((() => void) | undefined)[] = [];
  #next = 0;

  vacate(): void {
    this.active--;
    const { waiting } = this, start = waiting[this.#next];
    if (start === undefined) return;
    waiting[this.#next++] = undefined;
    if (this.#next === waiting.length) waiting.length = this.#next = 0;
    start();
  }
}

const outgoing: Gate[] = [], incoming: Gate[] = [];
const unpulled = new Map<number, () => void>();
let lastTag = 0, unfinished = 0;

/** How many transfers this rank has begun to fetch, has fetched, and has finished sending. */
export const transfers = { fetching: 0, fetched: 0, sent: 0 };

/** One request of libmpi, on behalf of a send or receive. */
export class Leg extends LibraryTask<void> {
  constructor(
    readonly gate: Gate,
    readonly owner: LibraryTask<unknown>,
    readonly isFetch: boolean,
  ) {
    super();
    gate.active++;
  }

  describe(): string {
    return this.owner.describe();
  }

  ended(code: number): void {
    unfinished--;
    if (this.isFetch) transfers.fetched++;
    else transfers.sent++;
    this.gate.vacate();
    this.owner.ended(code);
  }
}

export const isTransferring = (): boolean => unfinished > 0;

/** Makes the data available to a rank of the world, and returns its `dataTag`. */
export function consign(
  owner: LibraryTask<unknown>,
  data: TypedArray,
  type: ElementType,
  count: number,
  dest: number,
  isSynchronous: boolean,
): number {
  const gate = outgoing[dest] ??= new Gate(), tag = lastTag = lastTag % LARGEST_TAG + 1;
  // Under the checker every send that may wait does, so one that has ended has been fetched.
  const waits = isSynchronous || setup.check;
  const start = () =>
    track(startSend(data, count, type, dest, tag, DATA, waits), new Leg(gate, owner, false));
  unfinished++;
  if (gate.active >= AT_ONCE) unpulled.set(tag, start);
  else start();
  return unpulled.has(tag) ? -tag : tag;
}

export function answerPull(tag: number): void {
  unpulled.get(tag)!();
  unpulled.delete(tag);
}

/** Has the data written to `landing`, which `owner` keeps alive. */
export function fetch(owner: LibraryTask<unknown>, wanted: Consignment, landing: TypedArray): void {
  const { type, count, from, dataTag } = wanted, tag = Math.abs(dataTag);
  const gate = incoming[from] ??= new Gate();
  const start = () => {
    const code = withCount(
      count,
      type,
      (n, datatype) => mpi.MPI_Irecv(raw(landing), n, datatype, from, tag, DATA, request.pointer),
    );
    track(code, new Leg(gate, owner, true));
    if (dataTag > 0) return;
    const { ints } = wire.draft.frame;
    ints[At.Kind] = Kind.Pull;
    ints[At.Label] = tag;
    ints[At.Bytes] = 0;
    transmit(from);
  };
  unfinished++;
  transfers.fetching++;
  if (gate.active < AT_ONCE) start();
  else gate.waiting.push(start);
}
