import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { Buffer } from "node:buffer";
import { Random } from "../support/random.ts";
import { randomValue } from "../conformance/objects.ts";
import { runScript, succeeded } from "../support/subprocess.ts";
import { assertFails, newGate, open, range, startPool, testOnPool, untilAt } from "./support.ts";

testOnPool("submit on two ranks", {}, {
  async "carries values of every kind and size, more than the queue holds at once"(pool) {
    const random = new Random(7);
    const values = [
      ...range(200).map(() => randomValue(random)),
      ...range(40).map((i) => "x".repeat(1000 * i)),
      ...[Buffer.alloc(5, 1), Buffer.alloc(50_000, 2), new Float64Array(100_000).fill(3)],
      ...range(20_000),
    ];
    assertEquals(await Promise.all(values.map((value) => pool.submit("echo", [value]))), values);
  },

  async "copies its arguments when it is called, and a view's own elements only"(pool) {
    const whole = new Int32Array(50_000), value = { n: 1, part: whole.subarray(10, 10_010) };
    const task = pool.submit("echo", [value]);
    value.n = whole[10] = 2;
    const { n, part } = await task;
    assertEquals([n, part[0], part.buffer.byteLength], [1, 0, 40_000]);
  },

  async "hands over what transfer lists"(pool) {
    const [large, small, cut] = [100_000, 8, 100_000].map((n) => new Uint8Array(n).fill(7));
    const transfer = [large.buffer, small.buffer, cut.buffer];
    const task = pool.submit("echo", [[large, small, cut.subarray(50_000)]], { transfer });
    assertEquals(transfer.map((buffer) => buffer.detached), [true, true, true]);
    assertEquals(await task, [100_000, 8, 50_000].map((n) => new Uint8Array(n).fill(7)));

    const { port1, port2 } = new MessageChannel();
    const heard = new Promise((resolve) => port1.onmessage = ({ data }) => resolve(data));
    await pool.submit("greet", [port2], { transfer: [port2] });
    assertEquals(await heard, "hello");
    port1.close();
  },

  async "refuses a wrong name, argument or option, saying which"(pool) {
    const before = pool.stats(), kept = new ArrayBuffer(8);
    const refusals = [
      [["missing", []], "missing"],
      [["notAFunction", []], "notAFunction"],
      [["echo", "x"], "args is"],
      [["echo", [{ url: new URL("file:///") }], { transfer: [kept] }], "args[0].url"],
      [["echo", [], { timout: 1 }], "use timeout"],
      [["echo", [], { timeout: "1" }], "timeout is"],
      [["echo", [], { retries: "1" }], "retries is"],
      [["echo", [], { signal: 1 }], "signal is"],
      [["echo", [], { transfer: [new Uint8Array(1)] }], "pass its buffer"],
    ];
    for (const [call, text] of refusals) {
      await assertRejects(() => pool.submit(...call), TypeError, text);
    }
    assertEquals([pool.stats(), kept.detached], [before, false]);
  },

  async "a task that throws costs that task alone"(pool) {
    const threads = await pool.run("identify"), gate = newGate();
    const bystanders = Promise.all(range(4).map(() => pool.submit("awaitGate", [gate])));
    const { cause } = await assertFails(pool.submit("fail", ["bad"]), "TASK_FAILED");
    assert(cause instanceof RangeError);
    assertEquals([cause.message, cause.code, cause.cause], ["bad", "E_BAD", { step: 3 }]);
    const others = {
      overflow: "call stack",
      uncarriable: "result.callback",
      failInTimer: "in a timer",
      failUnhandled: "unhandled",
    };
    for (const [name, text] of Object.entries(others)) {
      assertStringIncludes((await assertFails(pool.submit(name, []), "TASK_FAILED")).message, text);
    }
    open(gate);
    await bystanders;
    assertEquals(await pool.run("identify"), threads);
  },

  async "tasks that await share a rank, and those that compute do not"(pool) {
    const [awaited, blocked] = [newGate(), newGate()];
    const tasks = range(50).map(() => pool.submit("awaitGate", [awaited]));
    await untilAt(awaited, 50);
    open(awaited);
    await Promise.all(tasks);

    const blockers = range(3).map(() => pool.submit("block", [blocked]));
    await untilAt(blocked, 2);
    const { queued, running } = pool.stats();
    assertEquals([queued, running, blocked[1]], [1, 2, 2]);
    open(blocked);
    assertEquals(new Set(await Promise.all(blockers)).size, 2);
  },

  async "work goes to the rank that is free"(pool) {
    const gate = newGate(), blocker = pool.submit("block", [gate]);
    const others = new Set(await Promise.all(range(100).map(() => pool.submit("identify", []))));
    open(gate);
    assertEquals([others.size, others.has(await blocker)], [1, false]);
  },

  async "a task that awaits past its timeout or signal keeps its rank"(pool) {
    const threads = await pool.run("identify"), controller = new AbortController();
    const gate = newGate(), aborted = pool.submit("awaitGate", [gate], controller);
    await assertFails(pool.submit("never", [], { timeout: 1 }), "TIMEOUT");
    controller.abort("enough");
    assertEquals((await assertFails(aborted, "ABORTED")).cause, "enough");
    await assertFails(pool.submit("echo", [], controller), "ABORTED");
    assertEquals(await pool.run("identify"), threads);
    open(gate);
  },
});

testOnPool("submit on one rank", { ranks: 1 }, {
  async "tasks and maps start in order, and a run keeps its place"(pool) {
    const [, , first, , second] = await Promise.all([
      pool.submit("append", ["a"]),
      pool.map("append", range(3000)),
      pool.run("logOfRank"),
      pool.submit("append", ["b"]),
      pool.submit("getLog", []),
    ]);
    assertEquals([first, second], [[["a", ...range(3000)]], ["b"]]);
  },

  async "a task that is aborted while it waits never starts"(pool) {
    const gate = newGate(), controller = new AbortController(), before = pool.stats();
    const blocker = pool.submit("block", [gate]);
    const waiting = range(12_000).map((i) => pool.submit("append", [i], controller));
    const outcomes = Promise.allSettled(waiting);
    controller.abort();
    assert((await outcomes).every(({ reason }) => reason.code === "ABORTED"));
    open(gate);
    await blocker;
    assertEquals(await pool.submit("getLog", []), []);
    const { completed, failed } = before;
    assertEquals(pool.stats(), { ...before, completed: completed + 2, failed: failed + 12_000 });
  },

  async "the launcher's timers fire between tasks that follow each other at once"(pool) {
    let hasFired = false;
    setTimeout(() => hasFired = true, 20);
    while (!hasFired) assertEquals(await pool.submit("echo", [1]), 1);
  },
});

Deno.test("maxQueue refuses calls beyond it, and close waits for those accepted", async () => {
  const pool = await startPool({ maxQueue: 2 }), gate = newGate();
  const accepted = range(4).map(() => pool.submit("block", [gate]));
  for (const call of [() => pool.submit("echo", []), () => pool.map("echo", [1])]) {
    await assertFails(call(), "QUEUE_FULL");
  }
  await assertFails(pool.run("sum"), "QUEUE_FULL");
  const closed = pool.close();
  await assertFails(pool.submit("echo", []), "FREED");
  open(gate);
  await closed;
  assertEquals([pool.stats().completed, (await Promise.all(accepted)).length], [4, 4]);
});

Deno.test("the pool's signal rejects every task and map", async () => {
  const controller = new AbortController();
  await using pool = await startPool({ signal: controller.signal });
  const calls = [pool.submit("never", []), pool.map("never", range(1000)), pool.run("sum")];
  const rejected = Promise.all(calls.map((call) => assertFails(call, "ABORTED")));
  controller.abort();
  await rejected;
  await assertFails(pool.submit("echo", []), "ABORTED");
});

Deno.test("tasks need only --allow-read, and hold the process only until they settle", async () => {
  const { stdout, stderr } = succeeded(
    await runScript("tests/tasks/programs/unclosed.ts", [], { flags: ["-R"] }),
  );
  assertEquals([stdout, stderr], ["TIMEOUT\n[ 2, 4 ]\n", ""]);
});
