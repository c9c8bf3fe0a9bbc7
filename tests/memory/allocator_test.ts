import { assert, assertEquals, assertLess, assertThrows } from "@std/assert";
import { MpiError } from "../../src/core/errors.ts";
import { parseAllocConf } from "../../src/memory/config.ts";
import { FreeIndex } from "../../src/memory/free_index.ts";
import { roundSize } from "../../src/memory/round_size.ts";
import { Random } from "../support/random.ts";
import { allocatorOver, FakeSource, MIB, runBatchTrace, runPaddingTrace } from "./fake_source.ts";

const addressOf = (block) => block.chunk.address + block.offset;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** The model: what is free is whatever the live blocks leave of each chunk. */
function gapsIn(source, live) {
  const gaps = [];
  for (const chunk of source.held) {
    let end = 0;
    const blocks = live.filter((entry) => entry.chunk === chunk).sort((a, b) =>
      a.offset - b.offset
    );
    for (const { offset, bytes } of [...blocks, { offset: chunk.bytes, bytes: 0 }]) {
      assert(offset >= end, "blocks overlap, or leave their chunk");
      if (offset > end) gaps.push({ address: chunk.address + end, bytes: offset - end });
      end = offset + bytes;
    }
  }
  return gaps.sort((a, b) => a.bytes - b.bytes || a.address - b.address);
}

Deno.test("a small block does not keep a large chunk from being released", () => {
  const allocator = allocatorOver(new FakeSource(), "limit_mb:100");
  allocator.free(allocator.allocate(64 * MIB));
  allocator.allocate(1024);
  assertEquals(allocator.allocate(80 * MIB).bytes, 80 * MIB);
  assertEquals(allocator.stats().reservedBytes, 82 * MIB);
});

Deno.test("Allocator matches a simple model on random traces", () => {
  for (let seed = 0; seed < 40; seed++) {
    const random = new Random(seed);
    const settings = [
      `roundup_power2_divisions:${random.pick([0, 1, 2, 4, 8])}`,
      `chunk_size_mb:${random.pick([0, 1, 16])}`,
      random.pick(["", "max_split_size_mb:20"]),
      random.pick(["", "limit_mb:100"]),
    ].join();
    const { divisions, maxSplitBytes, limitBytes, chunkBytes } = parseAllocConf(settings);
    const source = new FakeSource(random.pick([Infinity, 150 * MIB]));
    const allocator = allocatorOver(source, settings);
    const live = [], forSmall = new Set();
    let peak = 0;
    for (let step = 0; step < 300; step++) {
      if (random.chance(0.02)) {
        allocator.emptyCache();
        assertEquals(source.held.size, new Set(live.map((entry) => entry.chunk)).size);
      } else if (live.length > 0 && random.chance(0.45)) {
        allocator.free(live.splice(random.int(0, live.length - 1), 1)[0].block);
      } else {
        const requested = random.logInt(80 * MIB);
        const inUse = new Set(live.map((entry) => entry.chunk));
        const room = Math.min(limitBytes, source.capacity) - sum([...inUse].map((c) => c.bytes));
        const bestIn = (chunks, bytes) => {
          const tooLarge = bytes < maxSplitBytes ? maxSplitBytes : bytes + 20 * MIB;
          const gap = gapsIn({ held: chunks }, live).find((gap) => gap.bytes >= bytes);
          return gap?.bytes < tooLarge ? gap : undefined;
        };
        const bestFit = (held, bytes, isLastResort = false) => {
          const { true: small = [], false: large = [] } = Object.groupBy(
            held,
            (chunk) => forSmall.has(chunk),
          );
          return bestIn(small, bytes) ??
            (bytes >= MIB || isLastResort ? bestIn(large, bytes) : undefined);
        };
        let bytes = roundSize(requested, divisions), best = bestFit(source.held, bytes);
        if (!best && bytes > room) {
          best = bestFit(inUse, bytes = roundSize(requested, 0), bytes > room);
        }
        if (!best && bytes > room) {
          assertEquals(assertThrows(() => allocator.allocate(requested)).code, "OUT_OF_MEMORY");
          continue;
        }
        const block = allocator.allocate(requested);
        if (!best && (bytes < MIB || block.chunk.bytes <= chunkBytes)) forSmall.add(block.chunk);
        if (best) assertEquals(addressOf(block), best.address, `best fit, seed ${seed}`);
        assertEquals(block.bytes, best && bytes >= maxSplitBytes ? best.bytes : bytes);
        assertEquals([addressOf(block) % 256, block.bytes % 256], [0, 0]);
        live.push({ ...block, block, requested });
      }
      peak = Math.max(peak, source.heldBytes);
      const { chunkAllocations: _, ...stats } = allocator.stats();
      assertEquals(stats, {
        requestedBytes: sum(live.map((entry) => entry.requested)),
        allocatedBytes: sum(live.map((entry) => entry.bytes)),
        reservedBytes: source.heldBytes,
        peakReservedBytes: peak,
        freeBlocks: gapsIn(source, live).length,
        hugePageBytes: 0,
      });
    }
    assert(peak <= limitBytes);
    for (const { block } of live) allocator.free(block);
    allocator.emptyCache();
    const { reservedBytes, allocatedBytes, freeBlocks } = allocator.stats();
    assertEquals([reservedBytes, allocatedBytes, freeBlocks, source.held.size], [0, 0, 0, 0]);
  }
});

Deno.test("an aligned source leaves no slivers, and fewer free blocks than a padded one", () => {
  const [aligned, padded] = [runPaddingTrace(0), runPaddingTrace(256)];
  assertEquals(aligned.slivers, 0);
  assertLess(0, padded.slivers);
  assertLess(aligned.peakFreeBlocks, padded.peakFreeBlocks);
});

Deno.test("batches of 1001, 1021 and 1023 rows share a block only with rounding", () => {
  for (const [settings, chunks] of [["", 1], ["roundup_power2_divisions:0", 3]]) {
    const allocator = allocatorOver(new FakeSource(), settings);
    for (const batch of [1001, 1021, 1023]) allocator.free(allocator.allocate(batch * 4096));
    assertEquals(allocator.stats().chunkAllocations, chunks);
  }
  assertLess(runBatchTrace(4, 0).peakReservedBytes, runBatchTrace(0, 0).peakReservedBytes);
});

Deno.test("OUT_OF_MEMORY gives the figures and leaves the allocator usable", () => {
  const allocator = allocatorOver(new FakeSource(), "limit_mb:4");
  const block = allocator.allocate(MIB / 2);
  assertThrows(
    () => allocator.allocate(3_000_000),
    MpiError,
    "3000000 bytes of fake memory: " +
      "524288 bytes are live and 1572864 cached, with a limit of 4194304 bytes",
  );
  allocator.free(block);
  assertEquals(allocator.allocate(4 * MIB).bytes, 4 * MIB);
});

Deno.test("a freed block waits for its fence, unless memory has run out", () => {
  const source = new FakeSource(4 * MIB);
  const fences = [];
  source.fence = () => {
    const fence = { over: false, passed: () => fence.over, wait: () => fence.over = true };
    fences.push(fence);
    return fence;
  };
  const allocator = allocatorOver(source);
  const first = allocator.allocate(2 * MIB);
  allocator.free(first);
  const second = allocator.allocate(2 * MIB);
  assert(second.chunk !== first.chunk && !fences[0].over);
  fences[0].over = true;
  assert(allocator.allocate(2 * MIB).chunk === first.chunk);
  allocator.free(second);
  assert(allocator.allocate(2 * MIB).chunk === second.chunk && fences[1].over);
});

Deno.test("a retired block is reused only once it is reinstated, and keeps no chunk", () => {
  const source = new FakeSource(), allocator = allocatorOver(source);
  const [first, second] = [allocator.allocate(256), allocator.allocate(256)];
  allocator.retire(first);
  allocator.retire(second);
  allocator.free(allocator.allocate(256));
  allocator.reinstate(second);
  const next = allocator.allocate(256);
  assertEquals(next.offset, 256);
  allocator.free(next);
  allocator.emptyCache();
  allocator.reinstate(first);
  const { reservedBytes, allocatedBytes, freeBlocks } = allocator.stats();
  assertEquals([reservedBytes, allocatedBytes, freeBlocks, source.held.size], [0, 0, 0, 0]);
});

Deno.test("a block that is regrown again and again holds a small multiple of its size", () => {
  for (const settings of ["", "roundup_power2_divisions:0", "max_split_size_mb:20"]) {
    const allocator = allocatorOver(new FakeSource(), settings);
    let block = allocator.allocate(MIB);
    for (let size = 2 * MIB; size <= 600 * MIB; size += MIB) {
      const larger = allocator.allocate(size);
      allocator.free(block);
      block = larger;
      assertLess(allocator.stats().reservedBytes, 64 * MIB + 4 * size);
    }
  }
});

Deno.test("a source's capacity is the limit unless one is set, and rounding gives way to it", () => {
  const limited = () => Object.assign(new FakeSource(), { capacityBytes: 90 * MIB });
  const allocator = allocatorOver(limited());
  assertEquals(allocator.allocate(81 * MIB).bytes, 81 * MIB);
  assertThrows(() => allocator.allocate(10 * MIB), MpiError, "the system has no more");
  allocatorOver(limited(), "limit_mb:200").allocate(100 * MIB);
});

Deno.test("chunks grow when they are many, and too many are an error", () => {
  const scarce = () => Object.assign(new FakeSource(), { maxChunks: 100 });
  const fill = (allocator) => Array.from({ length: 5000 }, () => allocator.allocate(20 * MIB));
  fill(allocatorOver(scarce()));
  assertThrows(() => fill(allocatorOver(scarce(), "max_split_size_mb:20")), MpiError, "mappings");
});

Deno.test("FreeIndex stays logarithmically deep when blocks arrive in order", () => {
  const random = new Random(2);
  const index = new FreeIndex();
  let visits = 0;
  for (let place = 0; place < 100_000; place++) {
    index.add({
      get bytes() {
        visits++;
        return place >> 2;
      },
      place,
      priority: random.uint32(),
    });
  }
  visits = 0;
  for (let bytes = 0; bytes < 25_000; bytes += 25) {
    assertEquals(index.bestFit(bytes).place, 4 * bytes);
  }
  // A look-up reads each node's size twice, and a treap is 1.39 log2(n) deep on average.
  assertLess(visits / 1000, 2 * 2 * Math.log2(100_000));
});
