// The one interface between communicators and whatever carries their bytes.

import type { MemoryPolicy } from "../cuda/policy.ts";
import { elementCount, type Located, onHost } from "../core/buffers.ts";
import { type ElementType, OBJECT, type TypedArray } from "../core/element_types.ts";
import { MpiError, type MpiErrorCode } from "../core/errors.ts";
import { rankState } from "../runtime/rank_state.ts";
import type { Task } from "../runtime/task.ts";
import type { Call, Collectives } from "./call.ts";
import type { Operation } from "./operations.ts";
import type { WindowMemory, WindowShape } from "./window_memory.ts";

/** A source or tag that matches every one. */
export const ANY = -1;

/** No channel makes a send of this size wait. */
export const NEVER_WAITS_BYTES = 4096;

/** A message that has arrived but has not been received. */
export interface Envelope {
  /** The sender's rank. */
  source: number;
  /** The sender's tag. */
  tag: number;
  /** The size of the message in bytes. */
  byteLength: number;
}

/** A finished receive. */
export interface Received {
  /** The target or its filled part, or a new array if there was none. For OBJECT, the deserialized value. */
  data: unknown;
  source: number;
  tag: number;
  count: number;
}

/** How one rank takes part in making new channels. */
export interface Derivation {
  /** The call, such as DUP or SPLIT. */
  readonly name: Operation;
  /** Ranks of one color form a channel, ordered by key and then rank. Undefined joins none. */
  readonly color: number | undefined;
  readonly key: number;
  /** True if every rank gives the same color and key. */
  readonly whole: boolean;
  /** For SUBSET, the only ranks that take part, in their new order. */
  readonly among: readonly number[] | undefined;
  readonly policy: MemoryPolicy;
  /** An allgather over those that take part, for transports that have to agree on the rest themselves. */
  exchange(values: Float64Array): Float64Array;
}

/** A component's answer for one communicator. Without `collectives`, it declines. */
export interface Offer<B extends Located = TypedArray> {
  readonly reason: string;
  readonly collectives?: Collectives<B>;
}

/**
 * One communicator's traffic. Ranks and tags are checked already and never PROC_NULL. Messages
 * between two ranks stay in order, and a send of up to 4 KiB never waits for its receive.
 *
 * A target of undefined asks for a new array of the message's length.
 */
export interface Channel {
  readonly backend: "threads" | "mpi";
  readonly rank: number;
  readonly size: number;
  readonly maxTag: number;
  /** Whether device addresses may pass between ranks: one process, and no rank asserts `host`. */
  readonly sharesDevices: boolean;
  /** Whether every rank is known to run this library. */
  readonly isAllOurs: boolean;
  /** Whether a blocking call stops all progress, so that nothing may be left to start later. */
  readonly blocksOutright: boolean;
  /** Whether a pending receive is written to by address, so that its target must not shrink. */
  readonly exposesTargets: boolean;

  /** Set if it can move scattered host elements without their being packed first. */
  readonly inPlace?: InPlace;

  /** The back end's own collectives. `basic` is for the calls that it leaves to messages. */
  offer(policy: MemoryPolicy, basic: Collectives): Offer & { readonly name: "shared" | "mpi" };

  /**
   * Starts a send, and may block in one whose `mode` does. `count` is the length of `data`, and
   * below, `capacity` that of a target: each read costs 7 ns.
   */
  send(
    data: Located,
    type: ElementType,
    count: number,
    dest: number,
    tag: number,
    mode: SendMode,
  ): Task<void>;
  /** Starts a receive, and may block in it if `blocking`. `verb` names the call in reports. */
  recv(
    target: Located | undefined,
    type: ElementType,
    capacity: number,
    source: number,
    tag: number,
    verb: string,
    blocking: boolean,
  ): Task<Received>;
  probe(source: number, tag: number): Envelope;
  iprobe(source: number, tag: number): Envelope | undefined;

  /** The messages of a collective, which no user's receive matches. They fill their target exactly. */
  sendPart(call: Call, data: TypedArray, dest: number, tag: number): Task<void>;
  recvPart(call: Call, target: TypedArray, source: number, tag: number): Task<Received>;

  /** Messages that match only each other, by which a subset meets. Absent if `derive` needs none. */
  sendAside?(values: Float64Array, dest: number): Task<void>;
  recvAside?(target: Float64Array, source: number, verb: string): Task<Received>;

  /** Collective. Undefined, on every rank, if there is no memory for it. */
  openWindow(shape: WindowShape): WindowMemory | undefined;
  hostname(): string;
  /** The world's number for each rank, where `worldRank` does not give it. */
  worldRanks?(): ArrayLike<number>;

  /** Throws UNSUPPORTED if some ranks are known not to run this library. */
  refuseStrangers?(action: string, because?: string): void;

  /** The number by which reports know one of this channel's ranks. */
  worldRank(rank: number): number;
  /** Collective. */
  derive(derivation: Derivation): Channel | undefined;
  /** Local, and never throws. It is called once no request on the channel is pending. */
  free(): void;
}

/** What a channel offers if its messages take `Scattered` buffers. */
export interface InPlace {
  /** Its collectives take them too from this size on, unless they fold by a user's operation. */
  readonly collectiveBytes: number;
  /** The messages of an exchange, which match each other in order, and nothing else. */
  send(data: Located, type: ElementType, count: number, dest: number, mode: SendMode): Task<void>;
  /** Unless a message has the target's very type and length, it is a MISMATCH and writes nothing. */
  recv(
    target: Located | undefined,
    type: ElementType,
    count: number,
    source: number,
    verb: string,
  ): Task<Received>;
}

/** The error for a block of an exchange that is not what its receiver expects. */
export function wrongPartError(
  verb: string,
  [receiver, expected]: Block,
  [sender, given]: Block,
): MpiError {
  return new MpiError(
    "MISMATCH",
    `Ranks disagree on a collective call: rank ${receiver} expected ${expected} in ${verb}, but rank ${sender} gave ${given}`,
    { rank: receiver },
  );
}

/** A rank of the world, and a type and length as in `Int32Array[4]`. */
type Block = readonly [rank: number, shape: string];

/** The call that a send belongs to. Only "ssend" and "issend" must wait for their receive. */
export type SendMode = "send" | "ssend" | "isend" | "issend" | "sendrecv";

/** What a receive of `count` elements gives as its data. */
export function filledPart(target: Located, capacity: number, count: number): Located {
  return count === capacity || !onHost(target) ? target : target.subarray(0, count);
}

/** Writes a source and tag as in "source 1, any tag". */
export function describeMatch(source: number | string, tag: number): string {
  return `${source === ANY ? "any source" : `source ${source}`}, ${
    tag === ANY ? "any tag" : `tag ${tag}`
  }`;
}

/** The message that each refusal has consumed. */
export const refusedMessages: WeakMap<object, Envelope> = new WeakMap();

function refusal(from: Envelope, code: MpiErrorCode, message: string): MpiError {
  const error = new MpiError(code, message, { rank: rankState.rank });
  refusedMessages.set(error, from);
  return error;
}

export function truncatedError(from: Envelope, type: ElementType, capacity: number): MpiError {
  return refusal(
    from,
    "TRUNCATED",
    `Cannot receive the message from rank ${from.source} with tag ${from.tag}: it has ${
      from.byteLength / type.bytes
    } elements and the target holds ${capacity}; pass a longer target, or ${type.name} itself`,
  );
}

/** The error for a target that no longer holds `count` elements, if it does not. */
export function shrunkError(target: Located, count: number): RangeError | undefined {
  const length = elementCount(target);
  if (length >= count) return undefined;
  return new RangeError(
    `Cannot deliver ${count} elements: the target shrank to ${length} while its request was pending; resize or transfer it afterwards`,
  );
}

export function wrongTypeError(from: Envelope, sent: ElementType, wanted: ElementType): MpiError {
  const name = (type: ElementType) => type === OBJECT ? "an object" : type.name;
  return refusal(
    from,
    "MISMATCH",
    `Cannot receive the message from rank ${from.source} with tag ${from.tag}: it was sent as ${
      name(sent)
    }, but rank ${rankState.rank} receives it as ${name(wanted)}; use one type on both sides`,
  );
}
