import { assert, assertEquals, assertRejects } from "@std/assert";
import { existsSync } from "node:fs";
import { MpiError, Pool } from "../../mod.ts";
import { testUnless } from "../support/skip.ts";
import { denoRunArgs, run, succeeded, tempDir } from "../support/subprocess.ts";

const PROGRAM = new URL("./programs/pending_writes.ts", import.meta.url);
const NO_FULL_DISK = existsSync("/dev/full") ? undefined : "there is no /dev/full";

Deno.test("writes are finished when a rank's function returns", async () => {
  using directory = tempDir();
  const [path, bytes] = [`${directory.path}/file`, 2 ** 21];
  await using pool = await Pool.start(PROGRAM, { ranks: 2 });
  await pool.run("leave", [path, bytes]);
  const found = Deno.readFileSync(path);
  assertEquals(found.length, 2 * bytes);
  assert(found.every((byte, i) => byte === (i < bytes ? 1 : 2)));
  await assertRejects(() => pool.run("smallWriteFailsUnseen", [path]), MpiError, "refused");
});

testUnless(NO_FULL_DISK, "a failed write fails its rank only if it was not seen", async () => {
  await using pool = await Pool.start(PROGRAM, { ranks: 1 });
  for (const bytes of [8, 2 ** 16]) {
    for (const disposes of [false, true]) {
      const write = (ending) => pool.run("writeToFullDisk", [bytes, ending, disposes]);
      await assertRejects(() => write("nothing"), MpiError, "No space");
      for (const ending of ["wait", "waitAll", "await", "sync", "close", "dispose"]) {
        await write(ending);
      }
    }
  }
});

Deno.test("the work of posting a write is bounded, however many are pending", async () => {
  using directory = tempDir();
  await using pool = await Pool.start(PROGRAM, { ranks: 1 });
  await pool.run("postMany", [`${directory.path}/file`, 5000]);
});

Deno.test("nonblocking writes work with few descriptors to spare", async () => {
  using directory = tempDir();
  const deno = [Deno.execPath(), ...denoRunArgs(PROGRAM, [`${directory.path}/file`])];
  for (const limit of [108, 160]) {
    succeeded(await run("sh", ["-c", `ulimit -n ${limit}; exec "$@"`, "sh", ...deno]));
  }
});
