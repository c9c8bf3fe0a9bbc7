// Moves device memory to and from the host through pinned pieces. While the host works on one
// piece, the device copies the next.

import { currentDevice, streamInUse } from "../device/device.ts";
import { DeviceTask } from "../device/device_task.ts";
import type { Marker, Stream } from "../device/stream.ts";
import type { Allocator, Block } from "../memory/allocator.ts";
import { scratchAllocator } from "../memory/cuda_kinds.ts";
import type { Steps } from "../runtime/steps.ts";
import { setup } from "../runtime/rank_state.ts";
import type { Task } from "../runtime/task.ts";

/** The size of a full piece: a whole number of elements of every type. */
export const PIECE_BYTES: number = Math.max(64, setup.tuning.staging_bytes & ~63);

/** Where staged bytes are counted. */
export interface StagingCounter {
  stagedBytes: number;
}

/** Pinned host memory. */
export interface Piece {
  readonly bytes: Uint8Array;
  readonly address: number;
}

/** Ends when the work that is on `cuda.stream` now is complete. */
export function earlierWork(): Task<void> {
  return new DeviceTask(streamInUse()?.markIfBusy());
}

interface Slot {
  readonly block: Block;
  /** The end of the last copy to or from the block. */
  copied: Marker | undefined;
}

/** Two pinned blocks that successive pieces take in turn, and the copies that use them. */
export class Stager implements Disposable {
  readonly #counter: StagingCounter;
  readonly #stream: Stream;
  readonly #allocator: Allocator;
  readonly #slots: Slot[] = [];
  readonly #slotBytes: number;
  /** Copies that have been queued and that nobody has waited for. */
  #inFlight = 0;

  /** No piece may be longer than `slotBytes`. */
  constructor(counter: StagingCounter, slotBytes: number) {
    const device = currentDevice("stage device memory");
    this.#counter = counter;
    this.#stream = device.transferStream;
    this.#allocator = scratchAllocator("cuda:host", device);
    this.#slotBytes = slotBytes;
  }

  /** The memory of piece `index`, which pieces `index ± 2` share. */
  piece(index: number, length: number): Piece {
    const { chunk, offset } = this.#slot(index).block;
    const bytes = new Uint8Array(chunk.host!.buffer, offset, length);
    return { bytes, address: this.addressOf(index) };
  }

  addressOf(index: number): number {
    const { chunk, offset } = this.#slot(index).block;
    return chunk.address + offset;
  }

  /** Starts copying from the device into a piece. */
  fetch(index: number, from: number, bytes: number): void {
    this.#copy(index, this.addressOf(index), from, bytes);
  }

  /** Starts copying a piece to the device. */
  store(index: number, to: number, bytes: number): void {
    this.#copy(index, to, this.addressOf(index), bytes);
  }

  /** Waits until the host may touch a piece. */
  *ready(index: number): Steps {
    const slot = this.#slots[index % 2];
    if (!slot?.copied) return;
    yield new DeviceTask(slot.copied);
    this.#settle(slot);
  }

  /** As `ready`, for where other operations must not advance meanwhile. */
  readyNow(index: number): void {
    const slot = this.#slots[index % 2];
    if (!slot?.copied) return;
    slot.copied.wait();
    this.#settle(slot);
  }

  [Symbol.dispose](): void {
    if (this.#inFlight > 0) this.#stream.drain();
    for (const { block } of this.#slots.splice(0)) this.#allocator.free(block);
  }

  #slot(index: number): Slot {
    while (this.#slots.length <= index % 2) {
      this.#slots.push({ block: this.#allocator.allocate(this.#slotBytes), copied: undefined });
    }
    return this.#slots[index % 2]!;
  }

  #copy(index: number, to: number, from: number, bytes: number): void {
    this.#inFlight++;
    this.#stream.copy(to, from, bytes);
    this.#slot(index).copied = this.#stream.mark();
    this.#counter.stagedBytes += bytes;
  }

  #settle(slot: Slot): void {
    slot.copied = undefined;
    this.#inFlight--;
  }
}

/** Device memory to stage. Earlier work on it must be complete: see `earlierWork`. */
export interface Span {
  readonly address: number;
  readonly byteLength: number;
}

/** Hands `consume` the span's bytes in order. A piece is valid until `consume` has finished. */
export function* download(
  { address, byteLength }: Span,
  counter: StagingCounter,
  consume: (piece: Piece, byteOffset: number) => Steps | void,
): Steps {
  using stager = new Stager(counter, Math.min(byteLength, PIECE_BYTES));
  const lengthAt = (offset: number) => Math.min(byteLength - offset, PIECE_BYTES);
  if (byteLength > 0) stager.fetch(0, address, lengthAt(0));
  for (let index = 0, offset = 0; offset < byteLength; index++, offset += PIECE_BYTES) {
    const next = offset + PIECE_BYTES;
    if (next < byteLength) stager.fetch(index + 1, address + next, lengthAt(next));
    yield* stager.ready(index);
    yield* consume(stager.piece(index, lengthAt(offset)), offset) ?? [];
  }
}

/**
 * Fills the span from pieces, of which `produce` says how many bytes it has filled. A short piece
 * is the last. Returns the number of bytes that reached the device.
 */
export function* upload(
  { address, byteLength }: Span,
  counter: StagingCounter,
  produce: (piece: Piece, byteOffset: number) => Steps<number> | number,
): Steps<number> {
  using stager = new Stager(counter, Math.min(byteLength, PIECE_BYTES));
  let offset = 0;
  for (let index = 0; offset < byteLength && offset === index * PIECE_BYTES; index++) {
    yield* stager.ready(index);
    const outcome = produce(
      stager.piece(index, Math.min(byteLength - offset, PIECE_BYTES)),
      offset,
    );
    const filled = typeof outcome === "number" ? outcome : yield* outcome;
    if (filled > 0) stager.store(index, address + offset, filled);
    offset += filled;
  }
  yield* stager.ready(0);
  yield* stager.ready(1);
  return offset;
}
