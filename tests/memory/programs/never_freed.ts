import { assert, assertEquals } from "@std/assert";
import { hugePageStatus } from "../../../src/memory/huge_pages.ts";
import { addressOfMemory, Memory } from "../../../src/memory/memory.ts";
import { mappingsOver } from "../smaps.ts";

const MIB = 2 ** 20;

async function collectUntil(done, what) {
  for (let round = 0; !done(); round++) {
    assert(round < 200, `never happened: ${what}`);
    globalThis.gc();
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
}

const nothingIsLive = () => Memory.stats().allocatedBytes === 0;
let address;

function leakAllButAView() {
  const memory = Memory.alloc(Uint8Array, 4 * MIB);
  address = addressOfMemory(memory);
  return memory.array.fill(7).subarray(10, 13);
}

// Nothing ever looked into this one, so it goes back to the cache.
(() => void Memory.alloc(Uint8Array, 4 * MIB))();
await collectUntil(nothingIsLive, "reclaiming an unseen block");
assertEquals(Memory.stats().reservedBytes, 4 * MIB);

const views = [leakAllButAView()];
let rounds = 0;
await collectUntil(() => rounds++ === 3, "a few collections");
const next = Memory.alloc(Uint8Array, 4 * MIB);
next.array.fill(9);
assertEquals(views[0].join(), "7,7,7");

// The advice ends with the chunk.
views.pop();
await collectUntil(() => Memory.stats().allocatedBytes === 4 * MIB, "reclaiming a viewed block");
Memory.emptyCache();
if (hugePageStatus().available) {
  await collectUntil(() => !mappingsOver(address, 1)[0]?.advised, "unmapping the chunk");
}
next.free();

// An address can be anywhere, so its block stays.
(() => void Memory.alloc(Uint8Array, 256).pointer)();
(() => void Memory.alloc(Uint8Array, 512))();
await collectUntil(() => Memory.stats().allocatedBytes < 768, "reclaiming its neighbour");
assertEquals(Memory.stats().allocatedBytes, 256);
