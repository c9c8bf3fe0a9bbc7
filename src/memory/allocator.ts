import { MpiError } from "../core/errors.ts";
import type { Chunk, ChunkSource, Fence } from "./chunk_source.ts";
import type { AllocatorConfig } from "./config.ts";
import { FreeIndex } from "./free_index.ts";
import { reclaimAll, reclaimIfLarge } from "./reclaim.ts";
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

/** The cache may grow to this many times the most that was ever live, and always to this size. */
const CACHE_FACTOR = 1.75;
const CACHE_FLOOR_BYTES = 64 * 2 ** 20;

/** A block under this size never comes from a larger one's chunk, which it would keep from release. */
const SMALL_BYTES = 2 ** 20;

/** The allocator's account of one chunk. */
interface Segment {
  readonly chunk: Chunk;
  /** Where its free blocks are listed. */
  readonly free: FreeIndex<Block>;
  /** The block at offset 0, which outlasts every split and merge. */
  first: Block | undefined;
  /** Blocks that are live, or freed but still behind a fence. */
  busyBlocks: number;
  /** Blocks that are freed, but may still be viewed. */
  retiredBlocks: number;
}

/** A run of bytes in a chunk. Outside this file, only `holder` is written. */
export class Block {
  readonly chunk: Chunk;
  readonly priority = Math.random() * 2 ** 30 | 0;
  isFree = false;
  requestedBytes = 0;
  /** What keeps it from reuse, in the words of OUT_OF_MEMORY. */
  holder = "";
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
  /** The free blocks of the chunks for small blocks, and of the others. */
  readonly #small = new FreeIndex<Block>();
  readonly #large = new FreeIndex<Block>();
  readonly #fenced: { block: Block; fence: Fence }[] = [];
  readonly #stats = emptyStats();
  readonly #limitBytes: number;
  readonly #maxChunks: number;
  #nextPlace = 0;
  /** Of the chunks with no busy block. */
  #idleBytes = 0;
  /** Since the cache was last emptied. */
  #mostLiveBytes = 0;

  /** `kind` names the memory in error messages. */
  constructor(kind: string, source: ChunkSource, config: AllocatorConfig) {
    this.#kind = kind;
    this.#source = source;
    this.#config = config;
    const { limitBytes } = config;
    this.#limitBytes = limitBytes < Infinity ? limitBytes : source.capacityBytes ?? Infinity;
    this.#maxChunks = source.maxChunks ?? Infinity;
  }

  stats(): AllocatorStats {
    if (this.#source.unpark) this.#forgetLost();
    return { ...this.#stats, freeBlocks: this.#small.size + this.#large.size };
  }

  /** Throws OUT_OF_MEMORY if there is no room even without the cache, dropped blocks and rounding. */
  allocate(requestedBytes: number): Block {
    let bytes = roundSize(requestedBytes, this.#config.divisions);
    const block = this.#takeCached(bytes) ?? this.#takeNew(bytes) ?? this.#takeLastResort(bytes) ??
      this.#takeExact(bytes = roundSize(requestedBytes, 0));
    if (!block) throw this.#outOfMemory(requestedBytes);
    if (block.bytes > bytes && bytes < this.#config.maxSplitBytes) this.#split(block, bytes);
    block.requestedBytes = requestedBytes;
    block.holder = "the library's working space";
    if (block.segment.busyBlocks++ === 0) this.#idleBytes -= block.chunk.bytes;
    this.#stats.requestedBytes += requestedBytes;
    this.#stats.allocatedBytes += block.bytes;
    this.#mostLiveBytes = Math.max(this.#mostLiveBytes, this.#stats.requestedBytes);
    return block;
  }

  free(block: Block): void {
    const fence = this.#source.fence?.();
    this.#countAsDead(block);
    if (fence) this.#fenced.push({ block, fence });
    else this.#recycle(block);
  }

  /**
   * Frees a block of which views may remain. It is not reused before `reinstate`, but does not keep
   * its chunk here: the views do that for themselves.
   */
  retire(block: Block): void {
    this.#countAsDead(block);
    block.holder = "views of freed Memory";
    block.segment.retiredBlocks++;
    this.#leave(block.segment);
  }

  /** Lets a retired block be reused, now that its views have gone. */
  reinstate(block: Block): void {
    block.segment.retiredBlocks--;
    if (this.#segments.has(block.segment)) this.#merge(block);
  }

  /** Waits for the fences, then releases every wholly free chunk. */
  emptyCache(): void {
    this.#mostLiveBytes = 0;
    this.#passFences();
    for (const segment of this.#segments) {
      if (segment.busyBlocks === 0) this.#remove(segment);
    }
  }

  /** Forgets the chunks that other ranks have released. */
  #forgetLost(): void {
    for (const segment of this.#segments) {
      if (segment.busyBlocks > 0) continue;
      if (this.#source.unpark!(segment.chunk)) this.#source.park!(segment.chunk);
      else this.#forget(segment);
    }
  }

  #countAsDead(block: Block): void {
    this.#stats.requestedBytes -= block.requestedBytes;
    this.#stats.allocatedBytes -= block.bytes;
  }

  #takeCached(bytes: number): Block | undefined {
    while (this.#fenced[0]?.fence.passed()) this.#recycle(this.#fenced.shift()!.block);
    return this.#takeFrom(this.#small, bytes) ??
      (bytes < SMALL_BYTES ? undefined : this.#takeFrom(this.#large, bytes));
  }

  #takeFrom(free: FreeIndex<Block>, bytes: number): Block | undefined {
    const { maxSplitBytes } = this.#config;
    const block = free.bestFit(bytes);
    const tooLarge = bytes < maxSplitBytes ? maxSplitBytes : bytes + OVERSIZE_SLACK;
    if (!block || block.bytes >= tooLarge) return undefined;
    if (block.segment.busyBlocks === 0 && this.#source.unpark?.(block.chunk) === false) {
      this.#forget(block.segment);
      return this.#takeFrom(free, bytes);
    }
    free.delete(block);
    block.isFree = false;
    return block;
  }

  #takeNew(bytes: number): Block | undefined {
    reclaimIfLarge();
    const block = this.#takeCached(bytes);
    if (block) return block;
    this.#releaseOutgrown(bytes);
    return this.#grow(bytes, this.#chunkBytesFor(bytes));
  }

  #takeLastResort(bytes: number): Block | undefined {
    reclaimAll();
    this.#passFences();
    const block = this.#takeCached(bytes);
    if (block) return block;
    this.emptyCache();
    this.#source.releaseParked?.();
    const chunkBytes = this.#chunkBytesFor(bytes);
    return (bytes < chunkBytes ? this.#grow(bytes, chunkBytes) : undefined) ?? this.#grow(bytes);
  }

  #takeExact(bytes: number): Block | undefined {
    return this.#takeCached(bytes) ?? this.#grow(bytes) ?? this.#takeFrom(this.#large, bytes);
  }

  /** Keeps growth in bounds by releasing idle chunks that are too small for the request. */
  #releaseOutgrown(bytes: number): void {
    const mostLive = Math.max(this.#mostLiveBytes, this.#stats.requestedBytes + bytes);
    const allowed = Math.max(CACHE_FLOOR_BYTES, CACHE_FACTOR * mostLive) - bytes;
    for (const segment of this.#segments) {
      if (this.#idleBytes === 0 || this.#stats.reservedBytes <= allowed) return;
      if (segment.busyBlocks === 0 && segment.chunk.bytes < bytes) this.#remove(segment);
    }
  }

  /** Once there are many chunks, each adds an eighth to the whole, so that few more are needed. */
  #chunkBytesFor(bytes: number): number {
    const { chunkBytes, maxSplitBytes } = this.#config;
    const least = Math.max(bytes, chunkBytes);
    if (this.#segments.size < this.#maxChunks / 16) return least;
    const wanted = Math.min(this.#stats.reservedBytes / 8, maxSplitBytes - 1);
    return least * Math.max(1, Math.floor(wanted / least));
  }

  #grow(blockBytes: number, bytes: number = blockBytes): Block | undefined {
    const stats = this.#stats;
    if (stats.reservedBytes + bytes > this.#limitBytes) return undefined;
    if (this.#segments.size >= this.#maxChunks) return undefined;
    const chunk = this.#source.allocate(bytes);
    if (!chunk) return undefined;
    const isSmall = blockBytes < SMALL_BYTES || bytes <= this.#config.chunkBytes;
    const free = isSmall ? this.#small : this.#large;
    const segment: Segment = { chunk, free, first: undefined, busyBlocks: 0, retiredBlocks: 0 };
    segment.first = new Block(segment, 0, this.#nextPlace, chunk.bytes);
    this.#nextPlace += chunk.bytes;
    this.#segments.add(segment);
    this.#idleBytes += chunk.bytes;
    stats.chunkAllocations++;
    stats.reservedBytes += chunk.bytes;
    stats.hugePageBytes += chunk.hugePageBytes;
    stats.peakReservedBytes = Math.max(stats.peakReservedBytes, stats.reservedBytes);
    return segment.first;
  }

  #remove(segment: Segment): void {
    this.#forget(segment);
    if (this.#source.unpark?.(segment.chunk) === false) return;
    this.#source.release(segment.chunk, segment.retiredBlocks > 0);
  }

  #forget(segment: Segment): void {
    for (let block = segment.first; block; block = block.next) {
      if (block.isFree) segment.free.delete(block);
    }
    this.#segments.delete(segment);
    this.#idleBytes -= segment.chunk.bytes;
    this.#stats.reservedBytes -= segment.chunk.bytes;
    this.#stats.hugePageBytes -= segment.chunk.hugePageBytes;
  }

  #split(block: Block, bytes: number): void {
    const { segment, offset, place, next } = block;
    const rest = new Block(segment, offset + bytes, place + bytes, block.bytes - bytes);
    block.bytes = bytes;
    link(rest, next);
    link(block, rest);
    rest.isFree = true;
    segment.free.add(rest);
  }

  #passFences(): void {
    for (let entry; (entry = this.#fenced.shift());) {
      entry.fence.wait();
      this.#recycle(entry.block);
    }
  }

  #recycle(block: Block): void {
    this.#merge(block);
    this.#leave(block.segment);
  }

  #merge(block: Block): void {
    const { previous, next, segment: { free } } = block;
    if (next?.isFree) {
      free.delete(next);
      absorbNext(block);
    }
    if (previous?.isFree) {
      free.delete(previous);
      absorbNext(previous);
      block = previous;
    }
    block.isFree = true;
    free.add(block);
  }

  #leave(segment: Segment): void {
    if (--segment.busyBlocks > 0) return;
    this.#idleBytes += segment.chunk.bytes;
    this.#source.park?.(segment.chunk);
  }

  #outOfMemory(requestedBytes: number): MpiError {
    const { allocatedBytes, reservedBytes } = this.#stats;
    const limit = this.#limitBytes === Infinity
      ? "no limit"
      : `a limit of ${this.#limitBytes} bytes`;
    const remedy = this.#segments.size >= this.#maxChunks
      ? `its ${this.#segments.size} chunks use up this rank's share of the system's mappings, ` +
        "so free some memory, or raise chunk_size_mb and max_split_size_mb"
      : reservedBytes + requestedBytes > this.#config.limitBytes
      ? "free some memory or raise limit_mb"
      : "the system has no more, so free some memory or ask for less";
    return new MpiError(
      "OUT_OF_MEMORY",
      `Cannot allocate ${requestedBytes} bytes of ${this.#kind} memory: ` +
        `${allocatedBytes} bytes are live and ${reservedBytes - allocatedBytes} cached, ` +
        `with ${limit}${describeHolders(this.#segments)}; ${remedy}`,
    );
  }
}

/** Totals the blocks that are not free by what holds them, most bytes first. */
function describeHolders(segments: Iterable<Segment>): string {
  const blocks: Block[] = [];
  for (const { first } of segments) {
    for (let block = first; block; block = block.next) if (!block.isFree) blocks.push(block);
  }
  const totals = [...Map.groupBy(blocks, (block) => block.holder)]
    .map(([holder, held]) => ({ holder, held, bytes: held.reduce((sum, b) => sum + b.bytes, 0) }))
    .sort((a, b) => b.bytes - a.bytes)
    .map(({ holder, held, bytes }) =>
      `${holder}: ${bytes} bytes in ${held.length} block${held.length > 1 ? "s" : ""}`
    );
  return totals.length > 0 ? ` (${totals.join("; ")})` : "";
}

function link(block: Block, next: Block | undefined): void {
  block.next = next;
  if (next) next.previous = block;
}

function absorbNext(block: Block): void {
  block.bytes += block.next!.bytes;
  link(block, block.next!.next);
}
