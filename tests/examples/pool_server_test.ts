import { assertEquals } from "@std/assert";
import { makeTable } from "../../examples/pool_server.ts";
import { denoRunArgs, repoPath } from "../support/subprocess.ts";

Deno.test("pool_server.ts answers concurrent requests, and stops at Ctrl-C", async () => {
  await using server = new Deno.Command(Deno.execPath(), {
    args: denoRunArgs(repoPath("examples/pool_server.ts"), ["0", "3"]),
    env: { NO_COLOR: "1" },
    stderr: "piped",
    signal: AbortSignal.timeout(120_000),
  }).spawn();
  let log = "";
  const address = /http:\/\/127\.0\.0\.1:\d+\//;
  const stderr = server.stderr.pipeThrough(new TextDecoderStream());
  for await (const text of stderr.values({ preventCancel: true })) {
    if (address.test(log += text)) break;
  }
  const get = (path: string) => fetch(new URL(path, log.match(address)[0]));

  const table = makeTable();
  const rows = [0, 666_665, 666_666, 1_234_567, 1_999_999];
  const answers = await Promise.all(rows.map(async (row) => {
    const point = [...table.subarray(8 * row, 8 * row + 8)];
    point[3] += 2 ** -10;
    return (await get(`nearest?point=${point}`)).json();
  }));
  assertEquals(answers, rows.map((row) => ({ row, distance: 2 ** -10 })));
  assertEquals((await (await get("stats")).json()).completed, rows.length);

  const refusals = { "nearest?point=1,2": 400, "nearest?point=1,2,3,4,5,6,,8": 400, other: 404 };
  for (const [path, status] of Object.entries(refusals)) {
    const response = await get(path);
    await response.body.cancel();
    assertEquals(response.status, status, path);
  }
  server.kill("SIGINT");
  assertEquals([(await server.status).code, await Array.fromAsync(stderr)], [0, []]);
});
