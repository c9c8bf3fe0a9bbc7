// A communicator in a job that may have ranks in other languages. Nothing is added to what the
// same calls would send from C, and so nothing is checked.

import type { Handle } from "../../../../ffi/mpi/library.ts";
import { type Located, onHost } from "../../../core/buffers.ts";
import { type ElementType, elementTypeOf, type TypedArray } from "../../../core/element_types.ts";
import { MpiError } from "../../../core/errors.ts";
import { OPEN_FILE } from "../../../calls/operations.ts";
import type { Call, Collectives } from "../../../calls/call.ts";
import type { MemoryPolicy } from "../../../cuda/policy.ts";
import type { Steps } from "../../../runtime/steps.ts";
import { RECV, SEND } from "../blocking.ts";
import { asksToReproduce, MpiCollectives } from "../collectives/component.ts";
import { needsOursError } from "../collectives/refusal.ts";
import { isSynchronous, Send, startSend } from "../send.ts";
import { findStrangers } from "./strangers.ts";
import { blocking as inside, deriveComm, freeComm, type LibraryComm } from "../library_comm.ts";
import { SUBSET_TAG, worldRanksOf } from "../library_comm.ts";
import { openMpiWindow } from "../windows/open.ts";
import type { WindowMemory, WindowShape } from "../../../calls/window_memory.ts";
import { isWatching, watch } from "../../../runtime/progress.ts";
import { rankState, setup } from "../../../runtime/rank_state.ts";
import { DONE, PlainTask, type Task } from "../../../runtime/task.ts";
import { complete, idle } from "../../../runtime/wait.ts";
import {
  type Channel,
  type Derivation,
  describeMatch,
  NEVER_WAITS_BYTES,
} from "../../../calls/channel.ts";
import type { Envelope, Received, SendMode } from "../../../calls/channel.ts";
import { BOUNCED_BYTES, receiveBounced } from "./bounce.ts";
import { datatypeOf, MAX_COUNT } from "../datatypes.ts";
import { lend } from "../device.ts";
import * as lib from "../library.ts";
import { CollectiveOrder } from "../../../calls/order.ts";
import { sendSmall, sendToSelf } from "./outbox.ts";
import { envelope, Receive, receiveClaimed, sourceFor, tagFor } from "./receive.ts";
import { pendingTasks, track, Transfer } from "../requests.ts";

// Deno refuses -0 as an int, hence `| 0` where a caller's number has not been through that.

const { timeout } = setup;
const { answer, check, message, MPI, mpi, raw, request, status } = lib;

/** Whether this rank may block inside libmpi, where it can do nothing else and has no clock. */
const mayBlock = () => timeout === Infinity && !isWatching();

/** Such a receive would take one of the messages by which Open MPI makes a subset. */
function refuseEagerReceives(comm: Handle): void {
  const taker = pendingTasks().find((t) => t instanceof Receive && t.mayTake(comm, SUBSET_TAG));
  if (!taker) return;
  throw new MpiError(
    "UNSUPPORTED",
    `Cannot subset while ${taker.describe()} is pending: Open MPI would give it a message of its own; give the receive a tag other than ${SUBSET_TAG}, or use split`,
    { rank: rankState.rank },
  );
}

/** Those that are left are freed when the rank ends: MPICH has only 2048 communicators. */
export const openChannels: Set<RawChannel> = new Set();

/** A communicator's traffic through libmpi. Buffers travel raw, under their MPI datatypes. */
export class RawChannel implements Channel, LibraryComm {
  readonly backend = "mpi";
  readonly sharesDevices = false;
  readonly isAllOurs = false;
  readonly blocksOutright = true;
  readonly exposesTargets = true;
  readonly rank: number;
  readonly size: number;
  readonly maxTag: number;
  readonly comm: Handle;
  /** How many launches came before this one. They all share MPI_COMM_WORLD. */
  readonly serial: number;
  #gathervs = 0;
  #hasStrangers: boolean | undefined;
  readonly order: CollectiveOrder = new CollectiveOrder();
  /** A duplicate for `sendPart` and `recvPart`. Making it is collective, so see `openParts`. */
  #parts: Handle | undefined;

  static world(serial: number): RawChannel {
    return new RawChannel(MPI.COMM_WORLD, lib.largestTag(), serial);
  }

  private constructor(comm: Handle, maxTag: number, serial: number) {
    ({ rank: this.rank, size: this.size } = lib.placeIn(comm));
    this.comm = comm;
    this.maxTag = maxTag;
    this.serial = serial;
    openChannels.add(this);
  }

  offer(policy: MemoryPolicy, basic: Collectives): ReturnType<Channel["offer"]> {
    const collectives = new MpiCollectives(this, asksToReproduce(policy), basic);
    return { name: "mpi", reason: collectives.reason, collectives };
  }

  send(
    data: Located,
    type: ElementType,
    count: number,
    dest: number,
    tag: number,
    mode: SendMode,
  ): Task<void> {
    if (onHost(data) && dest !== this.rank && !isSynchronous(mode)) {
      const bytes = count * type.bytes, datatype = datatypeOf(type);
      if (bytes <= NEVER_WAITS_BYTES) {
        sendSmall(data, count, bytes, datatype, dest, tag, this.comm, false);
        return DONE;
      }
      if (mode === "send" && count <= MAX_COUNT && mayBlock()) {
        inside.enter(SEND, dest, tag);
        const code = mpi.MPI_Send(raw(data), count, datatype, dest | 0, tag, this.comm);
        inside.leave();
        check(code, "send");
        return DONE;
      }
    }
    return this.#startSend(data, type, dest, tag, mode);
  }

  #startSend(
    data: Located,
    type: ElementType,
    dest: number,
    tag: number,
    mode: SendMode,
  ): Task<void> {
    const { comm } = this, { length } = data, bytes = length * type.bytes;
    const synchronous = isSynchronous(mode);
    const small = bytes <= NEVER_WAITS_BYTES && !synchronous;
    const copied = small || (mode === "send" && dest === this.rank);
    const array = onHost(data) ? data : (copied ? undefined : lend(data)) ?? data.toArray();
    const device = onHost(data) ? undefined : data;
    if (!copied) {
      const task = new Send(() => `${mode}(dest ${dest}, tag ${tag})`, array, device);
      return track(startSend(array, length, type, dest, tag, comm, synchronous), task);
    }
    device?.finish();
    if (small) {
      sendSmall(array, length, bytes, datatypeOf(type), dest, tag, comm, dest === this.rank);
    } else sendToSelf(array, bytes, (copy) => startSend(copy, length, type, dest, tag, comm), tag);
    return DONE;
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
    const { comm } = this;
    if (!blocking || !mayBlock()) return new Receive(target, type, source, tag, verb).start(comm);
    const from = sourceFor(source), tagged = tagFor(tag), task = new PlainTask<Received>(verb);
    inside.enter(RECV, source, tag);
    try {
      if (target !== undefined && onHost(target) && capacity * type.bytes < BOUNCED_BYTES) {
        return task.resolve(receiveBounced(target, type, capacity, from, tagged, comm));
      }
      check(mpi.MPI_Mprobe(from, tagged, comm, message.pointer, status.pointer), "recv");
      return task.resolve(receiveClaimed(target, type));
    } finally {
      inside.leave();
    }
  }

  probe(source: number, tag: number): Envelope {
    const subject = new PlainTask(`probe(${describeMatch(source, tag)})`);
    const stopWatching = watch(() => false);
    try {
      for (let round = 0;; round = idle(round, subject)) {
        const found = this.#look(source, tag);
        if (found) return found;
      }
    } finally {
      stopWatching();
    }
  }

  iprobe(source: number, tag: number): Envelope | undefined {
    // Libraries look first and take in new messages afterwards.
    return this.#look(source, tag) ?? this.#look(source, tag);
  }

  #look(source: number, tag: number): Envelope | undefined {
    const [from, tagged] = [sourceFor(source), tagFor(tag)];
    check(mpi.MPI_Iprobe(from, tagged, this.comm, answer.pointer, status.pointer), "probe");
    return answer.ints[0] ? envelope() : undefined;
  }

  hasStrangers(): boolean {
    return this.#hasStrangers ??= findStrangers(this.comm, this.size);
  }

  refuseStrangers(
    action: string,
    because = "they do not know how records are packed; pass single buffers",
  ): void {
    if (this.hasStrangers()) throw needsOursError(action, because);
  }

  nextGatherv(): number {
    return this.serial * 2 ** 32 + this.#gathervs++;
  }

  /** Collective the first time. It waits for first use, because a C rank would not join in. */
  *openParts(call: Call): Steps {
    if (this.#parts !== undefined) return;
    const twin = new lib.Slot(2);
    const code = mpi.MPI_Comm_idup(this.comm, twin.pointer, request.pointer);
    yield track(code, new Transfer(call, twin));
    this.#parts = twin.handle;
  }

  sendPart(call: Call, data: TypedArray, dest: number, tag: number): Task<void> {
    const code = startSend(
      data,
      data.length,
      elementTypeOf(data)!,
      dest,
      tag % this.maxTag,
      this.#parts!,
    );
    return track(code, new Transfer(call, data));
  }

  recvPart(call: Call, target: TypedArray, source: number, tag: number): Task<Received> {
    return new Receive(target, elementTypeOf(target)!, source, tag % this.maxTag, call).start(
      this.#parts!,
    );
  }

  /** Reports under libmpi name a rank by its number in its own communicator. */
  worldRank(rank: number): number {
    return rank;
  }

  worldRanks(): Int32Array {
    return worldRanksOf(this.comm, this.size);
  }

  hostname(): string {
    return lib.processorName();
  }

  openWindow(shape: WindowShape): WindowMemory | undefined {
    return openMpiWindow(this, shape);
  }

  derive(derivation: Derivation): RawChannel | undefined {
    const { comm } = this, { name } = derivation;
    if (name === OPEN_FILE && this.hasStrangers()) {
      throw needsOursError("open a file", "every rank has a part in that; use Deno.open");
    }
    if (derivation.among && lib.isOpenMpi()) refuseEagerReceives(comm);
    this.order.drain();
    // Only the nonblocking barrier can time out.
    if (timeout !== Infinity && !this.hasStrangers() && !derivation.among) {
      const subject = { describe: () => `${name.name}()` };
      complete(track(mpi.MPI_Ibarrier(comm, request.pointer), new Transfer(subject, undefined)));
    }
    const derived = deriveComm(comm, derivation, false);
    return derived === undefined ? undefined : new RawChannel(derived, this.maxTag, this.serial);
  }

  free(): void {
    if (!openChannels.delete(this)) return;
    for (const comm of [this.#parts, this.comm]) {
      if (comm !== undefined && comm !== MPI.COMM_WORLD) freeComm(comm);
    }
  }
}
