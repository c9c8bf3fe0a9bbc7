import { addressOf, hasLibc, platform } from "../../ffi/libc.ts";
import { markAsLibraryBuffer } from "../core/library_buffers.ts";
import type { Chunk, ChunkSource } from "./chunk_source.ts";
import { collectGarbage } from "./collector.ts";
import { reclaimAll } from "./reclaim.ts";
import { machineBytes, MAX_HOST_CHUNKS } from "./system_limits.ts";

/**
 * V8 gives a growable buffer a mapping of its own, where a plain one comes from malloc. So it
 * starts on a page even if its address may not be known, nothing has written to it yet, and advice
 * on it ends with it. This one has no room to grow.
 */
function mapSharedBuffer(bytes: number): SharedArrayBuffer | undefined {
  try {
    return markAsLibraryBuffer(new SharedArrayBuffer(bytes, { maxByteLength: bytes }));
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

/**
 * Without FFI only the collector can release a chunk, and V8 does not count shared buffers: forty
 * of 32 MiB all stayed resident. It does count this private garbage, which kept that to three.
 */
function hurryCollector(bytes: number): void {
  try {
    new ArrayBuffer(bytes);
  } catch {
    // V8 has collected all that it can before it refuses.
  }
}

/** Chunks of ordinary memory, in SharedArrayBuffers that ranks can hand to each other. */
export class HostSource implements ChunkSource {
  readonly capacityBytes = machineBytes();
  readonly maxChunks = MAX_HOST_CHUNKS;
  #released = 0;

  /** Chunks of at least `hugePageBytes` are aligned to it and advised. `Infinity` declines them. */
  constructor(
    private readonly hugePageBytes: number,
    private readonly advise = platform.adviseHugePages,
  ) {}

  allocate(bytes: number): Chunk | undefined {
    // The slack is address space only: nothing touches it.
    const slack = bytes >= this.hugePageBytes ? this.hugePageBytes : 0;
    const buffer = mapSharedBuffer(bytes + slack);
    if (!buffer) return undefined;
    const base = hasLibc() ? addressOf(new Uint8Array(buffer, 0, 1)) : 0;
    const address = slack ? Math.ceil(base / slack) * slack : base;
    const advised = slack > 0 && this.advise?.(address, bytes, true);
    if (this.hugePageBytes === Infinity && base) this.advise?.(address, bytes, false);
    const host = { buffer, byteOffset: address - base };
    return { bytes, hugePageBytes: advised ? bytes : 0, address, host };
  }

  /** With FFI the pages go at once. The mapping stays until no view of it is left. */
  release(chunk: Chunk, viewed: boolean): void {
    if (chunk.address && !viewed) platform.discardPages(chunk.address, chunk.bytes);
    else hurryCollector(chunk.bytes);
    if (++this.#released % Math.ceil(this.maxChunks / 4) > 0) return;
    // Only a collection gives the mappings back, and only when no claim refers to their chunks.
    reclaimAll();
    collectGarbage();
  }
}
