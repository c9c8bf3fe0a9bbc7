// Each of these waits out a rank's time to come back, so they run side by side.
import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { Pool } from "../../mod.ts";
import { Random } from "../support/random.ts";
import { tempDir } from "../support/subprocess.ts";
import { assertFails, newGate, open, range, startPool, until, untilAt } from "./support.ts";

/** Stops a run once one of its ranks has blocked. */
async function abortBlocked(pool: Pool, name: string, args: unknown[], gate: Int32Array) {
  const controller = new AbortController(), run = pool.run(name, args, controller);
  await untilAt(gate, 1);
  controller.abort();
  await assertFails(run, "ABORTED");
}

const checks = {
  async "a rank that exits in a task is replaced, and the other keeps its state"() {
    await using pool = await startPool();
    for (const how of ["Deno", "process", "close"]) {
      const before = await pool.run("identify");
      const { rank } = await assertFails(pool.submit("exit", [how]), "RANK_FAILED");
      const after = await pool.run("identify");
      assertEquals(after.map((id, r) => id !== before[r]), [rank === 0, rank === 1]);
      assertEquals(await pool.run("sum"), [2, 2]);
    }
    const mapped = pool.map("exitAt", range(500).map((n) => [n, 321]));
    assertEquals((await assertFails(mapped, "RANK_FAILED")).index, 321);
    assertEquals([pool.stats().replacedRanks, Deno.exitCode], [4, 0]);
  },

  async "retries gives a task more tries, with what was transferred to it"() {
    await using pool = await startPool({ ranks: 1 });
    const [calls, data] = [newGate(), new Uint8Array(100_000).fill(5)], copy = data.slice();
    const options = { retries: 1, transfer: [data.buffer] };
    assertEquals(await pool.submit("exitAtFirst", [calls, 1, data], options), copy);
    await assertFails(pool.submit("exitAtFirst", [calls, 9], { retries: 1 }), "RANK_FAILED");
    assertEquals(calls[0], 4);

    // A large result outlives its thread, which ends while the launcher is not looking.
    await pool.submit("echo", []);
    const large = pool.submit("reuse", [3]), lost = pool.submit("exit", ["Deno"]);
    Atomics.wait(calls, 1, 0, 100);
    assertStringIncludes((await assertFails(lost, "RANK_FAILED")).message, "Deno.exit");
    assertEquals((await large).large[0], 3);
  },

  async "a rank that does not come back from a task is replaced, but not without end"() {
    await using pool = await startPool({ ranks: 1 });
    const gate = newGate(), controller = new AbortController();
    const stuck = pool.submit("block", [gate], { timeout: 1 }), behind = pool.submit("echo", [1]);
    await assertFails(stuck, "TIMEOUT");
    assertEquals([await behind, await pool.run("sum")], [1, [1]]);

    const second = pool.submit("awaitThenBlock", [gate], controller);
    await untilAt(gate, 2);
    controller.abort();
    await assertFails(second, "ABORTED");
    const { message } = await assertFails(pool.submit("echo", [1]), "RANK_FAILED");
    assertStringIncludes(message, "cannot be stopped");
    open(gate);
  },

  async "close does not wait for a task that was given up"() {
    const pool = await startPool({ ranks: 1 }), gate = newGate();
    await assertFails(pool.submit("block", [gate], { timeout: 1 }), "TIMEOUT");
    await pool.close();
    open(gate);
  },

  async "the pool ends if a replacement does not load"() {
    using dir = tempDir();
    const [module, marker] = [`${dir.path}/app.js`, JSON.stringify(`${dir.path}/loaded`)];
    const source = `Deno.mkdirSync(${marker}); export const exit = () => Deno.exit();`;
    await Deno.writeTextFile(module, source);
    await using pool = await Pool.start(module, { ranks: 1 });
    const [, behind] = await Promise.all(
      range(2).map(() => assertFails(pool.submit("exit", []), "RANK_FAILED")),
    );
    assertStringIncludes(behind.message, "did not load");
  },

  async "without restart, a run rejects while a rank is away, and tasks go on"() {
    await using pool = await startPool();
    const gate = newGate(), threads = await pool.run("identify");
    await abortBlocked(pool, "blockOn", [1, gate], gate);
    assertEquals(await pool.submit("identify", []), threads[0]);
    const error = await assertFails(pool.run("sum"), "RANK_FAILED");
    assert(error.rank === 1 && error.message.includes("restart"), error.message);
    open(gate);
    while (await pool.submit("identify", []) !== threads[1]) await pool.map("echo", range(10));
    assertEquals(await pool.run("identify"), threads);
  },

  async "with restart, a rank lost in a run is replaced, and its old thread is shut out"() {
    await using pool = await startPool({ restart: true });
    const gate = newGate();
    await assertFails(pool.run("exitOn", [0]), "RANK_FAILED");
    assertEquals(await pool.run("sum"), [2, 2]);
    await abortBlocked(pool, "blockThenSend", [gate], gate);
    assertEquals(await pool.run("openAndProbe", [gate, 1]), [false, false]);
    assertEquals([gate[2], pool.stats().replacedRanks, await pool.run("sum")], [1, 2, [2, 2]]);
  },
};

Deno.test("a pool outlives its ranks", async (t) => {
  const problems = await Promise.all(
    Object.values(checks).map((check) => check().then(() => "", (error) => Deno.inspect(error))),
  );
  for (const [i, name] of Object.keys(checks).entries()) {
    await t.step(name, () => assert(problems[i] === "", problems[i]));
  }
});

Deno.test("every task settles exactly once while ranks die at random", async () => {
  await using pool = await startPool({ ranks: 3 });
  const random = new Random(16), count = 3000, starts = newGate(count);
  const plans = range(count).map(() => ({
    fate: [["await", 0.1], ["throw", 0.02], ["exit", 0.004]]
      .filter(([, chance]) => random.chance(chance)).map(([name]) => name).join(),
    retries: random.chance(0.5) ? Infinity : 0,
  }));
  const outcomes = [];
  for (const [id, { fate, retries }] of plans.entries()) {
    outcomes.push(pool.submit("chaos", [starts, id, fate], { retries }).catch(({ code }) => code));
    if (random.chance(0.001)) assertEquals(await pool.run("sum"), [3, 3, 3]);
    if (random.chance(0.005)) await until(() => pool.stats().queued === 0);
  }
  const settled = await Promise.all(outcomes);
  plans.forEach(({ fate, retries }, id) => {
    const label = `task ${id}, ${fate}, ${retries} retries: ${settled[id]}, ${starts[id]} starts`;
    // A task that awaits may share the end of its rank with the one that exits.
    const mayBeLost = /await|exit/.test(fate);
    if (settled[id] === "RANK_FAILED") assert(mayBeLost && retries === 0, label);
    else assertEquals(settled[id], fate.includes("throw") ? "TASK_FAILED" : id, label);
    assert(starts[id] === 1 || (mayBeLost && (starts[id] === 0 || retries > 0)), label);
  });
  const { replacedRanks, ...counts } = pool.stats();
  const completed = settled.filter((outcome) => typeof outcome === "number").length;
  assertEquals(counts, { queued: 0, running: 0, completed, failed: count - completed });
  assert(replacedRanks >= 5, `only ${replacedRanks} ranks died`);
});
