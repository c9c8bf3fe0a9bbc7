import { assertEquals } from "@std/assert";
import { hugePageStatus } from "../../../src/memory/huge_pages.ts";
import { Memory } from "../../../src/memory/memory.ts";

const memory = Memory.alloc(Float64Array, 2 ** 19);
const stale = memory.array.fill(1.5);
assertEquals(memory.subarray(-1).toArray(), Float64Array.of(1.5));
const { hugePageBytes } = Memory.stats();
console.log(
  JSON.stringify({ pointer: memory.pointer !== null, hugePageBytes, ...hugePageStatus() }),
);
memory.free();
Memory.emptyCache();
assertEquals(Memory.stats().reservedBytes, 0);
assertEquals(stale[0] ?? 1.5, 1.5);
