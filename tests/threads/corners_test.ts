import { assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { MpiError, Pool } from "../../mod.ts";
import { runScript, succeeded, tempDir } from "../support/subprocess.ts";

const PROGRAMS = import.meta.resolve("./programs.ts");

Deno.test("two ranks survive the corners of requests and of the heap", async (t) => {
  await using pool = await Pool.start(PROGRAMS, { ranks: 2 });
  await t.step("a shared buffer that grows under a request keeps its new part", async () => {
    assertEquals(await pool.run("growWhilePending"), [[3, 3, 9, 9], [3, 3, 9, 9]]);
  });
  await t.step("a combine that throws beside other requests leaves the pool usable", async () => {
    for (let i = 0; i < 20; i++) {
      await assertRejects(() => pool.run("failInsideProgress"), MpiError, "from combine");
      assertEquals(await pool.run("ranksTotal"), [2, 2]);
    }
  });
  await t.step("a collective that waits behind one that fails gives no result", async () => {
    const hasReturned = new Int32Array(new SharedArrayBuffer(4));
    await assertRejects(() => pool.run("queueBehindFailure", [hasReturned]), MpiError, "combine");
    assertEquals(hasReturned[0], 0);
  });
  await t.step("both calls are named in a MISMATCH, whatever their algorithms", async () => {
    const disagreements = [
      [["barrier", 0], ["allreduce", 2]],
      [["allreduce", 2], ["allreduce", 4]],
      [["allreduce", 2], ["allreduce", 100_000]],
      [["allgather", 100_000], ["alltoall", 100_000]],
      [["bcast", 2], ["bcast", 4]],
      [["bcast", 2], ["iallreduce", 2]],
      [["ibcast", 2], ["bcast", 2]],
      [["bcast", 2], ["ibcast", 2]],
    ];
    for (const calls of disagreements) {
      const { code, message } = await assertRejects(() => pool.run("callApart", [calls]), MpiError);
      assertEquals(code, "MISMATCH", message);
      for (const [rank, [name, length]] of calls.entries()) {
        const data = length > 0 ? `Int32Array[${length}]` : ")";
        assertStringIncludes(message, `rank ${rank} called ${name}(${data}`);
      }
    }
  });
  await t.step("a heap that one rank filled serves another once it is drained", async () => {
    const expected = [["OUT_OF_MEMORY", 499_500], [undefined, 0]];
    assertEquals(await pool.run("sendAfterFullHeap"), expected);
  });
});

Deno.test("TIMEOUT in a nonblocking collective names the absent rank on every other", async () => {
  await using pool = await Pool.start(PROGRAMS, { ranks: 4, timeout: 500 });
  for (const message of (await pool.run("barrierWithout", [3])).slice(0, 3)) {
    assertStringIncludes(message, ": rank 3 had not arrived");
  }
});

Deno.test("without FFI, two objects over one SharedArrayBuffer are seen to overlap", async () => {
  using dir = tempDir();
  const script = `${dir.path}/alias.ts`;
  await Deno.writeTextFile(
    script,
    `import { Pool } from "${import.meta.resolve("../../mod.ts")}";
     await using pool = await Pool.start("${PROGRAMS}", { ranks: 2 });
     console.log(String(await pool.run("shiftThroughAlias")));`,
  );
  assertEquals(succeeded(await runScript(script, [], { flags: ["-R"] })).stdout, "true,true\n");
});
