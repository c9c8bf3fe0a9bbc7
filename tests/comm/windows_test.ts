// What the conformance suite cannot hold: jobs that fail, contention, and the use of memory.
import { assert, assertEquals, assertMatch, assertRejects } from "@std/assert";
import { launch, MpiError, Pool } from "../../mod.ts";
import { hugePageStatus } from "../../src/memory/huge_pages.ts";
import { MPICH, OPEN_MPI } from "../mpi/libraries.ts";
import { NO_STAND_IN, standInEnv } from "../support/cudart/build.ts";
import { testUnless } from "../support/skip.ts";
import { runDeno, succeeded, tempDir } from "../support/subprocess.ts";

const SCRIPT = "tests/comm/programs/windows.ts";
const PROGRAM = new URL("programs/windows.ts", import.meta.url);

const FAILURES = [
  ["lockCycle", "DEADLOCK", /(?=.*lock\(rank 1, held by rank 1\))(?=.*rank 0, held by rank 0\))/s],
  ["holderReturns", "DEADLOCK", /lock\(rank 0, shared, held by rank 1\) at .*rank 1 has returned/s],
  ["lockTwice", "DEADLOCK", /rank 1 waits in window\.lock\(rank 1\) at .*holds itself/],
  ["holderInFence", "DEADLOCK", /(?=.*lock\(rank 0, held by rank \d\))(?=.*in window\.fence)/s],
  ["otherTypes", "MISMATCH", /allocWindow\(Int32Array\).*allocWindow\(Float32Array\)/],
  ["fenceForClose", "MISMATCH", /window\.fence\(\).*window\.close\(\)/],
  ["otherSubsets", "MISMATCH", /subset\(\[0, 1\]\).*another order/],
] as const;

const THREADS_FAILURES = [
  ["subsetAlone", "DEADLOCK", /rank 1 waits in subset\(\[0, 1\]\)/],
  ["holderFails", "RANK_FAILED", /the holder broke/],
] as const;

Deno.test("windows on two ranks", async (t) => {
  await using pool = await Pool.start(PROGRAM, { ranks: 2 });
  await t.step("a window lasts from call to call", async () => {
    await pool.run("keep");
    assertEquals((await pool.run("useKept")).sort(), [0, 1]);
  });
  for (const [name, code, message] of [...FAILURES, ...THREADS_FAILURES]) {
    await t.step(`${name} is ${code}`, async () => {
      const error = await assertRejects(() => pool.run(name), MpiError);
      assertEquals(error.code, code);
      assertMatch(error.message, message);
    });
  }
  await t.step("a failed call closes it", async () => void await pool.run("keptIsGone"));
  await t.step("a part may pass 4 GiB", async () => void await pool.run("pastFourGibibytes"));
  await t.step("a part outlives its thread", async () => {
    const error = await assertRejects(() => pool.run("ownerExits"), MpiError);
    assertEquals([error.code, error.rank], ["RANK_FAILED", 1]);
  });
});

for (const [i, [name, code, message]] of FAILURES.entries()) {
  const library = i % 2 ? OPEN_MPI : MPICH;
  testUnless(library.missing, `${name} is ${code} under ${library.name}`, async () => {
    const { code: exitCode, stderr } = await library.job(2, SCRIPT, [name]);
    assert(exitCode !== 0 && stderr.includes(code), stderr);
    assertMatch(stderr, message);
  });
}

testUnless(
  MPICH.missing,
  "a window outlasts a read into it, and MPICH's limit is no crash",
  async () => {
    succeeded(await MPICH.job(2, SCRIPT, ["limits"]));
  },
);

Deno.test("on more ranks than cores no update is lost, and no rank starves", async () => {
  const ranks = Math.min(16, navigator.hardwareConcurrency + 5), rounds = 5000;
  await using pool = await Pool.start(PROGRAM, { ranks });
  const results = await pool.run("contend", [rounds]), calls = ranks * rounds;
  const tickets = results.flatMap(({ tickets }) => tickets).sort((a, b) => a - b);
  assertEquals(tickets, [...Array(calls).keys()]);
  assertEquals([results[0].total, results[0].locked], [calls + 2999 * calls / 10, BigInt(calls)]);
  for (const shared of [false, true]) {
    assertEquals(await pool.run("starve", [shared]), Array(ranks).fill(1));
  }
});

Deno.test("a lock that times out names its holder", async () => {
  const job = launch(PROGRAM, { ranks: 2, timeout: 700, args: ["lockTimesOut"] });
  const error = await assertRejects(() => job, MpiError, "lock(rank 0, held by rank 1)");
  assertEquals(error.code, "TIMEOUT");
});

/** In a process of its own, whose memory no other test changes. */
async function resultOf(name: string, options = {}, env = {}) {
  const stdin = `import { launch } from "${new URL("../../mod.ts", import.meta.url)}";
    const options = ${JSON.stringify({ ranks: 2, args: [name], ...options })};
    console.log(String((await launch("${PROGRAM}", options))[0]));`;
  return succeeded(await runDeno(["run", "-A", "-"], { stdin, env })).stdout.trim();
}

Deno.test("windows that all ranks have let go of are given back, in a loop that never awaits", async () => {
  const grown = Number(await resultOf("churn"));
  assert(grown < 500, `${grown} MiB are left of 1280`);
});

testUnless(hugePageStatus().reason, "a large window gets huge pages", async () => {
  assert(Number(await resultOf("hugePages")) >= 2048);
});

testUnless(NO_STAND_IN, "a window's assertion removes its pointer checks", async () => {
  assertEquals(
    await resultOf("kinds", { memoryAllocKinds: "cuda" }, await standInEnv()),
    "undefined",
  );
});

Deno.test("a trace shows each call on a window once, with its peer and bytes", async () => {
  using directory = tempDir();
  const trace = `${directory.path}/trace.json`;
  await launch(PROGRAM, { ranks: 1, trace, args: ["everyCall"] });
  const { traceEvents } = JSON.parse(Deno.readTextFileSync(trace));
  const calls = traceEvents.filter(({ ph }) => ph !== "M")
    .map(({ name, args }) => [name, args.peer, args.bytes].join(" ").trim());
  assertEquals(calls, [
    ...["splitShared", "subset", "allocWindow"],
    ...["put", "get", "iget", "accumulate"].map((name) => `window.${name} 0 8`),
    ...["fetchAndOp", "compareExchange", "lock"].map((name) => `window.${name} 0`),
    ...["flush", "fence", "close"].map((name) => `window.${name}`),
  ]);
});
