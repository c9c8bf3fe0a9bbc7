import { MpiError } from "../core/errors.ts";
import type { Chunk, ChunkSource, Fence } from "./chunk_source.ts";
import type { AllocatorConfig } from "./config.ts";
import { FreeIndex } from "./free_index.ts";
import { roundSize } from "./round_size.ts";

/** The state of the calling thread's allocator. */
export interface AllocatorStats {
  /** Live bytes, as asked for. */
  requestedBytes: number;
  /** Live bytes, after rounding. */
  allocatedBytes: number;
  /** Bytes held from the system, live or cached. */
  reservedBytes: number;
  /** The most that `reservedBytes` has been. */
  peakReservedBytes: number;
  /** Cached blocks that are ready for reuse. */
  freeBlocks: number;
  /** Chunks taken from the underlying allocator so far. */
  chunkAllocations: number;
  /** Reserved bytes on which madvise(MADV_HUGEPAGE) succeeded. */
  hugePageBytes: number;
}

/** Statistics of an allocator that has done nothing. */
export function emptyStats(): AllocatorStats {
  return {
    requestedBytes: 0,
    allocatedBytes: 0,
    reservedBytes: 0,
    peakReservedBytes: 0,
    freeBlocks: 0,
    chunkAllocations: 0,
    hugePageBytes: 0,
  };
}

/** How much larger than the request a block may be if it is too large to split, as in PyTorch. */
const OVERSIZE_SLACK = 20 * 2 ** 20;

/** The allocator's account of one chunk. */
interface Segment {
  readonly chunk: Chunk;
  /** The block at offset 0, which outlasts every split and merge. */
  first: Block | undefined;
  /** Blocks that are live, or freed but still behind a fence. */
  busyBlocks: number;
  abandoned: boolean;
}

/** A run of bytes in a chunk. Outside this file, only `chunk`, `offset` and `bytes` are read. */
export class Block {
  readonly chunk: Chunk;
  readonly priority = Math.random() * 2 ** 30 | 0;
  isFree = false;
  requestedBytes = 0;
  previous: Block | undefined = undefined;
  next: Block | undefined = undefined;
  left: Block | undefined = undefined;
  right: Block | undefined = undefined;

  /** `place` is the block's offset if the chunks were laid end to end, oldest first. */
  constructor(
    readonly segment: Segment,
    readonly offset: number,
    readonly place: number,
    public bytes: number,
  ) {
    this.chunk = segment.chunk;
  }
}

/** A best-fit caching allocator. It grows by chunks, splits blocks and merges free neighbours. */
export class Allocator {
  readonly #kind: string;
  readonly #source: ChunkSource;
  readonly #config: AllocatorConfig;
  readonly #segments = new Set<Segment>();
  readonly #free = new FreeIndex<Block>();
  readonly #fenced: { block: Block; fence: Fence }[] = [];
  readonly #stats = emptyStats();
  #nextPlace = 0;

  /** `kind` names the memory in error messages. */
  constructor(kind: string, source: ChunkSource, config: AllocatorConfig) {
    this.#kind = kind;
    this.#source = source;
    this.#config = config;
  }

  stats(): AllocatorStats {
    return { ...this.#stats, freeBlocks: this.#free.size };
  }

  /** Throws OUT_OF_MEMORY if there is no room even without the cache. */
  allocate(requestedBytes: number): Block {
    const bytes = roundSize(requestedBytes, this.#config.divisions);
    while (this.#fenced[0]?.fence.passed()) this.#recycle(this.#fenced.shift()!.block);
    const block = this.#takeCached(bytes) ?? this.#grow(Math.max(bytes, this.#config.chunkBytes)) ??
      this.#takeLastResort(bytes);
    if (!block) throw this.#outOfMemory(requestedBytes, bytes);
    if (block.bytes > bytes && bytes < this.#config.maxSplitBytes) this.#split(block, bytes);
    block.requestedBytes = requestedBytes;
    block.segment.busyBlocks++;
    this.#stats.requestedBytes += requestedBytes;
    this.#stats.allocatedBytes += block.bytes;
    return block;
  }

  free(block: Block): void {
    const fence = this.#source.fence?.();
    this.#countAsDead(block);
    if (fence) this.#fenced.push({ block, fence });
    else this.#recycle(block);
  }

  /**
   * Gives up a block that nobody can free any more, but of which views may remain. It is never
   * reused, and its chunk goes to the garbage collector with its last live block. If the source
   * does not allow that, the block stays live.
   */
  abandon(block: Block): void {
    if (!this.#source.garbageCollected) return;
    this.#countAsDead(block);
    block.segment.abandoned = true;
    if (--block.segment.busyBlocks === 0) this.#remove(block.segment);
  }

  /** Waits for the fences, then releases every wholly free chunk. */
  emptyCache(): void {
    this.#passFences();
    for (const segment of this.#segments) {
      if (segment.busyBlocks === 0) this.#remove(segment);
    }
  }

  #countAsDead(block: Block): void {
    this.#stats.requestedBytes -= block.requestedBytes;
    this.#stats.allocatedBytes -= block.bytes;
  }

  #takeCached(bytes: number): Block | undefined {
    const { maxSplitBytes } = this.#config;
    const block = this.#free.bestFit(bytes);
    const tooLarge = bytes < maxSplitBytes ? maxSplitBytes : bytes + OVERSIZE_SLACK;
    if (!block || block.bytes >= tooLarge) return undefined;
    this.#free.delete(block);
    block.isFree = false;
    return block;
  }

  #takeLastResort(bytes: number): Block | undefined {
    this.#passFences();
    const block = this.#takeCached(bytes);
    if (block) return block;
    this.emptyCache();
    const { chunkBytes } = this.#config;
    return (bytes < chunkBytes ? this.#grow(chunkBytes) : undefined) ?? this.#grow(bytes);
  }

  #grow(bytes: number): Block | undefined {
    const stats = this.#stats;
    if (stats.reservedBytes + bytes > this.#config.limitBytes) return undefined;
    const chunk = this.#source.allocate(bytes);
    if (!chunk) return undefined;
    const segment: Segment = { chunk, first: undefined, busyBlocks: 0, abandoned: false };
    segment.first = new Block(segment, 0, this.#nextPlace, chunk.bytes);
    this.#nextPlace += chunk.bytes;
    this.#segments.add(segment);
    stats.chunkAllocations++;
    stats.reservedBytes += chunk.bytes;
    stats.hugePageBytes += chunk.hugePageBytes;
    stats.peakReservedBytes = Math.max(stats.peakReservedBytes, stats.reservedBytes);
    return segment.first;
  }

  #remove(segment: Segment): void {
    for (let block = segment.first; block; block = block.next) {
      if (block.isFree) this.#free.delete(block);
    }
    this.#segments.delete(segment);
    this.#stats.reservedBytes -= segment.chunk.bytes;
    this.#stats.hugePageBytes -= segment.chunk.hugePageBytes;
    if (!segment.abandoned) this.#source.release(segment.chunk);
  }

  #split(block: Block, bytes: number): void {
    const { segment, offset, place, next } = block;
    const rest = new Block(segment, offset + bytes, place + bytes, block.bytes - bytes);
    block.bytes = bytes;
    link(rest, next);
    link(block, rest);
    rest.isFree = true;
    this.#free.add(rest);
  }

  #passFences(): void {
    for (let entry; (entry = this.#fenced.shift());) {
      entry.fence.wait();
      this.#recycle(entry.block);
    }
  }

  #recycle(block: Block): void {
    const { segment, previous, next } = block;
    if (next?.isFree) {
      this.#free.delete(next);
      absorbNext(block);
    }
    if (previous?.isFree) {
      this.#free.delete(previous);
      absorbNext(previous);
      block = previous;
    }
    block.isFree = true;
    this.#free.add(block);
    if (--segment.busyBlocks === 0 && segment.abandoned) this.#remove(segment);
  }

  #outOfMemory(requestedBytes: number, bytes: number): MpiError {
    const { allocatedBytes, reservedBytes } = this.#stats;
    const { limitBytes } = this.#config;
    const rounded = bytes === requestedBytes ? "" : ` (${bytes} after rounding)`;
    const limit = limitBytes === Infinity ? "no limit" : `a limit of ${limitBytes} bytes`;
    const remedy = reservedBytes + bytes > limitBytes
      ? "free some memory or raise limit_mb"
      : "the system has no more, so free some memory or ask for less";
    return new MpiError(
      "OUT_OF_MEMORY",
      `Cannot allocate ${requestedBytes} bytes${rounded} of ${this.#kind} memory: ` +
        `${allocatedBytes} bytes are live and ${reservedBytes - allocatedBytes} cached, ` +
        `with ${limit}; ${remedy}`,
    );
  }
}

function link(block: Block, next: Block | undefined): void {
  block.next = next;
  if (next) next.previous = block;
}

function absorbNext(block: Block): void {
  block.bytes += block.next!.bytes;
  link(block, block.next!.next);
}
