// Runs each check on a pool, and prints its name and any problem as a line of JSON.
import { assert, assertEquals, assertLess, assertRejects, assertStringIncludes } from "@std/assert";
import { MpiError, Pool } from "../../../mod.ts";
import { Random } from "../../support/random.ts";
import { codeOf } from "./faults.ts";
import { liveBytes } from "./pool_ranks.ts";

const RANKS = import.meta.resolve("./pool_ranks.ts");

const delay = (milliseconds: number) => new Promise((done) => setTimeout(done, milliseconds));
const sharedWord = () => new Int32Array(new SharedArrayBuffer(4));
const onAll = (value: unknown) => [value, value, value];

async function assertFails(run: PromiseLike<unknown>, code: string) {
  const error = await assertRejects(() => run, MpiError);
  assertEquals(error.code, code, error.message);
  return error;
}

async function assertUsable(pool: Pool) {
  assertEquals(await pool.run("exercise"), Array(pool.size).fill([]));
}

export const checks = {
  async "calls run in the order made, and module state lasts"(pool: Pool) {
    const logs = await Promise.all([30, 0, 10].map((ms, i) => pool.run("append", [i, ms])));
    assertEquals(logs, [onAll([0]), onAll([0, 1]), onAll([0, 1, 2])]);
    assertEquals(new Set(await pool.run("identify")).size, pool.size);
  },

  async "arguments are cloned when the call is made, and shared memory is shared"(pool: Pool) {
    const [entry, counter] = [{ n: 1 }, sharedWord()];
    const runs = [pool.run("count", [counter]), pool.run("append", [entry])];
    entry.n = 2;
    const [, logs] = await Promise.all(runs);
    assertEquals([counter[0], logs.map((log) => log.at(-1))], [3, onAll({ n: 1 })]);
  },

  async "communicators last from call to call"(pool: Pool) {
    await pool.run("keepCommunicators");
    assertEquals(await pool.run("useKeptCommunicators"), onAll([3, 3]));
  },

  async "a wrong name or argument rejects, and costs nothing"(pool: Pool) {
    await pool.run("keepCommunicators");
    for (const name of ["missing", "notAFunction", "toString"]) {
      await assertRejects(() => pool.run(name), TypeError, name);
    }
    await assertRejects(() => pool.run("append", "entry"), TypeError, "args");
    await assertRejects(() => pool.run("append", [() => {}]), TypeError);
    assertEquals(await pool.run("useKeptCommunicators"), onAll([3, 3]));
  },

  async "after a failed call its messages are dropped, and other communicators FREED"(pool: Pool) {
    const threads = await pool.run("identify");
    for (const fault of ["throw", "abort", "let an MpiError escape"]) {
      for (const [victim, length] of [0, 1, 2].flatMap((v) => [[v, 1], [v, 500_000]])) {
        await pool.run("keepCommunicators");
        const failed = pool.run("fail", [fault, victim, length]);
        const queued = pool.run("useKeptCommunicators");
        const error = await assertFails(failed, codeOf(fault));
        assertEquals([error.rank, await queued], [victim, onAll([3, "FREED"])]);
        if (fault === "throw") assertEquals(error.cause.code, "E_FULL");
        await assertUsable(pool);
      }
    }
    assertEquals(await pool.run("identify"), threads);
  },

  async "the next call waits until every rank's call has ended"(pool: Pool) {
    const gate = sharedWord();
    await assertFails(pool.run("failBesideStraggler", [gate]), "RANK_FAILED");
    const next = pool.run("append", ["next"]);
    assertEquals(await Promise.race([next, delay(100)]), undefined);
    Atomics.store(gate, 0, 1);
    Atomics.notify(gate, 0);
    assertEquals((await next)[1].slice(-2), ["straggler", "next"]);
    await assertUsable(pool);
  },

  async "a deadlock ends the call, but an idle pool is not deadlocked"(pool: Pool) {
    await assertFails(pool.run("waitForever"), "DEADLOCK");
    await delay(600);
    await assertUsable(pool);
  },

  async "a call's signal stops that call alone"(pool: Pool) {
    const [started, counter] = [sharedWord(), sharedWord()];
    const [running, waiting, finished] = [1, 2, 3].map(() => new AbortController());
    await pool.run("nothing", [], finished);
    const first = assertFails(pool.run("waitForever", [started], running), "ABORTED");
    const second = assertFails(pool.run("count", [counter], waiting), "ABORTED");
    while (Atomics.load(started, 0) < pool.size) await delay(1);
    waiting.abort();
    running.abort();
    await Promise.all([first, second]);
    await assertFails(pool.run("count", [counter], waiting), "ABORTED");
    const later = pool.run("append", ["later", 20]);
    finished.abort();
    await later;
    assertEquals(counter[0], 0);
    await assertUsable(pool);
  },

  async "any disagreement on any collective is a MISMATCH"(pool: Pool) {
    const random = new Random(4);
    const reductions = ["reduce", "allreduce", "scan", "exscan"];
    const even = [...reductions, "bcast", "gather", "allgather", "alltoall", "scatter"];
    for (
      const name of [...even, "reduceScatter", "gatherv", "allgatherv", "alltoallv", "scatterv"]
    ) {
      for (const length of [2, 3000, 60_000]) {
        const changes = [
          { name: name === "allgather" ? "bcast" : "allgather" },
          { type: "Uint32Array" },
          ...even.includes(name)
            ? [{ length: length + 1 }, { length: random.pick([0, 70_000]) }]
            : [],
          .../^(reduce$|bcast|gather|scatter)/.test(name) ? [{ root: 2 }] : [],
          .../reduce|scan/.test(name) ? [{ op: "max" }] : [],
        ];
        for (const change of changes) {
          const nonblocking = random.chance(0.3);
          const call = { name, length, type: "Int32Array", op: "sum", root: 0, nonblocking };
          const args = [{ ...call, output: "into" }, change, random.int(0, 2)];
          const code = await pool.run("disagree", args).then(() => "no error", (e) => e.code);
          assertEquals(code, "MISMATCH", JSON.stringify(args));
        }
      }
      await assertUsable(pool);
    }
  },

  async "10,000 calls start no worker and keep memory flat"() {
    await using pool = await Pool.start(RANKS, { ranks: 2 });
    const threads = await pool.run("identify");
    const { signal } = new AbortController();
    const usageAfter = async (calls: number) => {
      for (let i = 0; i < calls; i++) await pool.run("nothing", [], { signal });
      const ofRanks = await pool.run("liveBytes");
      return { live: ofRanks.reduce((a, b) => a + b, liveBytes()), rss: Deno.memoryUsage().rss };
    };
    const usages = [await usageAfter(3000)];
    while (usages.length <= 5) usages.push(await usageAfter(2000));
    assertLess((usages[5].live - usages[1].live) / 8000, 50, "bytes of objects kept per call");
    // V8's compiler adds some MB now and then, whereas a leak would show every time.
    const growths = usages.slice(1).map(({ rss }, i) => rss - usages[i].rss);
    assertLess(Math.min(...growths) / 2000, 200, "resident bytes added per call");
    assertEquals(await pool.run("identify"), threads);
  },

  async "after a TIMEOUT the pool is usable"() {
    await using pool = await Pool.start(RANKS, { ranks: 1, timeout: 100 });
    await assertFails(pool.run("waitForever"), "TIMEOUT");
    await delay(150);
    await assertUsable(pool);
  },

  async "once a rank's thread is gone, later calls reject"() {
    for (const [fault, victim] of [["Deno.exit", 0], ["close", 1]]) {
      await using pool = await Pool.start(RANKS, { ranks: 2 });
      const runs = [pool.run("fail", [fault, victim, 500_000]), pool.run("nothing")];
      const [error] = await Promise.all(runs.map((run) => assertRejects(() => run, MpiError)));
      assertEquals([error.code, error.rank], ["RANK_FAILED", victim]);
      const later = await assertRejects(() => pool.run("nothing"), MpiError);
      assertStringIncludes(later.message.toLowerCase(), `rank ${victim}`);
    }
  },

  async "close() lets earlier calls finish, and refuses later ones"() {
    const pool = await Pool.start(RANKS, { ranks: 1 });
    const earlier = [pool.run("append", ["a", 30]), pool.run("append", ["b"])];
    const closed = pool.close();
    await assertFails(pool.run("nothing"), "FREED");
    await Promise.all([closed, pool.close()]);
    assertEquals(await Promise.all(earlier), [[["a"]], [["a", "b"]]]);
  },

  async "the pool's own signal stops it for good"() {
    const controller = new AbortController();
    await using pool = await Pool.start(RANKS, { ranks: 2, signal: controller.signal });
    const running = assertFails(pool.run("waitForever", [sharedWord()]), "ABORTED");
    controller.abort();
    await running;
    await assertRejects(() => pool.run("nothing"), MpiError);
  },

  async "start() rejects if the module does not load"() {
    const start = Pool.start("data:text/javascript,throw new Error('Broken')", { ranks: 2 });
    assert((await assertFails(start, "RANK_FAILED")).cause.message === "Broken");
  },
};

if (import.meta.main) {
  await using shared = await Pool.start(RANKS, { ranks: 3 });
  for (const [name, check] of Object.entries(checks)) {
    const problem = await check(shared).then(() => "", (error) => Deno.inspect(error));
    console.log(JSON.stringify([name, problem]));
  }
}
