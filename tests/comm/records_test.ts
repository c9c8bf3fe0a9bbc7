// What the conformance suite cannot hold: jobs that fail, and inputs large enough for many buckets.
import { assert, assertEquals, assertMatch, assertRejects } from "@std/assert";
import { launch, MpiError, Pool } from "../../mod.ts";
import { ownerOf } from "../../src/comm/records/keyed.ts";
import { tempDir } from "../support/subprocess.ts";

const PROGRAM = new URL("programs/records.ts", import.meta.url);

const FAILURES = [
  ["otherNames", "MISMATCH", /allreduce\(Float32Array\[2\] of a bundle, sum\).*other names/],
  ["otherOrder", "MISMATCH", /bcast\(Int32Array\[3\] of a bundle, root 0\).*order/],
  ["otherNumbers", "MISMATCH", /of a bundle.*other names/],
  ["sumForAvg", "MISMATCH", /\[1\], avg\).*\[1\], sum\)/],
  ["sortForExchange", "MISMATCH", /called exchange\(\).*called sort\(\)/],
  ["groupByForReduceBy", "MISMATCH", /objects\.groupBy\(\).*objects\.reduceBy\(\)/],
  ["stuckInSort", "DEADLOCK", /objects\.sort\(\)/],
  ["lateFunction", "RANK_FAILED", /Rank 0.*TypeError.*function/],
] as const;

Deno.test("records on two ranks", async (t) => {
  await using pool = await Pool.start(PROGRAM, { ranks: 2 });
  await t.step("many rows sort into many buckets", async () => void await pool.run("manyRows"));
  await t.step(
    "a resizable buffer may be in a bundle",
    async () => void await pool.run("resizable"),
  );
  for (const [name, code, message] of FAILURES) {
    await t.step(`${name} is ${code}, under the user's call`, async () => {
      const error = await assertRejects(() => pool.run(name), MpiError);
      assertEquals(error.code, code);
      assertMatch(error.message, message);
    });
  }
});

Deno.test("a trace shows each call on records once, under its own name", async () => {
  using directory = tempDir();
  const trace = `${directory.path}/trace.json`;
  await launch(PROGRAM, { ranks: 1, trace });
  const { traceEvents } = JSON.parse(Deno.readTextFileSync(trace));
  const calls = traceEvents.filter(({ ph }) => ph !== "M").map((
    { name, args },
  ) => [name, args.bytes]);
  assertEquals(calls, [
    ["allreduce", 16],
    ["exchange", 8],
    ["sort", 8],
    ...["groupBy", "reduceBy", "sort"].map((name) => [`objects.${name}`, undefined]),
  ]);
});

Deno.test("ownerOf() is fixed, and spreads keys with a pattern evenly", () => {
  const keys = ["", "key", "é", 1, -7, 0.5, 2 ** 40, 12345678901234567890n];
  assertEquals(keys.map((key) => ownerOf(key, 1000)), [706, 871, 70, 181, 456, 784, 511, 945]);
  for (const keyOf of [(i) => i * 4096, (i) => i / 8, (i) => `id ${i}`, (i) => BigInt(i) << 64n]) {
    const counts = Array(8).fill(0);
    for (let i = 0; i < 8000; i++) counts[ownerOf(keyOf(i), 8)]++;
    assert(counts.every((count) => Math.abs(count - 1000) < 150), `${keyOf}: ${counts}`);
  }
});
