// A communicator in a job that is all ours.

import type { Handle } from "../../../../ffi/mpi/library.ts";
import { Call, type Collectives } from "../../../calls/call.ts";
import {
  type Channel,
  type Derivation,
  describeMatch,
  NEVER_WAITS_BYTES,
} from "../../../calls/channel.ts";
import type { Envelope, Received, SendMode } from "../../../calls/channel.ts";
import { ALLREDUCE } from "../../../calls/operations.ts";
import { CollectiveOrder } from "../../../calls/order.ts";
import { NONE, packWord } from "../../../calls/signature.ts";
import type { WindowMemory, WindowShape } from "../../../calls/window_memory.ts";
import { type Located, onHost } from "../../../core/buffers.ts";
import * as types from "../../../core/element_types.ts";
import type { ElementType, TypedArray } from "../../../core/element_types.ts";
import { builtinReduction } from "../../../core/reductions.ts";
import type { MemoryPolicy } from "../../../cuda/policy.ts";
import { failJob, jobStopped } from "../../../runtime/job.ts";
import { progress } from "../../../runtime/progress.ts";
import { DONE, PlainTask, type Task } from "../../../runtime/task.ts";
import { complete, idle } from "../../../runtime/wait.ts";
import { asksToReproduce, MpiCollectives } from "../collectives/component.ts";
import { lend } from "../device.ts";
import { placeIn, processorName } from "../library.ts";
import { deriveComm, freeComm, holdsForAny, type LibraryComm } from "../library_comm.ts";
import { worldRanksOf } from "../library_comm.ts";
import { isSynchronous, Send } from "../send.ts";
import { openMpiWindow } from "../windows/open.ts";
import { CheckedCollectives, QUICK_POLLS } from "./collectives.ts";
import { At, Kind } from "./frame.ts";
import type { Lane } from "./lane.ts";
import { closeLane, nextLaneId, openLane } from "./lanes.ts";
import { IN_FRAME } from "./mailbox.ts";
import { envelopeOf, Receive } from "./receive.ts";
import { consign, LARGEST_TAG } from "./transfers.ts";
import { isInDebt, pollWire, whenPaid, wire } from "./wire.ts";

const { copyOf, elementTypeOf, FLOAT64 } = types;

/** Those that are left are freed when the rank ends: MPICH has only 2048 communicators. */
export const derivedChannels: Set<CheckedChannel> = new Set();

/** Runs an allreduce of one number, for the back end itself. */
export function agreeOn(collectives: Collectives, value: number, how: "sum" | "max"): number {
  const call = new Call(ALLREDUCE, true, FLOAT64, NONE), both = Float64Array.of(value);
  call.reduction = builtinReduction(how)!;
  call.word = packWord(ALLREDUCE, true, FLOAT64, call.reduction.code, NONE);
  call.input = call.output = both;
  call.length = call.inputLength = 1;
  collectives.start(call);
  complete(call);
  return both[0]!;
}

export class CheckedChannel implements Channel, LibraryComm {
  readonly backend = "mpi";
  readonly sharesDevices = false;
  readonly isAllOurs = true;
  readonly blocksOutright = false;
  readonly exposesTargets = true;
  readonly maxTag = LARGEST_TAG;
  readonly rank: number;
  readonly size: number;
  readonly order: CollectiveOrder = new CollectiveOrder();
  collectives!: CheckedCollectives;

  /** `comm` is for libmpi's collectives. It is `reproducible` if any of its ranks has asked for that. */
  constructor(readonly lane: Lane, readonly comm: Handle, readonly reproducible = false) {
    this.rank = lane.rank;
    this.size = lane.size;
  }

  offer(_policy: MemoryPolicy, basic: Collectives): ReturnType<Channel["offer"]> {
    const library = new MpiCollectives(this, this.reproducible, basic);
    this.collectives = new CheckedCollectives(this.lane, this, library);
    return { name: "mpi", reason: library.reason, collectives: this.collectives };
  }

  hasStrangers(): boolean {
    return false;
  }

  send(
    data: Located,
    type: ElementType,
    count: number,
    dest: number,
    tag: number,
    mode: SendMode,
  ): Task<void> {
    return this.#send(Kind.Message, data, type, count, dest, tag, mode);
  }

  /** `mode` is the collective, for a part of one. */
  #send(
    kind: Kind,
    data: Located,
    type: ElementType,
    count: number,
    dest: number,
    tag: number,
    mode: SendMode | Call,
  ): Task<void> {
    const bytes = count * type.bytes;
    if (bytes > NEVER_WAITS_BYTES || isSynchronous(mode)) {
      return this.#sendLong(kind, data, type, count, dest, tag, mode);
    }
    const array = onHost(data) ? data : data.toArray(), { frame } = wire.draft, { ints } = frame;
    if (count > 0) frame.put(0, array, type);
    ints[At.Word] = type.code;
    ints[At.Detail] = IN_FRAME;
    ints[At.Bytes] = bytes;
    this.lane.send(kind, tag, dest);
    return DONE;
  }

  #sendLong(
    kind: Kind,
    data: Located,
    type: ElementType,
    count: number,
    dest: number,
    tag: number,
    mode: SendMode | Call,
  ): Task<void> {
    // A blocking send to oneself must return before its receive can begin.
    const isCopied = mode === "send" && dest === this.rank, { lane } = this;
    const array = onHost(data)
      ? (isCopied ? copyOf(data, type) : data)
      : (isCopied ? undefined : lend(data)) ?? data.toArray();
    const describe = () =>
      typeof mode === "string" ? `${mode}(dest ${dest}, tag ${tag})` : mode.describe();
    const task = new Send(describe, array, onHost(data) || isCopied ? undefined : data);
    const dataTag = consign(task, array, type, count, lane.worldRank(dest), isSynchronous(mode));
    const { frame } = wire.draft;
    frame.ints[At.Word] = type.code;
    frame.ints[At.Detail] = dataTag;
    frame.ints[At.Bytes] = 0;
    frame.length = count;
    lane.send(kind, tag, dest);
    return isCopied ? DONE : task;
  }

  recv(
    target: Located | undefined,
    type: ElementType,
    capacity: number,
    source: number,
    tag: number,
    verb: string,
    blocking: boolean,
  ): Task<Received> {
    const receive = this.lane.messages.post(new Receive(target, type, capacity, source, tag, verb));
    if (!blocking) return receive;
    try {
      for (let polls = QUICK_POLLS; polls > 0 && receive.waiting !== undefined; polls--) pollWire();
    } catch (error) {
      throw failJob(error);
    }
    return receive;
  }

  probe(source: number, tag: number): Envelope {
    const subject = new PlainTask(`probe(${describeMatch(source, tag)})`);
    for (let round = 0;; round = idle(round, subject)) {
      const found = this.lane.messages.peek(source, tag);
      if (found) return envelopeOf(found);
    }
  }

  iprobe(source: number, tag: number): Envelope | undefined {
    // Libraries look first and take in new messages afterwards, so one look in vain says nothing.
    for (let fruitless = 0;; fruitless += progress() ? 0 : 1) {
      const found = this.lane.messages.peek(source, tag);
      if (found || fruitless === 2) return found && envelopeOf(found);
    }
  }

  sendPart(call: Call, data: TypedArray, dest: number, tag: number): Task<void> {
    const type = elementTypeOf(data)!, { id } = this.lane;
    const task = this.#send(Kind.Part, data, type, data.length, dest, partTag(tag), call);
    if (!task.done || !isInDebt(id)) return task;
    const leaving = new PlainTask<void>(call.describe());
    whenPaid(id, () => leaving.resolve());
    return leaving;
  }

  recvPart(call: Call, target: TypedArray, source: number, tag: number): Task<Received> {
    const type = elementTypeOf(target)!;
    return this.lane.parts.post(
      new Receive(target, type, target.length, source, partTag(tag), call),
    );
  }

  worldRank(rank: number): number {
    return this.lane.worldRank(rank);
  }

  sendAside(values: Float64Array, dest: number): Task<void> {
    return this.#send(Kind.Part, values, FLOAT64, values.length, dest, ASIDE_TAG, "isend");
  }

  recvAside(target: Float64Array, source: number, verb: string): Task<Received> {
    return this.lane.parts.post(
      new Receive(target, FLOAT64, target.length, source, ASIDE_TAG, verb),
    );
  }

  hostname(): string {
    return processorName();
  }

  openWindow(shape: WindowShape): WindowMemory | undefined {
    return openMpiWindow(this, shape);
  }

  derive(derivation: Derivation): CheckedChannel | undefined {
    const { name, whole, among, exchange, policy } = derivation;
    // Only ranks that have met in this call go on to one of libmpi's, which cannot be checked.
    const firstIds = exchange(among ? Float64Array.of(nextLaneId()) : new Float64Array(0));
    const id = among
      ? firstIds.reduce((a, b) => Math.max(a, b))
      : agreeOn(this.collectives, nextLaneId(), "max");
    const subject = new PlainTask(`${name.name}()`);
    for (let round = 0; among && isInDebt(this.lane.id);) round = idle(round, subject);
    const comm = deriveComm(this.comm, derivation, true);
    if (comm === undefined) return undefined;
    const { rank, size } = placeIn(comm), reproducible = holdsForAny(comm, asksToReproduce(policy));
    const members = whole ? this.lane.members : [...worldRanksOf(comm, size)];
    const channel = new CheckedChannel(openLane(id, rank, size, members), comm, reproducible);
    derivedChannels.add(channel);
    return channel;
  }

  free(): void {
    if (jobStopped() || !derivedChannels.delete(this)) return;
    closeLane(this.lane);
    freeComm(this.comm);
  }
}

const ASIDE_TAG = 2 ** 31 - 1;
/** Keeps a part's tag within an int, and from meaning any tag or ASIDE_TAG. */
const partTag = (tag: number) => tag % ASIDE_TAG;
