import { assertEquals, assertThrows } from "@std/assert";
import { Memory, MpiError, Region } from "../../mod.ts";
import { selectionOf } from "../../src/bundle/internals.generated.js";
import { Random } from "../support/random.ts";

const ramp = (length: number) => Int16Array.from({ length }, (_, i) => i);

Deno.test("a Region that reaches outside its base is refused with the numbers", () => {
  const base = ramp(12);
  const refusals = [
    [
      () => Region.strided(base, { offset: 2, count: [3], strides: [5] }),
      "element 12, but the base has 12",
    ],
    [() => Region.strided(base, { offset: 2, count: [4], strides: [-1] }), "element -1"],
    [() => Region.indexed(base, [0, 4], { width: 3 }), "element 14"],
    [() => Region.indexed(base, [0, 1.5]), "indices[1] is 1.5"],
    [() => Region.strided(base, { count: [1], strides: [] }), "strides has 0 entries"],
    [
      () => Region.subarray(base, { shape: [4, 4], start: [0, 0], count: [1, 1] }),
      "has 16 elements",
    ],
    [() => Region.subarray(base, { shape: [3, 4], start: [0, 2], count: [1, 3] }), "dimension 1"],
  ];
  for (const [make, words] of refusals) assertThrows(make, RangeError, words);
  assertThrows(() => Region.indexed([1], [0]), TypeError, "the base is an Array");
  assertThrows(() => Region.strided(base, { count: [1], stride: [1] }), TypeError, "use strides");
  assertEquals(Region.strided(base, { offset: 99, count: [0], strides: [1] }).toArray(), ramp(0));
});

Deno.test("a Region whose base has gone says so", () => {
  const buffer = new ArrayBuffer(16, { maxByteLength: 16 }), memory = Memory.alloc(Int16Array, 8);
  const [shrunk, freed] = [new Int16Array(buffer), memory].map((base) =>
    Region.indexed(base, [7, 1])
  );
  shrunk.toArray();
  buffer.resize(8);
  assertThrows(() => shrunk.toArray(), RangeError, "shrunk to 4");
  buffer.transfer();
  assertThrows(() => shrunk.copyFrom(ramp(2)), TypeError, "detached");
  memory.free();
  assertEquals(assertThrows(() => freed.toArray(), MpiError).code, "FREED");
});

Deno.test("copyFrom() may overlap its source", () => {
  const base = ramp(4), backwards = Region.strided(base, { offset: 3, count: [4], strides: [-1] });
  backwards.copyFrom(base);
  assertEquals([...base], [3, 2, 1, 0]);
});

Deno.test("repeats and overlaps are found exactly, in random layouts", () => {
  const random = new Random(1), base = ramp(200);
  const draw = () => {
    const some = (min, max) => Array.from({ length: 2 }, () => random.int(min, max));
    return random.chance(0.2)
      ? Region.indexed(base, some(25, 40), { width: random.int(1, 4) })
      : Region.strided(base, {
        offset: random.int(90, 110),
        count: some(1, 4),
        strides: some(-12, 12),
      });
  };
  for (let round = 0; round < 3000; round++) {
    const [a, b] = [draw(), draw()], named = new Set(a.toArray());
    const shared = selectionOf(a).sharedElement(selectionOf(b));
    assertEquals(shared !== undefined, b.toArray().some((index) => named.has(index)));
    if (named.size === a.length) a.copyFrom(a);
    else assertThrows(() => a.copyFrom(a), RangeError, "twice");
  }
});
