import type { MemoryPolicy } from "../cuda/policy.ts";
import { download, PIECE_BYTES, type Span, upload } from "../cuda/staging.ts";
import { type DeviceBuffer, onHost } from "../core/buffers.ts";
import { DENSE } from "../core/cursor.ts";
import { bytesOf, UINT8 } from "../core/element_types.ts";
import { currentDevice } from "../device/device.ts";
import { queueLaidOut } from "../device/strided_copy.ts";
import { addressOfMemory, allocScratch, Memory, retain } from "../memory/memory.ts";
import type { Selection } from "../memory/selection.ts";
import { Scattered } from "../runtime/scattered.ts";
import { runBlocking } from "../runtime/steps.ts";
import type { Handle } from "./handle.ts";
import type { Access } from "../core/layout.ts";

/** Empties or fills a piece, which starts at byte `from` of a transfer, and says how far it got. */
type Move = (piece: Uint8Array, from: number) => number;

/** A caller's buffer as bytes, wherever it lives. Device memory and Regions with gaps pass through pieces. */
export class Payload {
  /** The bytes themselves, if the host may touch them. */
  readonly host: Uint8Array | undefined;
  readonly #elsewhere: DeviceBuffer | undefined;
  readonly #selection: Selection;
  readonly #policy: MemoryPolicy;

  /** Makes the call's one pointer check, or refuses the buffer, as the policy decides. */
  constructor(action: string, policy: MemoryPolicy, selection: Selection) {
    const { base, type, layout } = selection, hasGaps = layout.levels.length > 0;
    let located = policy.locate(action, hasGaps ? base : selection.stretch, type);
    if (hasGaps && onHost(located)) located = selection.within(located);
    if (onHost(located)) this.host = bytesOf(located);
    else this.#elsewhere = located;
    this.#selection = selection;
    this.#policy = policy;
  }

  /** The caller's array that it lies in, if there is one. */
  get view(): ArrayBufferView | undefined {
    return this.host ?? this.#elsewhere!.view;
  }

  /** Keeps a Memory's block from reuse until the returned function is called. */
  retain(): () => void {
    return retain(this.#selection.base);
  }

  /** Fills `target` from the buffer's byte `at` on. */
  copyOut(at: number, target: Uint8Array): void {
    if (this.host) target.set(this.host.subarray(at, at + target.length));
    else if (this.#elsewhere instanceof Scattered) this.#elsewhere.copyTo(target, at);
    else {this.#stage(
        at,
        target.length,
        true,
        (piece, from) => (target.set(piece, from), piece.length),
      );}
  }

  /** Puts `source` in the buffer from its byte `at` on. */
  copyIn(at: number, source: Uint8Array): void {
    if (this.host) return this.host.set(source, at);
    if (this.#elsewhere instanceof Scattered) return this.#elsewhere.copyFrom(source, at);
    this.#stage(at, source.length, false, (piece, from) => {
      piece.set(source.subarray(from, from + piece.length));
      return piece.length;
    });
  }

  /** Moves the buffer to or from an access of its length, and returns the bytes moved. */
  transfer(handle: Handle, access: Access, writing: boolean): number {
    if (this.host) return handle.transfer(access, this.host, writing);
    return this.#stage(0, access.end - access.begin, writing, (piece, from) => {
      const begin = access.begin + from;
      return handle.transfer({ ...access, begin, end: begin + piece.length }, piece, writing);
    });
  }

  /** Has `move` empty or fill each piece, and say how far it got, while the next is copied. */
  #stage(
    at: number,
    byteLength: number,
    outward: boolean,
    move: Move,
  ): number {
    if (byteLength === 0) return 0;
    const buffer = this.#elsewhere!;
    if (buffer instanceof Scattered) return stageScattered(buffer, at, byteLength, outward, move);
    buffer.settle();
    const { layout } = this.#selection, { address } = buffer;
    if (layout.levels.length === 0) {
      return this.#stageSpan({ address: address + at, byteLength }, outward, move);
    }
    using packed = Memory.alloc(Uint8Array, byteLength, { kind: "cuda:device" });
    const stream = currentDevice("copy a Region").transferStream;
    const dense = { address: addressOfMemory(packed), layout: DENSE, position: 0 };
    const spread = { address, layout, position: at };
    if (outward) queueLaidOut(stream, dense, spread, byteLength);
    const moved = this.#stageSpan({ address: dense.address, byteLength }, outward, move);
    if (!outward) queueLaidOut(stream, spread, dense, moved);
    stream.synchronize();
    return moved;
  }

  #stageSpan(span: Span, outward: boolean, move: Move): number {
    const { stats } = this.#policy;
    if (!outward) return runBlocking(upload(span, stats, ({ bytes }, from) => move(bytes, from)));
    runBlocking(download(span, stats, ({ bytes }, from) => void move(bytes, from)));
    return span.byteLength;
  }
}

function stageScattered(
  buffer: Scattered,
  at: number,
  byteLength: number,
  outward: boolean,
  move: Move,
): number {
  using scratch = allocScratch(UINT8, Math.min(byteLength, PIECE_BYTES));
  let done = 0;
  for (let isFull = true; isFull && done < byteLength;) {
    const piece = (scratch.array as Uint8Array).subarray(0, byteLength - done);
    if (outward) buffer.copyTo(piece, at + done);
    const moved = move(piece, done);
    if (!outward) buffer.copyFrom(piece.subarray(0, moved), at + done);
    isFull = moved === piece.length;
    done += moved;
  }
  return done;
}
