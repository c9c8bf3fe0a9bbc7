import type { Handle } from "../../../ffi/mpi/library.ts";
import { cString } from "../../../ffi/mpi/linker.ts";
import { type DeviceBuffer, type Located, onHost } from "../../core/buffers.ts";
import { type ElementType, elementTypeOf, type TypedArray } from "../../core/element_types.ts";
import { ASSERTED_KEY } from "../../core/memory_kinds.ts";
import type { Call, Collectives } from "../../calls/call.ts";
import type { MemoryPolicy } from "../../cuda/policy.ts";
import type { Steps } from "../../runtime/steps.ts";
import { offerLibrary } from "./collectives/component.ts";
import type { LibraryComm } from "./library_comm.ts";
import { isWatching, watch } from "../../runtime/progress.ts";
import { setup } from "../../runtime/rank_state.ts";
import { DONE, PlainTask, type Task } from "../../runtime/task.ts";
import { complete, idle } from "../../runtime/wait.ts";
import { type Channel, type Derivation, describeMatch } from "../../calls/channel.ts";
import type { Envelope, Received, SendMode } from "../../calls/channel.ts";
import { BOUNCED_BYTES, receiveBounced } from "./bounce.ts";
import { datatypeOf, MAX_COUNT, withCount } from "./datatypes.ts";
import { lend } from "./device.ts";
import * as lib from "./library.ts";
import { CollectiveOrder } from "../../calls/order.ts";
import { sendSmall, sendToSelf, SMALL_SEND_BYTES } from "./outbox.ts";
import { envelope, Receive, receiveClaimed, sourceFor, tagFor } from "./receive.ts";
import { track, Transfer } from "./requests.ts";

// Deno refuses -0 as an int, hence `| 0` where a caller's number has not been through that.

const { timeout } = setup;
const { answer, check, made, message, MPI, mpi, raw, request, status } = lib;

/** Whether this rank may block inside libmpi, where it can do nothing else and has no clock. */
const mayBlock = () => timeout === Infinity && !isWatching();

/** Those that are left are freed when the rank ends: MPICH has only 2048 communicators. */
export const openChannels: Set<MpiChannel> = new Set();

/** A send that may wait for its receive. */
class Send extends Transfer {
  readonly #device: DeviceBuffer | undefined;

  constructor(description: () => string, held: TypedArray, device: DeviceBuffer | undefined) {
    super({ describe: description }, held);
    this.#device = device;
  }

  override ended(code: number): void {
    this.#device?.finish();
    super.ended(code);
  }
}

/** A communicator's traffic through libmpi. Buffers travel raw, under their MPI datatypes. */
export class MpiChannel implements Channel, LibraryComm {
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
  readonly order: CollectiveOrder = new CollectiveOrder();
  /** A duplicate for `sendPart` and `recvPart`. Making it is collective, so see `openParts`. */
  #parts: Handle | undefined;

  static world(serial: number): MpiChannel {
    return new MpiChannel(MPI.COMM_WORLD, lib.largestTag(), serial);
  }

  private constructor(comm: Handle, maxTag: number, serial: number) {
    ({ rank: this.rank, size: this.size } = lib.placeIn(comm));
    this.comm = comm;
    this.maxTag = maxTag;
    this.serial = serial;
    openChannels.add(this);
  }

  offer(policy: MemoryPolicy, basic: Collectives): ReturnType<Channel["offer"]> {
    return { name: "mpi", ...offerLibrary(this, policy, basic) };
  }

  send(
    data: Located,
    type: ElementType,
    count: number,
    dest: number,
    tag: number,
    mode: SendMode,
  ): Task<void> {
    if (onHost(data) && dest !== this.rank && mode !== "ssend" && mode !== "issend") {
      const bytes = count * type.bytes, datatype = datatypeOf(type);
      if (bytes <= SMALL_SEND_BYTES) {
        sendSmall(data, count, bytes, datatype, dest, tag, this.comm, false);
        return DONE;
      }
      if (mode === "send" && count <= MAX_COUNT && mayBlock()) {
        check(mpi.MPI_Send(raw(data), count, datatype, dest | 0, tag, this.comm), "send");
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
    const synchronous = mode === "ssend" || mode === "issend";
    const small = bytes <= SMALL_SEND_BYTES && !synchronous;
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
    if (target !== undefined && onHost(target) && capacity * type.bytes < BOUNCED_BYTES) {
      return task.resolve(receiveBounced(target, type, capacity, from, tagged, comm));
    }
    check(mpi.MPI_Mprobe(from, tagged, comm, message.pointer, status.pointer), "recv");
    return task.resolve(receiveClaimed(target, type));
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

  derive({ color, key, whole, policy }: Derivation): MpiChannel | undefined {
    const { comm } = this;
    this.order.drain();
    // Only the nonblocking barrier can time out.
    if (timeout !== Infinity) {
      const subject = { describe: () => whole ? "dup()" : "split()" };
      complete(track(mpi.MPI_Ibarrier(comm, request.pointer), new Transfer(subject, undefined)));
    }
    const derived = withAssertion(policy.info.get(ASSERTED_KEY), (info, asserts) => {
      if (whole) {
        // Unlike MPI_Comm_dup, this passes on no assertion of the parent's.
        check(mpi.MPI_Comm_dup_with_info(comm, info, made.pointer), "dup");
        return made.handle;
      }
      check(mpi.MPI_Comm_split(comm, (color ?? MPI.UNDEFINED) | 0, key | 0, made.pointer), "split");
      if (color === undefined) return undefined;
      const part = made.handle;
      if (asserts) check(mpi.MPI_Comm_set_info(part, info), "split");
      return part;
    });
    return derived === undefined ? undefined : new MpiChannel(derived, this.maxTag, this.serial);
  }

  free(): void {
    if (!openChannels.delete(this)) return;
    for (const comm of [this.#parts, this.comm]) {
      if (comm === undefined || comm === MPI.COMM_WORLD) continue;
      made.handle = comm;
      mpi.MPI_Comm_free(made.pointer);
    }
  }
}

function startSend(
  data: TypedArray,
  length: number,
  type: ElementType,
  dest: number,
  tag: number,
  comm: Handle,
  synchronous = false,
): number {
  const start = synchronous ? mpi.MPI_Issend : mpi.MPI_Isend;
  return withCount(length, type, (count, datatype) => {
    return start(raw(data), count, datatype, dest | 0, tag, comm, request.pointer);
  });
}

/** Calls `use` with an info that holds the assertion. One that is too long to hold is left out. */
function withAssertion<T>(
  kinds: string | undefined,
  use: (info: Handle, asserts: boolean) => T,
): T {
  check(mpi.MPI_Info_create(made.pointer), "make an info");
  const info = made.handle;
  // Open MPI refuses an empty value, which here means the same as "system".
  const asserts = kinds !== undefined && kinds.length <= lib.MAX_INFO_VALUE;
  try {
    if (asserts) {
      const value = cString(kinds.trim() || "system");
      check(mpi.MPI_Info_set(info, cString(ASSERTED_KEY), value), `pass on ${ASSERTED_KEY}`);
    }
    return use(info, asserts);
  } finally {
    made.handle = info;
    mpi.MPI_Info_free(made.pointer);
  }
}
