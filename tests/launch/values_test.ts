import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { deepStrictEqual } from "node:assert";
import { Buffer } from "node:buffer";
import { launch, Memory, MpiError, Pool } from "../../mod.ts";
import { moduleOf } from "./programs/inline.ts";

const RANKS = moduleOf(`
  export default (comm, value) => value;
  export const bump = (comm, view) => void Atomics.add(view, 0, 1);
  export const url = () => ({ rows: [new URL("file:///")] });
  let block;
  export const fill = (comm, value, length) =>
    (block ??= Memory.alloc(Float64Array, 10_000)).array.fill(value).subarray(0, length);
`);

Deno.test("arguments and results", async (t) => {
  await using pool = await Pool.start(RANKS, { ranks: 2 });
  const echo = async (value) => (await pool.run("default", [value]))[1];

  await t.step("a view carries its own elements, and keeps its class", async () => {
    for (const length of [0, 8, 80_000]) {
      const { buffer } = Uint8Array.from({ length: 100_000 }, (_, i) => i % 100);
      const views = [
        Buffer.from(buffer, 8, length),
        new Float16Array(buffer, 8, length / 2),
        new BigInt64Array(buffer, 8, length / 8),
        new DataView(buffer, 8, length),
      ];
      const copies = await echo([...views, buffer]);
      deepStrictEqual(copies, [...views, buffer]);
      for (const copy of copies.slice(0, -1)) assertEquals(copy.buffer.byteLength, length);
    }
  });

  await t.step("only the user's SharedArrayBuffer stays shared", async () => {
    using memory = Memory.alloc(Int32Array, 10_000);
    const own = Buffer.from(new SharedArrayBuffer(8), 4);
    memory.array.fill(0);
    for (const view of [own, memory.array, memory.array.subarray(0, 1)]) {
      await pool.run("bump", [view]);
    }
    assertEquals([own[0], memory.array[0], Buffer.isBuffer(await echo(own))], [2, 0, true]);
    for (const length of [1, 10_000]) {
      const [first] = await pool.run("fill", [1, length]);
      await pool.run("fill", [2, length]);
      assertEquals(first, new Float64Array(length).fill(1));
    }
  });

  await t.step("they are read when the call is made", async () => {
    const large = new Uint8Array(100_000);
    const calls = [echo(large), echo(large), launch(RANKS, { ranks: 2, args: [large] })];
    large.fill(1);
    for (const copy of (await Promise.all(calls)).flat()) assertEquals(copy.indexOf(1), -1);
  });

  await t.step("an instance arrives as its built-in base, and stays one object", async () => {
    class Point {
      x = 1;
      self = this;
    }
    class Stack extends Array {}
    const point = new Point(), module = new WebAssembly.Module(Buffer.from("\0asm\x01\0\0\0"));
    const [a, b, stack, compiled] = await echo([point, point, Stack.of(3), module]);
    assert(a === b && a.self === a && a.constructor === Object && a.x === 1);
    deepStrictEqual(stack, [3]);
    assert(compiled instanceof WebAssembly.Module);
  });

  await t.step("any depth arrives", async () => {
    let list = null, depth = 0;
    for (let i = 0; i < 30_000; i++) list = { next: list };
    for (let node = await echo(list); node; node = node.next) depth++;
    assertEquals(depth, 30_000);
  });

  await t.step("what cannot be carried is named by its path", async () => {
    using memory = Memory.alloc(Int32Array, 1);
    for (
      const [value, text] of [
        [{ data: new URL("file:///") }, "args[0].data is an instance of URL"],
        [[memory], "args[0][0] is a Memory"],
        [new Map([[1, { echo }]]), "args[0].values()[0].echo is the function"],
        [{ later: Promise.resolve() }, "args[0].later is an instance of Promise"],
        [{ headers: new Headers({ a: "b" }) }, "args[0].headers"],
      ]
    ) await assertRejects(() => echo(value), TypeError, text);
    assertStringIncludes((await assertRejects(() => pool.run("url"), MpiError)).message, "rows[0]");
  });

  await t.step("an unknown option is refused", async () => {
    await assertRejects(() => launch(RANKS, { np: 2 }), TypeError, "use ranks");
    await assertRejects(() => launch(RANKS, [1]), TypeError, "options");
    await assertRejects(() => launch(RANKS, { grace: -1 }), RangeError, "grace");
    await assertRejects(() => Pool.start(RANKS, { args: [] }), TypeError, "args");
    await assertRejects(() => pool.run("url", [], { retries: 1 }), TypeError, "retries");
  });
});
