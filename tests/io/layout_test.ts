import { assertEquals } from "@std/assert";
import { bytesBefore, offsetOf, runsOf, subarrayLayout } from "../../src/core/layout.ts";
import { AggregationBuffer } from "../../src/io/aggregation_buffer.ts";
import { Random } from "../support/random.ts";
import { offsetsOf, randomBlock, randomShape } from "./oracle.ts";

Deno.test("a layout puts each byte where the element's row-major index says", () => {
  for (let seed = 0; seed < 300; seed++) {
    const random = new Random(seed);
    const block = randomBlock(random, randomShape(random));
    const [bytes, offset] = [random.pick([1, 2, 8]), random.pick([0, 13, 2 ** 45 + 1])];
    const offsets = offsetsOf(block, bytes, offset, random.int(1, 2000));
    const layout = subarrayLayout(offset, bytes, block);
    const [first, last] = [offsets[0] ?? 0, offsets.at(-1) ?? offset + 100];
    for (let probe = 0; probe < 20; probe++) {
      const at = random.int(first - 3, last);
      assertEquals(bytesBefore(layout, at), offsets.filter((other) => other < at).length);
    }
    assertEquals(offsets.map((_, position) => offsetOf(layout, position)).join(), offsets.join());

    const begin = random.int(0, offsets.length);
    const found = [];
    for (const runs of runsOf({ layout, begin, end: offsets.length })) {
      assertEquals(runs.at, found.length);
      for (let index = 0; index < runs.count; index++) {
        const start = runs.offset + index * runs.stride;
        assertEquals(found.at(-1) === start - 1, false, "runs are as long as they can be");
        for (let byte = 0; byte < runs.bytes; byte++) found.push(start + byte);
      }
    }
    assertEquals(found.join(), offsets.slice(begin).join(), `seed ${seed}`);
  }
});

Deno.test("a window's stretches are exactly the bytes given, however they overlap", () => {
  for (let seed = 0; seed < 200; seed++) {
    const random = new Random(seed);
    const [from, length] = [2 ** 33 + random.int(0, 7), random.int(1, 1500)];
    const bits = new Uint8Array(4 * Math.ceil(length / 32)).fill(255);
    const window = new AggregationBuffer(new Uint8Array(length), bits);
    window.moveTo(from);
    const expected = new Array(length).fill(0);
    for (let rank = 0; rank < 3; rank++) {
      const block = randomBlock(random, randomShape(random));
      const [bytes, offset] = [random.pick([1, 4, 8]), from + random.pick([0, 4, 33])];
      const offsets = offsetsOf(block, bytes, offset, length).filter((at) => at < from + length);
      const packed = new Uint8Array(offsets.length + 1).subarray(random.int(0, 1))
        .subarray(0, offsets.length);
      offsets.forEach((at, i) => packed[i] = expected[at - from] = random.int(1, 255));
      const access = {
        layout: subarrayLayout(offset, bytes, block),
        begin: 0,
        end: offsets.length,
      };
      window.copy(access, packed, true);
      const back = new Uint8Array(packed.length);
      window.copy(access, back, false);
      assertEquals(back.join(), packed.join());
    }
    const stretches = [...window.stretches()].map((
      { offset, bytes },
    ) => [offset - from, bytes.length]);
    const marks = expected.map((value) => value ? "x" : " ").join("");
    assertEquals(stretches, [...marks.matchAll(/x+/g)].map((run) => [run.index, run[0].length]));
    assertEquals(window.bytes.join(), expected.join());
  }
});
