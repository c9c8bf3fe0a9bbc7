// Sending. A small message is copied to the heap and forgotten. A large one is only announced, and
// stays in the caller's buffer until the receiver replies that it has it all.

import { addressOf } from "../../../ffi/libc.ts";
import type { CudaBuffer } from "../../cuda/cuda_buffer.ts";
import * as buffers from "../../core/buffers.ts";
import type { Located } from "../../core/buffers.ts";
import type { ElementType, TypedArray } from "../../core/element_types.ts";
import type { Signature } from "../../core/signature.ts";
import { allocBlock, FOR_MESSAGES, FOR_PROTOCOL, freeBlock } from "../../runtime/blocks.ts";
import { heap } from "../../runtime/heap.ts";
import * as heapCopy from "../../runtime/heap_copy.ts";
import { wake } from "../../runtime/job.ts";
import { onReset, rankState, setup } from "../../runtime/rank_state.ts";
import { Task } from "../../runtime/task.ts";
import * as at from "./cells.ts";
import { sending, streams } from "./engine.ts";
import type { Group } from "./group.ts";
import { copyShare, ringBytes, ringOffset, STREAM_BYTES, streamPieces } from "./pieces.ts";
import * as queues from "./queues.ts";
import { idOfBuffer } from "./shared_buffers.ts";

const { words, doubles, load, store } = heap;
const { elementCount, onHost } = buffers;
const { copyIn } = heapCopy;
const { nextCell, publish } = queues;
const { ffi, thread, tuning } = setup;
const { BLOCK, CONTEXT, EAGER, INLINE, INLINE_BYTES, TAG, packHead } = at;

/** Starts the next cell to a thread. */
export function address(to: number, context: number, tag: number): number {
  const cell = nextCell(to, FOR_MESSAGES);
  words[cell + CONTEXT >> 2] = context;
  words[cell + TAG >> 2] = tag;
  return cell;
}

export function sign(cell: number, call: Signature): void {
  doubles[cell + at.CALL_LENGTH >> 3] = call.length;
  words[cell + at.CALL_WORD >> 2] = call.word;
  words[cell + at.CALL_DETAIL >> 2] = call.detail;
}

/** Sends a message that the heap holds, as part of `call` if there is one. */
export function sendEager(
  to: number,
  context: number,
  tag: number,
  data: Located,
  type: ElementType,
  count: number,
  call: Signature | undefined,
): void {
  const cell = nextCell(to, FOR_MESSAGES), bytes = count * type.bytes;
  const payload = bytes <= INLINE_BYTES ? cell + INLINE : allocBlock(bytes, FOR_MESSAGES);
  if (onHost(data)) copyIn(payload, data, type, 0, count);
  else {
    data.read(0, heap.address + payload, bytes);
    data.finish();
  }
  // The receiver is polling this cache line, and would take it back between writes that are apart.
  if (call !== undefined) sign(cell, call);
  words[cell + CONTEXT >> 2] = context;
  words[cell + TAG >> 2] = tag;
  words[cell + BLOCK >> 2] = payload;
  publish(to, cell, packHead(EAGER, type.code, bytes));
}

/** Rings filled before their receive is known, which saves a round trip but takes memory. */
const EARLY_RINGS = 16;
let rings = 0;
onReset(() => rings = 0);

export class LargeSend extends Task<void> {
  readonly #group: Group;
  readonly #dest: number;
  readonly #to: number;
  readonly #tag: number;
  /** The user's verb, or the collective that this is part of. */
  readonly #call: string | Signature;
  readonly #data: Located;
  readonly #type: ElementType;
  readonly #bytes: number;
  readonly #block: number;
  #address = 0;
  #ring = 0;
  #produced = 0;

  /** Sends `cell`, which has been addressed. */
  constructor(
    cell: number,
    group: Group,
    dest: number,
    data: Located,
    type: ElementType,
    call: string | Signature,
  ) {
    super();
    this.#group = group;
    this.#dest = dest;
    this.#to = group.threads[dest]!;
    this.#tag = words[cell + TAG >> 2]!;
    this.#call = call;
    // A streamed message needs its sender's attention, which that of an isend may not be getting.
    const staged = call === "isend" && !onHost(data) && !group.sharesDevices;
    this.#data = staged ? data.toArray() : data;
    this.#type = type;
    this.#bytes = doubles[cell + at.BYTE_LENGTH >> 3] = elementCount(data) * type.bytes;
    const block = this.#block = allocBlock(at.TRANSFER_BYTES, FOR_MESSAGES);
    words[cell + BLOCK >> 2] = block;
    words[block + at.CLAIMED >> 2] = words[block + at.HELPED >> 2] = 0;
    words[block + at.CONSUMED >> 2] = 0;
    const kind = this.#offer(cell);
    sending.set(block, this);
    publish(this.#to, cell, packHead(kind, type.code, 0));
    if (kind === at.STREAMED && rings < EARLY_RINGS) this.#startStream();
  }

  /** Chooses the protocol, and writes what the receiver needs for it. */
  #offer(cell: number): number {
    const data = this.#data;
    if (!onHost(data)) {
      if (!this.#group.sharesDevices) return at.STREAMED;
      data.settle();
      doubles[cell + at.ADDRESS >> 3] = data.address;
      doubles[cell + at.BUFFER_ID >> 3] = (data as CudaBuffer).device;
      return at.ON_DEVICE;
    }
    if (ffi) {
      doubles[cell + at.ADDRESS >> 3] = this.#address = addressOf(data);
      return at.AT_ADDRESS;
    }
    if (this.#bytes < tuning.shared_buffer_bytes || !(data.buffer instanceof SharedArrayBuffer)) {
      return at.STREAMED;
    }
    doubles[cell + at.ADDRESS >> 3] = data.byteOffset;
    doubles[cell + at.BUFFER_ID >> 3] = idOfBuffer(data.buffer);
    return at.IN_SHARED_BUFFER;
  }

  onReply(cell: number): void {
    switch (at.kindOf(words[cell >> 2]!)) {
      case at.HELP: {
        const target = doubles[cell + at.ADDRESS >> 3]!;
        return void copyShare(this.#block, target, this.#address, this.#bytes, true);
      }
      case at.WANT_BUFFER: {
        const buffer = (this.#data as TypedArray).buffer as SharedArrayBuffer;
        return rankState.relay(this.#to, idOfBuffer(buffer), buffer);
      }
      case at.WANT_STREAM:
        return this.#startStream();
      case at.FINISHED:
        return this.#finish();
    }
  }

  #startStream(): void {
    if (this.#ring !== 0) return;
    const block = this.#block;
    this.#ring = words[block + at.RING >> 2] = allocBlock(ringBytes(this.#bytes), FOR_PROTOCOL);
    rings++;
    streams.add(this);
    this.advance();
  }

  advance(): boolean {
    const data = this.#data, type = this.#type, block = this.#block;
    const pieces = streamPieces(this.#bytes), before = this.#produced;
    const room = Math.min(pieces, load(block + at.CONSUMED) + at.RING_PIECES);
    while (this.#produced < room) {
      const offset = this.#produced * STREAM_BYTES, to = this.#ring + ringOffset(this.#produced);
      const bytes = Math.min(STREAM_BYTES, this.#bytes - offset);
      if (onHost(data)) copyIn(to, data, type, offset / type.bytes, bytes / type.bytes);
      else data.read(offset, heap.address + to, bytes);
      store(block + at.PRODUCED, ++this.#produced);
      wake(this.#to);
    }
    if (this.#produced === pieces) streams.delete(this);
    return this.#produced > before;
  }

  #finish(): void {
    sending.delete(this.#block);
    freeBlock(this.#block, at.TRANSFER_BYTES, thread);
    if (this.#ring !== 0) {
      streams.delete(this);
      freeBlock(this.#ring, ringBytes(this.#bytes), thread);
      rings--;
    }
    if (!onHost(this.#data)) this.#data.finish();
    this.resolve();
  }

  describe(): string {
    const call = this.#call, dest = this.#group.nameRank(this.#dest);
    return `${typeof call === "string" ? call : "send"}(dest ${dest}, tag ${this.#tag})`;
  }

  override missingRanks(): number[] {
    return this.#group.candidates(this.#dest, this.#call);
  }

  override collective(): ReturnType<Task["collective"]> {
    return this.#group.inCollective(this.#call);
  }
}
