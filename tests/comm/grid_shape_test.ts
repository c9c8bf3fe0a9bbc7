import { assertEquals, assertThrows } from "@std/assert";
import { completeDims } from "../../src/comm/grid_shape.ts";

Deno.test("completeDims() takes 64 dimensions and no more", () => {
  assertEquals(completeDims(new Array(64).fill(0), 12), [3, 2, 2, ...new Array(61).fill(1)]);
  assertThrows(() => completeDims(new Array(65).fill(1), 1), RangeError, "pass at most 64");
  assertThrows(() => completeDims(new Array(1e9), 1), RangeError, "1000000000 entries");
});
