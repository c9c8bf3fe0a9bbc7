// Taking a large message, which is still in its sender's buffer.

import { addressOf } from "../../../ffi/libc.ts";
import { shrunkError } from "../../calls/channel.ts";
import { type Located, onHost } from "../../core/buffers.ts";
import { copyElements, type ElementType, type TypedArray } from "../../core/element_types.ts";
import type { MemoryPolicy } from "../../cuda/policy.ts";
import { heap } from "../../runtime/heap.ts";
import { copyOut } from "../../runtime/heap_copy.ts";
import { beginCopy, copyAcross, endCopy, failJob, throwIfStopped } from "../../runtime/job.ts";
import { wake } from "../../runtime/job.ts";
import { onReset, setup } from "../../runtime/rank_state.ts";
import { Scattered } from "../../runtime/scattered.ts";
import { crowded } from "../../runtime/spin.ts";
import * as at from "./cells.ts";
import { type Chore, engine, removeChore, reply } from "./engine.ts";
import { copyMapped, mapAdvertised, mapOwn, unmapAll } from "./mapping.ts";
import {
  copyShare,
  ringOffset,
  sharedPieces,
  STREAM_BYTES,
  streamPieces,
} from "./message_pieces.ts";
import { withBuffer } from "./shared_buffers.ts";

const { words, doubles, load, store } = heap;
const { thread, tuning } = setup;

/** Each stream takes a ring and a look in every poll, so later ones from a sender wait their turn. */
const STREAMS_PER_SENDER = 8;
const streamsBySender = new Map<number, { running: number; first?: Inflow; last?: Inflow }>();
onReset(() => streamsBySender.clear());

export class Inflow implements Chore {
  readonly #target: Located;
  readonly #type: ElementType;
  readonly #deliver: () => void;
  readonly #sender: number;
  readonly #block: number;
  readonly #bytes: number;
  #consumed = 0;
  /** The stream from the same sender that waits behind this one. */
  #next: Inflow | undefined;

  /** Starts on the message in `cell`, which fits `target`, and calls `deliver` when it is there. */
  constructor(
    cell: number,
    target: Located,
    type: ElementType,
    policy: MemoryPolicy,
    deliver: () => void,
  ) {
    this.#target = target;
    this.#type = type;
    this.#deliver = deliver;
    this.#sender = words[cell + at.FROM >> 2]!;
    this.#block = words[cell + at.BLOCK >> 2]!;
    this.#bytes = doubles[cell + at.BYTE_LENGTH >> 3]!;
    const kind = at.kindOf(words[cell >> 2]!), address = doubles[cell + at.ADDRESS >> 3]!;
    const id = doubles[cell + at.BUFFER_ID >> 3]!;
    if (kind === at.STREAMED) this.#queueStream();
    else if (kind === at.IN_SHARED_BUFFER) this.#readSharedBuffer(id, address);
    else {
      if (kind === at.AT_ADDRESS && onHost(target) && address >= 0) {
        this.#pull(addressOf(target), address);
      } else if (address < 0 || target instanceof Scattered) this.#pullScattered(address);
      else this.#copyWithDevice(policy, address, kind === at.ON_DEVICE ? id : undefined);
      this.#finish();
    }
  }

  #pull(to: number, from: number): void {
    const block = this.#block, sender = this.#sender, bytes = this.#bytes;
    if (bytes < tuning.help_bytes || bytes === 0 || crowded || sender === thread) {
      beginCopy();
      copyAcross(to, from, bytes);
      return endCopy();
    }
    reply(sender, at.HELP, block, to);
    // A sender who is busy claims nothing, so this waits only for copies under way.
    const theirs = sharedPieces(bytes) - copyShare(block, to, from, bytes, false);
    for (let looks = 1; load(block + at.HELPED) < theirs; looks++) {
      throwIfStopped();
      if (looks < 65536) Atomics.pause();
      else Atomics.wait(words, block + at.HELPED >> 2, load(block + at.HELPED), 0.05);
    }
  }

  #pullScattered(advertised: number): void {
    const target = this.#target, bytes = this.#bytes;
    const onDevice = !onHost(target) && !(target instanceof Scattered);
    const landing = onDevice ? new Uint8Array(bytes) : target as TypedArray | Scattered;
    beginCopy();
    copyMapped(mapOwn(landing), mapAdvertised(advertised), bytes);
    endCopy();
    unmapAll();
    if (onDevice) target.write(0, mapOwn(landing), bytes, false);
  }

  #copyWithDevice(policy: MemoryPolicy, from: number, fromDevice: number | undefined): void {
    const target = this.#target;
    try {
      if (!onHost(target)) {
        // Before the copy begins, so that a stopped job does not wait for the user's kernels.
        target.settle();
        if (fromDevice !== undefined) policy.connect(fromDevice);
      }
      beginCopy();
      if (onHost(target)) policy.copyFromDevice(addressOf(target), from, this.#bytes);
      else target.write(0, from, this.#bytes, fromDevice !== undefined);
    } catch (error) {
      throw failJob(error);
    }
    endCopy();
  }

  #readSharedBuffer(id: number, byteOffset: number): void {
    const type = this.#type, count = this.#bytes / type.bytes;
    const read = (buffer: SharedArrayBuffer) => {
      const target = this.#target, source = new type.array(buffer, byteOffset, count);
      if (target instanceof Scattered) target.copyFrom(source, 0);
      else copyElements(target as TypedArray, source);
      this.#finish();
    };
    const ask = () => reply(this.#sender, at.WANT_BUFFER, this.#block);
    withBuffer(id, read, ask, () => this.#queueStream());
  }

  #queueStream(): void {
    let streams = streamsBySender.get(this.#sender);
    if (!streams) streamsBySender.set(this.#sender, streams = { running: 0 });
    if (streams.running === STREAMS_PER_SENDER) {
      if (streams.last) streams.last.#next = this;
      else streams.first = this;
      streams.last = this;
      return;
    }
    streams.running++;
    this.#startStream();
    this.advance();
  }

  #startStream(): void {
    if (load(this.#block + at.PRODUCED) === 0) reply(this.#sender, at.WANT_STREAM, this.#block);
    engine.chores.push(this);
  }

  advance(): boolean {
    const target = this.#target, type = this.#type, block = this.#block;
    const total = this.#bytes, pieces = streamPieces(total);
    const produced = load(block + at.PRODUCED), moved = this.#consumed < produced;
    const shrunk = moved && shrunkError(target, total / type.bytes);
    if (shrunk) throw shrunk;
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
    removeChore(this);
    this.#finish();
    const streams = streamsBySender.get(this.#sender)!, next = streams.first;
    if (next) {
      streams.first = next.#next;
      if (next === streams.last) streams.last = undefined;
      next.#startStream();
    } else streams.running--;
    return true;
  }

  #finish(): void {
    reply(this.#sender, at.FINISHED, this.#block);
    if (!onHost(this.#target)) this.#target.finish();
    this.#deliver();
  }
}
