import { assert, assertEquals, assertStrictEquals, assertThrows } from "@std/assert";
import { NUMERIC_TYPES } from "../../src/core/element_types.ts";
import { MpiError } from "../../src/core/errors.ts";
import { hugePageStatus } from "../../src/memory/huge_pages.ts";
import { addressOfMemory, checkLive, Memory, retain } from "../../src/memory/memory.ts";
import { runScript, succeeded } from "../support/subprocess.ts";
import { MIB } from "./fake_source.ts";

const assertFreed = (use) => assertEquals(assertThrows(use, MpiError).code, "FREED");

Deno.test("Memory holds every element type, aligned, at any length", () => {
  for (const { array: type, bytes } of NUMERIC_TYPES) {
    for (const length of [0, 1, 100]) {
      using memory = Memory.alloc(type, length);
      const values = type.from({ length }, (_, i) => type.name.startsWith("Big") ? BigInt(i) : i);
      assertStrictEquals(memory.copyFrom(values), memory);
      assertEquals([memory.kind, memory.type, memory.device], ["mpi:alloc_mem", type, undefined]);
      assertEquals([memory.length, memory.byteLength], [length, length * bytes]);
      assertEquals([memory.array, memory.toArray()], [values, values]);
      assert(memory.toArray().buffer instanceof ArrayBuffer);
      assertEquals(Deno.UnsafePointer.value(memory.pointer) % 256n, 0n);
    }
  }
});

Deno.test("subarray() and copyFrom() behave as a typed array's subarray and set", () => {
  const plain = Int16Array.from({ length: 9 }, (_, i) => i);
  using memory = Memory.alloc(Int16Array, 9).copyFrom(plain);
  const indices = [undefined, -Infinity, -20, -3, 0, 2, 9, 20];
  for (const begin of indices) {
    for (const end of indices) {
      const part = memory.subarray(begin, end).subarray(1);
      assertEquals(part.toArray(), plain.subarray(begin, end).subarray(1));
    }
  }
  assertEquals(addressOfMemory(memory.subarray(2).subarray(1)) - addressOfMemory(memory), 6);
  memory.subarray(2).copyFrom(memory.subarray(0, 5));
  assertEquals(memory.array, plain.copyWithin(2, 0, 5));
});

Deno.test("every use after free is FREED, and a second free does nothing", () => {
  const memory = Memory.alloc(Float64Array, 4);
  const [part, ended] = [memory.subarray(1), memory.subarray(1)];
  ended.free();
  assertFreed(() => ended.array);
  assertEquals(part.array.length, 3);
  memory.free();
  using successor = Memory.alloc(Float64Array, 4);
  const stats = Memory.stats();
  memory.free();
  assertEquals(Memory.stats(), stats);
  for (const freed of [memory, part]) {
    assertFreed(() => freed.array);
    assertFreed(() => freed.pointer);
    assertFreed(() => freed.subarray());
    assertFreed(() => freed.toArray());
    assertFreed(() => freed.copyFrom(new Float64Array(1)));
    assertFreed(() => successor.copyFrom(freed));
    assertFreed(() => checkLive(freed));
    assertFreed(() => retain(freed));
  }
});

Deno.test("a retained block is not reused until every holder lets go", () => {
  const memory = Memory.alloc(Uint8Array, 1000);
  const isReused = () => {
    using next = Memory.alloc(Uint8Array, 1000);
    return addressOfMemory(next) === addressOfMemory(memory);
  };
  const [first, second] = [retain(memory), retain(memory.subarray(10))];
  memory.free();
  first();
  first();
  assertEquals(isReused(), false);
  second();
  assertEquals(isReused(), true);
});

Deno.test("wrap() shares the owner's bytes, and free() empties its views", () => {
  const owner = Float32Array.of(1, 2, 3);
  const pointer = Deno.UnsafePointer.of(owner);
  const wrapped = Memory.wrap(pointer, Float32Array, 3, { kind: "system" });
  const view = wrapped.subarray(1).array;
  view[0] = 7;
  assert(Deno.UnsafePointer.equals(wrapped.pointer, pointer));
  wrapped.free();
  assertEquals([view.length, owner], [0, Float32Array.of(1, 7, 3)]);
  const unknown = Memory.wrap(pointer, Float32Array, 3);
  assertEquals([unknown.toArray(), unknown.kind], [owner, undefined]);
  const onDevice = Memory.wrap(pointer, Float32Array, 3, { kind: "cuda:device", device: 1 });
  assertEquals([assertThrows(() => onDevice.array).code, onDevice.device], ["MEMORY_KIND", 1]);
});

Deno.test("Memory names a wrong argument, and takes nothing for it", () => {
  using memory = Memory.alloc(Float32Array, 2);
  const odd = Deno.UnsafePointer.offset(memory.pointer, 1);
  const stale = Float32Array.of(1);
  stale.buffer.transfer();
  const { allocatedBytes } = Memory.stats();
  for (
    const [call, type, words] of [
      [() => Memory.alloc(Array, 1), TypeError, "the type is the function Array"],
      [() => Memory.alloc(Int8Array, -1), RangeError, "the length is -1"],
      [() => Memory.alloc(Int8Array, 0.5), RangeError, "the length is 0.5"],
      [() => Memory.alloc(Int8Array, "3"), TypeError, 'the length is "3"'],
      [() => Memory.alloc(Int8Array, 1, "cuda:device"), TypeError, 'options is "cuda:device"'],
      [() => Memory.alloc(Int8Array, 1, memory), TypeError, "options is a Memory"],
      [() => Memory.alloc(Int8Array, 1, { kinds: "cuda:host" }), TypeError, '"kinds"; use kind'],
      [() => Memory.wrap(odd, Int8Array, 1, { devise: 1 }), TypeError, '"devise"; use device'],
      [() => memory.copyFrom(stale), TypeError, "detached"],
      [() => Memory.alloc(Int8Array, 1, { kind: "system" }), TypeError, 'the kind is "system"'],
      [() => Memory.alloc(Float64Array, 2 ** 50), MpiError, "the system has no more"],
      [() => Memory.stats("rocm"), TypeError, 'the kind is "rocm"'],
      [() => Memory.wrap(null, Int8Array, 1), TypeError, "the pointer is null"],
      [() => Memory.wrap(4096n, Int8Array, 1), TypeError, "the pointer is 4096n"],
      [() => Memory.wrap(odd, Float32Array, 1), RangeError, "not aligned for Float32Array"],
      [() => Memory.wrap(odd, Int8Array, 1, { device: -1 }), RangeError, "the device is -1"],
      [() => memory.subarray(0.5), RangeError, "begin is 0.5"],
      [() => memory.copyFrom([1]), TypeError, "the source is an Array"],
      [() => memory.copyFrom(new Int32Array(2)), TypeError, "the source is an Int32Array"],
      [() => memory.copyFrom(new Float32Array(3)), RangeError, "3 elements and the target 2"],
    ]
  ) assertThrows(call, type, words);
  assertEquals(Memory.stats().allocatedBytes, allocatedBytes);
});

Deno.test("Memory works under each set of permissions and settings", async () => {
  const huge = hugePageStatus().available ? 4 * MIB : 0;
  const off = { MPI4DENO_ALLOC_CONF: "huge_pages:off" };
  for (
    const [flags, env, expected] of [
      [[], off, { pointer: false, hugePageBytes: 0, reason: "--allow-ffi" }],
      [["--allow-read", "--allow-ffi"], {}, { pointer: true, mode: "unknown" }],
      [["-A"], {}, { pointer: true, hugePageBytes: huge }],
      [["-A"], off, { pointer: true, hugePageBytes: 0 }],
    ]
  ) {
    const script = new URL("./programs/permissions.ts", import.meta.url);
    const found = JSON.parse(succeeded(await runScript(script, [], { flags, env })).stdout);
    found.reason = found.reason?.match("--allow-ffi")?.[0];
    assertEquals(found, { ...found, ...expected }, flags.join(" "));
  }
});

Deno.test("a block that is never freed is reclaimed, but not while a view can be reached", async () => {
  const script = new URL("./programs/never_freed.ts", import.meta.url);
  succeeded(await runScript(script, [], { flags: ["-A", "--v8-flags=--expose-gc"] }));
});

for (const [title, flags] of [["with FFI", ["-A"]], ["without FFI", ["--allow-read"]]]) {
  Deno.test(`views never show a later block, and dropped blocks come back, ${title}`, async () => {
    succeeded(await runScript(new URL("./programs/lifetimes.ts", import.meta.url), [], { flags }));
  });
}

Deno.test("the default limit is no more than the machine has", () => {
  const { total } = Deno.systemMemoryInfo();
  assertThrows(() => Memory.alloc(Uint8Array, total + 1), MpiError, "with a limit of");
});
