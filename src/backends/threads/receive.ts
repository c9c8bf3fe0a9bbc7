// Receiving: checking a matched message against its target, and moving the bytes.

import { addressOf } from "../../../ffi/libc.ts";
import * as buffers from "../../core/buffers.ts";
import type { Located } from "../../core/buffers.ts";
import { deserialize } from "../../core/deserialize.ts";
import { copyElements, ELEMENT_TYPES, type ElementType, OBJECT } from "../../core/element_types.ts";
import type { TypedArray } from "../../core/element_types.ts";
import type { MpiError } from "../../core/errors.ts";
import { describeCall, mismatchError, sameCall, type Signature } from "../../core/signature.ts";
import { FOR_PROTOCOL, freeBlock } from "../../runtime/blocks.ts";
import { heap } from "../../runtime/heap.ts";
import * as heapCopy from "../../runtime/heap_copy.ts";
import { beginCopy, copyAcross, endCopy, failJob, failTogether } from "../../runtime/job.ts";
import { throwIfStopped, wake } from "../../runtime/job.ts";
import { watch } from "../../runtime/progress.ts";
import { rankState, setup } from "../../runtime/rank_state.ts";
import { Task } from "../../runtime/task.ts";
import { crowded, relax } from "../../runtime/wait.ts";
import { describeMatch, type Envelope, type Received } from "../../calls/channel.ts";
import { truncatedError, wrongTypeError } from "../../calls/channel.ts";
import * as at from "./cells.ts";
import { reply, streams, unpost } from "./engine.ts";
import type { Group } from "./group.ts";
import type { Mailbox, Posted } from "./mailbox.ts";
import { copyShare, ringOffset, sharedPieces, STREAM_BYTES, streamPieces } from "./pieces.ts";
import { nextCell, publish } from "./queues.ts";
import { borrowBuffer, borrowedBuffer } from "./shared_buffers.ts";

const { words, doubles, load, store } = heap;
const { elementCount, onHost } = buffers;
const { copyOut, heapView } = heapCopy;
const { thread, tuning } = setup;
const { BLOCK, EAGER, INLINE, INLINE_BYTES } = at;

/** The launcher's thread may be busy. After this many ms, two copies beat waiting for its relay. */
const RELAY_PATIENCE = 250;

export function envelopeOf(cell: number, source: number): Envelope {
  const head = words[cell >> 2]!;
  const byteLength = at.kindOf(head) === EAGER
    ? at.eagerBytesOf(head)
    : doubles[cell + at.BYTE_LENGTH >> 3]!;
  return { source, tag: words[cell + at.TAG >> 2]!, byteLength };
}

export function signatureOf(cell: number): Signature {
  return {
    word: words[cell + at.CALL_WORD >> 2]!,
    length: doubles[cell + at.CALL_LENGTH >> 3]!,
    detail: words[cell + at.CALL_DETAIL >> 2]!,
    index: words[cell + at.TAG >> 2]! >> 1,
  };
}

/** Takes the payload of an EAGER cell that fits its target, and returns the data received. */
export function receiveEager(
  cell: number,
  from: number,
  target: Located | undefined,
  type: ElementType,
  count: number,
): unknown {
  const bytes = count * type.bytes;
  const payload = bytes <= INLINE_BYTES ? cell + INLINE : words[cell + BLOCK >> 2]!;
  let data: unknown = target;
  if (target === undefined) {
    if (type === OBJECT) data = deserialize(heapView(type, payload, count) as Uint8Array);
    else copyOut(data = new type.array(count), type, 0, payload, count);
  } else if (onHost(target)) copyOut(target, type, 0, payload, count);
  else {
    target.write(0, heap.address + payload, bytes, false);
    target.finish();
  }
  if (bytes > INLINE_BYTES) freeBlock(payload, bytes, from);
  return data;
}

export class Receive extends Task<Received> implements Posted {
  readonly from: number;
  readonly tag: number;
  order = 0;
  withdrawn = false;
  nextWithKey: Posted | undefined = undefined;
  previousWithKey: Posted | undefined = undefined;

  readonly #group: Group;
  readonly #mailbox: Mailbox;
  readonly #source: number;
  /** The user's verb, or the collective that this is part of. */
  readonly #call: string | Signature;
  readonly #type: ElementType;
  #target: Located | undefined;
  // Known once it has matched.
  #envelope: Envelope | undefined;
  #sender = 0;
  #block = 0;
  #consumed = 0;

  constructor(
    group: Group,
    mailbox: Mailbox,
    target: Located | undefined,
    type: ElementType,
    source: number,
    tag: number,
    call: string | Signature,
  ) {
    super();
    this.from = group.threadOf(source);
    this.tag = tag;
    this.#group = group;
    this.#mailbox = mailbox;
    this.#source = source;
    this.#call = call;
    this.#type = type;
    this.#target = target;
  }

  accept(cell: number, from: number): void {
    const head = words[cell >> 2]!, kind = at.kindOf(head), type = this.#type;
    const envelope = this.#envelope = envelopeOf(cell, this.#group.ranks[from]!);
    const bytes = envelope.byteLength, block = this.#block = words[cell + BLOCK >> 2]!;
    this.#sender = from;
    const refusal = this.#check(cell, ELEMENT_TYPES[at.typeCodeOf(head)]!, envelope);
    if (refusal) {
      if (kind !== EAGER) reply(from, at.FINISHED, block);
      else if (bytes > INLINE_BYTES) freeBlock(block, bytes, from);
      return void this.reject(refusal);
    }
    if (kind === EAGER) {
      return this.#deliver(receiveEager(cell, from, this.#target, type, bytes / type.bytes));
    }
    const target = this.#target ??= new type.array(bytes / type.bytes);
    const address = doubles[cell + at.ADDRESS >> 3]!;
    if (kind === at.STREAMED) return this.#startStream();
    if (kind === at.IN_SHARED_BUFFER) {
      return this.#readSharedBuffer(doubles[cell + at.BUFFER_ID >> 3]!, address);
    }
    if (kind === at.AT_ADDRESS && onHost(target)) this.#pull(addressOf(target), address, bytes);
    else this.#copyWithDevice(target, cell, bytes, kind === at.ON_DEVICE);
    this.#finish();
  }

  /** Why a user's message cannot be delivered, if so. A collective's disagreement stops the job. */
  #check(cell: number, sent: ElementType, envelope: Envelope): MpiError | undefined {
    const call = this.#call, type = this.#type, count = envelope.byteLength / sent.bytes;
    const capacity = this.#target === undefined ? count : elementCount(this.#target);
    if (typeof call === "string") {
      if (sent !== type) return wrongTypeError(envelope, sent, type);
      return count > capacity ? truncatedError(envelope, type, capacity) : undefined;
    }
    const theirs = signatureOf(cell);
    if (!sameCall(call, theirs)) {
      throw failTogether(mismatchError([thread, call], [this.#sender, theirs]));
    }
    if (count === capacity && sent === type) return undefined;
    throw failTogether(mismatchError(
      [thread, `expected ${capacity} elements in ${describeCall(call)}`],
      [this.#sender, `gave ${count} elements in ${describeCall(theirs)}`],
    ));
  }

  #pull(to: number, from: number, bytes: number): void {
    const block = this.#block, sender = this.#sender;
    if (bytes < tuning.help_bytes || bytes === 0 || crowded || sender === thread) {
      beginCopy();
      copyAcross(to, from, bytes);
      return endCopy();
    }
    const cell = nextCell(sender, FOR_PROTOCOL);
    words[cell + BLOCK >> 2] = block;
    doubles[cell + at.ADDRESS >> 3] = to;
    publish(sender, cell, at.HELP);
    // A sender who is busy claims nothing, so this waits only for copies under way.
    const theirs = sharedPieces(bytes) - copyShare(block, to, from, bytes, false);
    for (let round = 0; load(block + at.HELPED) < theirs; round++) {
      throwIfStopped();
      relax(round);
    }
  }

  #copyWithDevice(target: Located, cell: number, bytes: number, fromDevice: boolean): void {
    const from = doubles[cell + at.ADDRESS >> 3]!, { policy } = this.#group;
    try {
      if (!onHost(target)) {
        // Before the copy begins, so that a stopped job does not wait for the user's kernels.
        target.settle();
        if (fromDevice) policy.connect(doubles[cell + at.BUFFER_ID >> 3]!);
      }
      beginCopy();
      if (onHost(target)) policy.copyFromDevice(addressOf(target), from, bytes);
      else target.write(0, from, bytes, fromDevice);
    } catch (error) {
      throw failJob(error);
    }
    endCopy();
  }

  #readSharedBuffer(id: number, byteOffset: number): void {
    const type = this.#type, count = this.#envelope!.byteLength / type.bytes;
    const tryCopy = () => {
      const buffer = borrowedBuffer(id);
      if (!buffer) return false;
      copyElements(this.#target as TypedArray, new type.array(buffer, byteOffset, count));
      this.#finish();
      return true;
    };
    if (tryCopy()) return;
    reply(this.#sender, at.WANT_BUFFER, this.#block);
    const deadline = performance.now() + RELAY_PATIENCE;
    const stop = watch(() => {
      rankState.readMail(borrowBuffer);
      if (!tryCopy()) {
        if (performance.now() < deadline) return false;
        this.#startStream();
      }
      stop();
      return true;
    });
  }

  #startStream(): void {
    if (load(this.#block + at.PRODUCED) === 0) reply(this.#sender, at.WANT_STREAM, this.#block);
    streams.add(this);
    this.advance();
  }

  advance(): boolean {
    const target = this.#target!, type = this.#type, block = this.#block;
    const total = this.#envelope!.byteLength, pieces = streamPieces(total);
    const produced = load(block + at.PRODUCED), moved = this.#consumed < produced;
    while (this.#consumed < produced) {
      const offset = this.#consumed * STREAM_BYTES, bytes = Math.min(STREAM_BYTES, total - offset);
      const from = words[block + at.RING >> 2]! + ringOffset(this.#consumed++);
      if (onHost(target)) copyOut(target, type, offset / type.bytes, from, bytes / type.bytes);
      else target.write(offset, heap.address + from, bytes, false);
      if (this.#consumed + at.RING_PIECES > pieces) continue;
      store(block + at.CONSUMED, this.#consumed);
      wake(this.#sender);
    }
    if (this.#consumed < pieces) return moved;
    streams.delete(this);
    this.#finish();
    return true;
  }

  #finish(): void {
    const target = this.#target!;
    reply(this.#sender, at.FINISHED, this.#block);
    if (!onHost(target)) target.finish();
    this.#deliver(this.#type === OBJECT ? deserialize(target as Uint8Array) : target);
  }

  #deliver(data: unknown): void {
    const { source, tag, byteLength } = this.#envelope!;
    this.resolve({ data, source, tag, count: byteLength / this.#type.bytes });
  }

  override cancel(): boolean {
    if (this.withdrawn) return false;
    unpost(this.#mailbox, this);
    return true;
  }

  describe(): string {
    const verb = typeof this.#call === "string" ? this.#call : "recv";
    return `${verb}(${describeMatch(this.#group.nameRank(this.#source), this.tag)})`;
  }

  override missingRanks(): number[] {
    return this.#group.candidates(this.#envelope?.source ?? this.#source, this.#call);
  }

  override collective(): ReturnType<Task["collective"]> {
    return this.#group.inCollective(this.#call);
  }
}
