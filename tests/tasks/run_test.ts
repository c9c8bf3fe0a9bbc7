import { assertEquals, assertMatch, assertRejects, assertStringIncludes } from "@std/assert";
import { launch } from "../../mod.ts";
import { tempDir } from "../support/subprocess.ts";
import { assertFails, newGate, open, range, RANKS, startPool, testOnPool } from "./support.ts";

testOnPool("run", {}, {
  async "what a failed call left neither reaches nor fails the next"(pool) {
    await pool.run("keepWorld");
    for (const _ of range(2)) {
      const gate = newGate(), reports = [], onReport = (value) => reports.push(value);
      await assertFails(pool.run("failWithLeftovers", [gate]), "RANK_FAILED");
      assertEquals(await pool.run("openAndProbe", [gate, 10], { onReport }), [false, false]);
      assertEquals([reports, await pool.run("sumOnKeptWorld")], [[], [2, 2]]);
    }
  },

  async "a message that a call left unreceived is dropped"(pool) {
    await pool.run("sendToSelf");
    assertEquals(await pool.run("openAndProbe", [newGate(), 0]), [false, false]);
  },

  async "timeout limits the whole call, and names who had not returned"(pool) {
    const gate = newGate();
    const error = await assertFails(pool.run("blockOn", [0, gate], { timeout: 50 }), "TIMEOUT");
    assertMatch(error.message, /ranks? 0.* had not returned/);
    open(gate);
    assertEquals(await pool.run("sum", [], { timeout: 60_000 }), [2, 2]);
    await assertRejects(() => pool.run("sum", [], { timeout: 0 }), RangeError, "timeout");
  },

  async "reports arrive while the ranks run, and onReport can stop them"(pool) {
    const gate = newGate();
    await pool.run("reportThenBlock", [gate], { onReport: () => open(gate) });
    const onReport = () => JSON.parse("{");
    const { cause } = await assertFails(pool.run("default", [1], { onReport }), "ABORTED");
    assertEquals([cause.name, await pool.run("sum")], ["SyntaxError", [2, 2]]);
  },

  async "objects.map gives the items to the rank that is free"(pool) {
    const [ranks] = await pool.run("mapAroundSlowItem", [newGate()]);
    assertEquals(ranks.filter((rank) => rank === 1).length, 2);
  },

  async "a deadlock report names objects.map"(pool) {
    const { message } = await assertFails(pool.run("mapWithoutOneRank"), "DEADLOCK");
    assertMatch(message, /rank 0 waits in objects\.map.* at ranks\.ts:\d+/);
  },
});

Deno.test("each rank's reports reach launch in order, before it resolves", async () => {
  const heard = [[], [], []], onReport = ({ step }, rank) => heard[rank].push(step);
  await launch(RANKS, { ranks: 3, args: [500], onReport });
  assertEquals(heard, [range(500), range(500), range(500)]);
});

Deno.test("a trace shows tasks, objects.map and report", async () => {
  using dir = tempDir();
  const trace = `${dir.path}/trace.json`;
  {
    await using pool = await startPool({ trace });
    await pool.submit("echo", [1]);
    await pool.run("default", [1]);
    await pool.run("mapAroundSlowItem", [newGate()]);
  }
  const text = await Deno.readTextFile(trace);
  for (const name of ["task echo", "report", "objects.map"]) {
    assertStringIncludes(text, `"${name}"`);
  }
});
