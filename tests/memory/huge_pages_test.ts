import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { HostSource } from "../../src/memory/host_source.ts";
import { hugePageStatus, statusFromSettings } from "../../src/memory/huge_pages.ts";
import { addressOfMemory, Memory } from "../../src/memory/memory.ts";
import { testUnless } from "../support/skip.ts";
import { MIB } from "./fake_source.ts";
import { mappingsOver } from "./smaps.ts";

const { reason, pageBytes } = hugePageStatus();

testUnless(reason, "the kernel shows the advice on the block itself, and on nothing else", () => {
  Memory.emptyCache();
  const before = Memory.stats().hugePageBytes;
  const memory = Memory.alloc(Uint8Array, 16 * pageBytes);
  const address = Number(Deno.UnsafePointer.value(Deno.UnsafePointer.of(memory.array)));
  assertEquals([address, address % pageBytes], [addressOfMemory(memory), 0]);
  assertEquals(Memory.stats().hugePageBytes - before, memory.length);
  const end = address + memory.length;
  const untouched = {
    start: address,
    end,
    advised: true,
    declined: false,
    residentBytes: 0,
    hugeBytes: 0,
  };
  assertEquals(mappingsOver(address, memory.length), [untouched]);

  const stale = memory.array.fill(1);
  const { residentBytes } = mappingsOver(address, 1)[0];
  memory.free();
  Memory.emptyCache();
  assertEquals(residentBytes - mappingsOver(address, 1)[0].residentBytes, memory.length);
  assertEquals([stale.length, Memory.stats().hugePageBytes], [0, before]);
});

testUnless(reason, "the kernel shows that a chunk without huge pages declines them", () => {
  const chunk = new HostSource(Infinity).allocate(2 * pageBytes);
  const [{ advised, declined }] = mappingsOver(chunk.address, chunk.bytes);
  assertEquals([advised, declined, chunk.hugePageBytes], [false, true, 0]);
});

Deno.test("HostSource advises once, only whole-page chunks, and survives a refusal", () => {
  const calls = [];
  const pageBytes = 8 * MIB;
  const source = new HostSource(pageBytes, (...call) => (calls.push(call), false));
  const small = source.allocate(pageBytes - 256);
  assertEquals([small.host.buffer.byteLength, small.address % 256], [pageBytes - 256, 0]);
  const large = source.allocate(pageBytes);
  assertEquals(calls, [[large.address, pageBytes, true]]);
  assertEquals([large.address % pageBytes, large.hugePageBytes], [0, 0]);
  assert(large.host.byteOffset + pageBytes <= large.host.buffer.byteLength);
});

Deno.test("statusFromSettings() takes the page size and the mode from the kernel", () => {
  const status = (files) => statusFromSettings((name) => files[name]);
  assertEquals(status({}), { available: true, mode: "unknown", pageBytes: 2 * MIB });
  assertEquals(status({ hpage_pmd_size: "33554432\n", enabled: "[always] madvise never\n" }), {
    available: true,
    mode: "always",
    pageBytes: 32 * MIB,
  });
  const never = { enabled: "always madvise [never]" };
  assertEquals(status(never).available, false);
  assertStringIncludes(status(never).reason, "never");
  const own = "hugepages-2048kB/enabled";
  assertEquals(status({ ...never, [own]: "always [inherit] madvise never" }).mode, "never");
  assertEquals(status({ ...never, [own]: "always inherit [madvise] never" }).mode, "madvise");
});
