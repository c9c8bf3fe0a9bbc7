import { Allocator } from "../../src/memory/allocator.ts";
import type { Chunk, ChunkSource } from "../../src/memory/chunk_source.ts";
import { parseAllocConf } from "../../src/memory/config.ts";
import { Random } from "../support/random.ts";

export const MIB = 2 ** 20;

/** Hands out address ranges with no memory behind them, as a device would. */
export class FakeSource implements ChunkSource {
  readonly held = new Set<Chunk>();
  readonly requests: number[] = [];
  #next = 2 ** 40;

  /** `padding` is what a source that does not trust its own alignment adds to every chunk. */
  constructor(readonly capacity = Infinity, readonly padding = 0) {}

  get heldBytes(): number {
    return [...this.held].reduce((sum, chunk) => sum + chunk.bytes, 0);
  }

  allocate(bytes: number): Chunk | undefined {
    this.requests.push(bytes);
    if (this.capacity < Infinity && this.heldBytes + bytes > this.capacity) return undefined;
    const chunk = { bytes: bytes + this.padding, hugePageBytes: 0, address: this.#next };
    // Chunks touch, so that a merge across two of them would show.
    this.#next += chunk.bytes;
    this.held.add(chunk);
    return chunk;
  }

  release(chunk: Chunk): void {
    if (!this.held.delete(chunk)) throw new Error("A chunk was released twice");
  }
}

export function allocatorOver(source: ChunkSource, settings = ""): Allocator {
  return new Allocator("fake", source, parseAllocConf(settings));
}

/** Allocates 2,000 blocks of 4 KiB to 4 MiB, freeing at random, from exactly sized chunks. */
export function runPaddingTrace(padding: number): { peakFreeBlocks: number; slivers: number } {
  const source = new FakeSource(Infinity, padding);
  const allocator = allocatorOver(source, "chunk_size_mb:0,roundup_power2_divisions:0");
  const random = new Random(35732);
  const live = [];
  let peakFreeBlocks = 0;
  for (let step = 0; step < 2000; step++) {
    live.push(allocator.allocate(4096 * (1 + random.logInt(1023))));
    while (live.length > 0 && random.chance(0.47)) {
      allocator.free(live.splice(random.int(0, live.length - 1), 1)[0]!);
    }
    peakFreeBlocks = Math.max(peakFreeBlocks, allocator.stats().freeBlocks);
  }
  // A sliver is too small for any request of the trace. Best fit hands those out first.
  let slivers = -1;
  for (let freeBlocks = Infinity; allocator.stats().freeBlocks < freeBlocks; slivers++) {
    freeBlocks = allocator.stats().freeBlocks;
    allocator.allocate(1);
  }
  return { peakFreeBlocks, slivers };
}

/**
 * 500 training steps of six layers, 512 to 4,096 wide, on batches of 512 to 1,024 rows. The weights
 * stay live. A step allocates the activations, then a gradient for each as it frees them in reverse.
 */
export function runBatchTrace(divisions: number, seed: number) {
  const allocator = allocatorOver(new FakeSource(), `roundup_power2_divisions:${divisions}`);
  const random = new Random(74213, seed);
  const widths = Array.from({ length: 6 }, () => random.int(512, 4096));
  widths.forEach((width, layer) => allocator.allocate(4 * width * widths.at(layer - 1)!));
  for (let step = 0; step < 500; step++) {
    const batch = random.int(512, 1024);
    const activations = widths.map((width) => allocator.allocate(4 * batch * width));
    for (const activation of activations.reverse()) {
      allocator.free(allocator.allocate(activation.requestedBytes));
      allocator.free(activation);
    }
  }
  return allocator.stats();
}
