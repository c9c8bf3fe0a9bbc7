import { assert, assertEquals, assertLess, assertRejects, assertStringIncludes } from "@std/assert";
import { assertFails, newGate, open, range, startPool, testOnPool, until } from "./support.ts";

async function* slowly<T>(items: Iterable<T>) {
  for (const item of items) yield await item;
}

/** An endless input that says how far it has been read, and whether it was closed. */
function endless() {
  const state = { read: 0, isClosed: false };
  function* items() {
    try {
      for (;;) yield state.read++;
    } finally {
      state.isClosed = true;
    }
  }
  return { state, items: items() };
}

testOnPool("map and stream on two ranks", {}, {
  async "give results in order, from any input and with any chunk"(pool) {
    for (const length of [0, 1, 300]) {
      const items = range(length), doubled = items.map((n) => 2 * n);
      const inputs = [() => items, () => new Set(items), () => items.values(), () => slowly(items)];
      for (const options of [{}, { chunk: 7 }, { timeout: 60_000 }]) {
        for (const input of inputs) {
          assertEquals(await pool.map("doubleLater", input(), options), doubled);
          assertEquals(
            await Array.fromAsync(pool.stream("doubleLater", input(), options)),
            doubled,
          );
        }
      }
    }
    assertEquals(await pool.map("echo", range(50_000)), range(50_000));
  },

  async "copy each item and result apart from the others in its chunk"(pool) {
    const results = await pool.map("reuse", range(20), { chunk: 10 });
    assertEquals(results.map(({ n, large }) => [n, large[0]]), range(20).map((n) => [n, n]));
    assertEquals(
      await pool.map("bump", Array(20).fill({ n: 0 }), { chunk: 10 }),
      Array(20).fill(1),
    );
  },

  async "tell of progress, up to the total"(pool) {
    const heard = [];
    await pool.map("echo", range(500), { onProgress: (...counts) => heard.push(counts) });
    assert(heard.every(([done, total], i) => total === 500 && done > (heard[i - 1]?.[0] ?? 0)));
    assertEquals(heard.at(-1), [500, 500]);
  },

  async "reject with what the input, an item or onProgress did wrong"(pool) {
    function* broken() {
      yield 1;
      throw new SyntaxError("input");
    }
    const onProgress = () => JSON.parse("{");
    await assertRejects(() => pool.map("echo", broken()), SyntaxError, "input");
    await assertRejects(() => pool.map("echo", slowly(broken())), SyntaxError, "input");
    await assertRejects(() => pool.map("echo", [1], { onProgress }), SyntaxError);
    await assertRejects(() => pool.map("echo", [1, { f() {} }]), TypeError, "items[1].f");
    await assertRejects(() => pool.map("echo", 5), TypeError, "items is 5");
    await assertRejects(() => pool.map("echo", [], { chunk: 0 }), RangeError, "chunk");
    await assertRejects(() => pool.map("echo", [], { ordered: true }), TypeError, "ordered");
  },

  async "stop at their signal"(pool) {
    const controller = new AbortController(), { state, items } = endless();
    const mapped = pool.map("never", items, controller);
    const streamed = Array.fromAsync(pool.stream("never", [1], controller));
    controller.abort();
    await Promise.all([mapped, streamed].map((call) => assertFails(call, "ABORTED")));
    await until(() => state.isClosed);
    assertEquals(await pool.run("sum"), [2, 2]);
  },

  async "the signal also frees the pool of an item that outlasts a failed map"(pool) {
    const controller = new AbortController();
    const mapped = pool.map("hangOrFail", [true, false], { signal: controller.signal, chunk: 2 });
    assertEquals((await assertFails(mapped, "TASK_FAILED")).index, 1);
    controller.abort();
    assertEquals(await pool.run("sum"), [2, 2]);
  },

  async "a stream reads a bounded way ahead, and leaving it closes the input"(pool) {
    const { state, items } = endless();
    for await (const n of pool.stream("echo", items)) {
      if (n % 1000 === 0) await pool.run("sum");
      assertLess(state.read - n, 600);
      if (n === 5000) break;
    }
    await until(() => state.isClosed);
  },

  async "a stream gives a result before its next item has come"(pool) {
    let next = Promise.withResolvers();
    async function* lockstep() {
      for (const n of range(50)) {
        yield n;
        await next.promise;
        next = Promise.withResolvers();
      }
    }
    const results = [];
    for await (const n of pool.stream("echo", lockstep())) results.push(n), next.resolve();
    assertEquals(results, range(50));
  },

  async "an unordered stream does not wait for a slow item"(pool) {
    const [shut, passable] = [newGate(), newGate()];
    open(passable);
    let count = 0;
    for await (const _ of pool.stream("block", [shut, passable], { ordered: false })) {
      if (++count === 1) open(shut);
    }
    assertEquals(count, 2);
  },

  async "a stream gives all that comes before a failure"(pool) {
    const results = [], items = range(2000).map((n) => [n, 1234]);
    const reading = async () => {
      for await (const n of pool.stream("logAndFailAt", items)) results.push(n);
    };
    assertEquals([(await assertFails(reading(), "TASK_FAILED")).index, results], [
      1234,
      range(1234),
    ]);
  },
});

Deno.test("a map starts no item after one fails, and close ends a stream", async () => {
  const pool = await startPool({ ranks: 1 });
  const error = await assertFails(
    pool.map("logAndFailAt", range(5000).map((n) => [n, 777])),
    "TASK_FAILED",
  );
  assertStringIncludes(error.message, "item 777");
  assertEquals([error.index, await pool.submit("getLog", [])], [777, range(778)]);

  const reading = async () => {
    for await (const n of pool.stream("echo", endless().items)) if (n === 10) await pool.close();
  };
  await assertFails(reading(), "FREED");
});
