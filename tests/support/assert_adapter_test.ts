// These run against whichever @std/assert is in use, so they hold the adapter to its meanings.
import {
  assertAlmostEquals,
  assertEquals,
  assertNotEquals,
  assertObjectMatch,
  assertRejects,
  assertStrictEquals,
  assertThrows,
} from "@std/assert";

Deno.test("assertEquals() compares structure and class, not the sign of zero", () => {
  assertEquals({ a: [NaN, 0], b: new Set([[1]]) }, { a: [NaN, -0], b: new Set([[1]]) });
  assertEquals(new Map([[1, 2], [3, 4]]), new Map([[3, 4], [1, 2]]));
  assertNotEquals(Int8Array.of(1), Uint8Array.of(1));
  assertNotEquals(Int8Array.of(1, 2), Int8Array.of(1, 3));
  assertNotEquals({ a: undefined }, {});
  assertNotEquals([1], [1, undefined]);
  assertNotEquals(new Error("one"), new Error("another"));
  assertNotEquals(new Blob(["a"]), new Blob(["ab"]));
  assertThrows(() => assertEquals([1n], [1]));
  assertThrows(() => assertStrictEquals(0, -0));
});

Deno.test("assertThrows() and assertRejects() check the class and text, and return the error", async () => {
  const error = new RangeError("too far");
  const raise = () => {
    throw error;
  };
  assertStrictEquals(assertThrows(raise, RangeError, "far"), error);
  assertThrows(() => assertThrows(raise, TypeError));
  assertThrows(() => assertThrows(raise, RangeError, "near"));
  assertThrows(() => assertThrows(() => {}));
  assertStrictEquals(await assertRejects(() => Promise.reject(error), RangeError), error);
  await assertRejects(() => assertRejects(raise));
  await assertRejects(() => assertRejects(() => Promise.resolve()));
});

Deno.test("assertObjectMatch() and assertAlmostEquals() allow only what they should", () => {
  assertObjectMatch({ a: { b: 1, c: 2 }, d: 3 }, { a: { b: 1 } });
  assertThrows(() => assertObjectMatch({ a: { b: 1 } }, { a: { b: 2 } }));
  assertThrows(() => assertObjectMatch(new TypeError("a"), { message: "a", name: "TypeError" }));
  assertAlmostEquals(1e9 + 1, 1e9);
  assertThrows(() => assertAlmostEquals(1.1, 1, 0.05));
  assertThrows(() => assertAlmostEquals(NaN, 1, 1));
});
