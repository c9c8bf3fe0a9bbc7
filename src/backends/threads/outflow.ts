// Sending a large message. It is only announced, and stays in the caller's buffer until the receiver
// replies that it has it all.

import { addressOf } from "../../../ffi/libc.ts";
import type { SendMode } from "../../calls/channel.ts";
import type { CudaBuffer } from "../../cuda/cuda_buffer.ts";
import { type Located, onHost, viewsAmong } from "../../core/buffers.ts";
import type { ElementType, TypedArray } from "../../core/element_types.ts";
import { allocBlock, FOR_MESSAGES, FOR_PROTOCOL, freeBlock } from "../../runtime/blocks.ts";
import { heap } from "../../runtime/heap.ts";
import { copyPartIn } from "../../runtime/heap_copy.ts";
import { wake } from "../../runtime/job.ts";
import { onReset, rankState, setup } from "../../runtime/rank_state.ts";
import { Scattered } from "../../runtime/scattered.ts";
import { Task } from "../../runtime/task.ts";
import * as at from "./cells.ts";
import { bareCell, type Chore, engine, listen, removeChore, sending } from "./engine.ts";
import type { Group } from "./group.ts";
import { advertise, retract } from "./mapping.ts";
import { copyShare, ringBytes, ringOffset, STREAM_BYTES, streamPieces } from "./message_pieces.ts";
import { publish } from "./queues.ts";
import { idOfBuffer } from "./shared_buffers.ts";

const { words, doubles, load, store } = heap;
const { ffi, thread, tuning } = setup;

/** Rings filled before their receive is known, which saves a round trip but takes memory. */
const EARLY_RINGS = 16;
let rings = 0;
onReset(() => rings = 0);

/** Shorter runs waste much of each cache line that crosses cores, so a sender who waits packs them. */
const PULLED_RUN_BYTES = 256;

export class Outflow extends Task<void> implements Chore {
  readonly #group: Group;
  readonly #dest: number;
  readonly #to: number;
  readonly #tag: number;
  readonly #mode: SendMode;
  readonly #data: Located;
  readonly #type: ElementType;
  readonly #bytes: number;
  readonly #block: number;
  #address = 0;
  #ring = 0;
  #produced = 0;

  constructor(
    group: Group,
    context: number,
    data: Located,
    type: ElementType,
    count: number,
    dest: number,
    tag: number,
    mode: SendMode,
  ) {
    super();
    this.#group = group;
    this.#dest = dest;
    this.#to = group.threads[dest]!;
    this.#tag = tag;
    this.#mode = mode;
    // A streamed message needs its sender's attention, which that of an isend may not be getting.
    const staged = (mode === "isend" || mode === "issend") && !onHost(data) &&
      !group.sharesDevices && !(data instanceof Scattered);
    this.#data = staged ? data.toArray() : data;
    this.#type = type;
    const cell = bareCell(this.#to, FOR_MESSAGES);
    this.#bytes = doubles[cell + at.BYTE_LENGTH >> 3] = count * type.bytes;
    const block = this.#block = allocBlock(at.TRANSFER_BYTES, FOR_MESSAGES);
    words[block + at.CLAIMED >> 2] = words[block + at.HELPED >> 2] = 0;
    words[block + at.CONSUMED >> 2] = 0;
    const kind = this.#offer(cell);
    sending.set(block, this);
    listen(this.#to, 1);
    publish(this.#to, context, tag, at.packHead(kind, type.code, 0), block);
    if (kind === at.STREAMED && rings < EARLY_RINGS) this.#startStream();
  }

  /** Chooses the protocol, and writes what the receiver needs for it. */
  #offer(cell: number): number {
    const data = this.#data;
    if (!onHost(data)) {
      if (data instanceof Scattered) {
        const waits = this.#mode === "send" || this.#mode === "sendrecv";
        if (!ffi || (waits && data.layout.runBytes < PULLED_RUN_BYTES)) return at.STREAMED;
        doubles[cell + at.ADDRESS >> 3] = this.#address = advertise(data);
        return at.AT_ADDRESS;
      }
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
    engine.chores.push(this);
    this.advance();
  }

  advance(): boolean {
    const data = this.#data, type = this.#type, block = this.#block;
    const pieces = streamPieces(this.#bytes), before = this.#produced;
    const room = Math.min(pieces, load(block + at.CONSUMED) + at.RING_PIECES);
    while (this.#produced < room) {
      const offset = this.#produced * STREAM_BYTES, to = this.#ring + ringOffset(this.#produced);
      const bytes = Math.min(STREAM_BYTES, this.#bytes - offset);
      if (onHost(data)) copyPartIn(to, data, type, offset / type.bytes, bytes / type.bytes);
      else data.read(offset, heap.address + to, bytes);
      store(block + at.PRODUCED, ++this.#produced);
      wake(this.#to);
    }
    if (this.#produced === pieces) removeChore(this);
    return this.#produced > before;
  }

  #finish(): void {
    sending.delete(this.#block);
    listen(this.#to, -1);
    freeBlock(this.#block, at.TRANSFER_BYTES, thread);
    if (this.#ring !== 0) {
      if (this.#produced < streamPieces(this.#bytes)) removeChore(this);
      freeBlock(this.#ring, ringBytes(this.#bytes), thread);
      rings--;
    }
    if (!onHost(this.#data)) {
      retract(this.#address);
      this.#data.finish();
    }
    this.resolve();
  }

  describe(): string {
    return `${this.#mode}(dest ${this.#group.nameRank(this.#dest)}, tag ${this.#tag})`;
  }

  override buffers(): ArrayBufferView[] {
    return viewsAmong(this.#data);
  }

  override missingRanks(): number[] {
    return [this.#to];
  }
}
