// One message to each of some ranks and one from each of some others, all under way at once: the
// body of a halo, of a graph's collectives, and on threads of `alltoallw`.

import { type Received, wrongPartError } from "../calls/channel.ts";
import * as buffers from "../core/buffers.ts";
import type { Located } from "../core/buffers.ts";
import { listRanks } from "../core/counts.ts";
import {
  copyElements,
  type ElementType,
  lengthOf,
  type TypedArray,
} from "../core/element_types.ts";
import { MpiError } from "../core/errors.ts";
import { copyLaidOut } from "../core/strided_copy.ts";
import type { Selection } from "../memory/selection.ts";
import { failJob, failTogether } from "../runtime/job.ts";
import { createRequest, type MpiRequest } from "../runtime/request.ts";
import { Scattered } from "../runtime/scattered.ts";
import { Task } from "../runtime/task.ts";
import { complete } from "../runtime/wait.ts";
import type { Context } from "./context.ts";
import type { Packing } from "./packing.ts";
import { takesScattered } from "./region_messages.ts";

const { onHost, viewsAmong } = buffers;

/** One message. A receive without a buffer takes any length, into a new array. */
export interface Leg {
  readonly peer: number;
  readonly buffer: Located | undefined;
  readonly type: ElementType;
  readonly count: number;
}

/** The messages of one exchange. */
export interface Legs {
  readonly sends: readonly Leg[];
  readonly targets: readonly Leg[];
}

/** Whether legs that were kept from an earlier call still have all their elements. */
export function areIntact({ sends, targets }: Legs): boolean {
  return sends.every(isIntact) && targets.every(isIntact);
}

function isIntact({ buffer, count }: Leg): boolean {
  return onHost(buffer!) ? lengthOf(buffer) === count : !(buffer as Scattered).isLost;
}

/** The leg that reads some elements, or a copy of them if `copied`. */
export function legFrom(
  context: Context,
  packing: Packing,
  name: string,
  peer: number,
  selection: Selection,
  copied = false,
): Leg {
  const { type, length: count } = selection;
  const data = copied
    ? packing.pack([selection])
    : packing.source(name, selection, takesScattered(context));
  return { peer, buffer: packing.open(data, type), type, count };
}

export function legInto(
  context: Context,
  packing: Packing,
  name: string,
  peer: number,
  selection: Selection,
): Leg {
  const { type, length: count } = selection;
  const data = packing.target(name, selection, takesScattered(context));
  return { peer, buffer: packing.open(data, type), type, count };
}

/** Messages between two ranks pair in order. No buffer that is written may overlap another. */
export class Exchange extends Task<Exchange> {
  /** For each target, its receive, unless this rank copied it from itself. */
  readonly receives: (Task<Received> | undefined)[] = [];
  readonly #context: Context;
  readonly #verb: string;
  readonly #sends: readonly Leg[];
  readonly #targets: readonly Leg[];
  readonly #pending: Task[] = [];
  #unfinished = 1;
  #onEnd: ((ended: Task) => void) | undefined;

  constructor(context: Context, verb: string, { sends, targets }: Legs) {
    super();
    this.#context = context;
    this.#verb = verb;
    this.#sends = sends;
    this.#targets = targets;
  }

  /** Ends when all messages have, and `also`. Returns itself, or unless `blocking`, a request. */
  run(blocking: boolean, also?: Task): Exchange | MpiRequest<Exchange> {
    try {
      if (also) this.#include(also);
      this.#start(blocking ? "sendrecv" : "isend");
    } catch (error) {
      // The other ranks cannot finish an exchange that this one has left.
      throw failJob(error);
    }
    this.#countEnd();
    return blocking ? complete(this) : createRequest(this, undefined, this.#context);
  }

  #start(mode: "sendrecv" | "isend"): void {
    const { channel, rank } = this.#context, { inPlace } = channel;
    const sends = this.#sends, targets = this.#targets, verb = this.#verb;
    const send = ({ buffer, type, count, peer }: Leg) =>
      this.#include(
        inPlace
          ? inPlace.send(buffer!, type, count, peer, mode)
          : channel.send(buffer!, type, count, peer, 0, mode),
      );
    for (let i = 0; i < sends.length; i++) if (sends[i]!.peer !== rank) send(sends[i]!);
    for (let i = 0, own = 0; i < targets.length; i++) {
      const target = targets[i]!, { buffer, type, count, peer } = target;
      let receive: Task<Received> | undefined;
      while (peer === rank && sends[own]!.peer !== rank) own++;
      if (peer !== rank || !copyLocally(target, sends[own++]!)) {
        if (peer === rank) send(sends[own - 1]!);
        receive = inPlace
          ? inPlace.recv(buffer, type, count, peer, verb)
          : channel.recv(buffer, type, count, peer, 0, verb, false);
        this.#include(receive);
      }
      this.receives.push(receive);
    }
  }

  #include(task: Task): void {
    if (task.done) return void (task.failed && this.#fail(task.value));
    this.#unfinished++;
    this.#pending.push(task);
    task.holder = task;
    task.onDone = this.#onEnd ??= (ended: Task) =>
      ended.failed ? this.#fail(ended.value) : this.#countEnd();
  }

  #fail(error: unknown): void {
    if (this.done) return;
    this.reject(
      error instanceof MpiError && error.code === "MISMATCH" ? failTogether(error) : failJob(error),
    );
  }

  #countEnd(): void {
    if (--this.#unfinished > 0) return;
    const { channel, rank } = this.#context;
    for (let i = 0; i < this.#targets.length && !this.done; i++) {
      const { buffer, type, count, peer } = this.#targets[i]!;
      const given = this.receives[i]?.result().count ?? count;
      if (given === count || buffer === undefined) continue;
      this.#fail(wrongPartError(
        this.#verb,
        [channel.worldRank(rank), `${type.name}[${count}]`],
        [channel.worldRank(peer), `${type.name}[${given}]`],
      ));
    }
    this.resolve(this);
  }

  describe(): string {
    const missing = this.missingRanks();
    return `${this.#verb}(${missing.length > 0 ? `with ${listRanks(missing)}` : ""})`;
  }

  override missingRanks(): number[] {
    const ranks = this.#pending.flatMap((task) => task.done ? [] : task.missingRanks());
    return [...new Set(ranks)].sort((a, b) => a - b);
  }

  override buffers(): ArrayBufferView[] {
    return viewsAmong(...[...this.#sends, ...this.#targets].map(({ buffer }) => buffer));
  }
}

/** Copies a rank's message to itself, and says whether it could. */
function copyLocally({ buffer: to, type, count }: Leg, sent: Leg): boolean {
  const from = sent.buffer!;
  if (to === undefined || sent.type !== type || sent.count !== count) return false;
  if (to instanceof Scattered && from instanceof Scattered) {
    copyLaidOut(to.lanes, to.layout, 0, from.lanes, from.layout, 0, count * type.bytes);
  } else if (to instanceof Scattered && onHost(from)) to.copyFrom(from, 0);
  else if (onHost(to) && from instanceof Scattered) from.copyTo(to, 0);
  else if (onHost(to) && onHost(from)) copyElements(to, from as TypedArray);
  else return false;
  return true;
}
