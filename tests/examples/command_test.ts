// The examples under `mpi4deno`, which calls the default export with the words of the command line.
import { assertEquals, assertMatch } from "@std/assert";
import { readdirSync } from "node:fs";
import { repoPath, runDeno, succeeded, tempDir } from "../support/subprocess.ts";

// Without permission to run a second process, the job stays in the first, which is quicker.
const COMMAND = ["run", "-A", "--deny-run", repoPath("src/launch/cli.ts"), "-n", "2"];
const forest = (name: string) => repoPath(`tests/data/forest/cancer.${name}`);

/** The examples that do more with those words than hand them to the rank function. */
const RUNS = [
  ["checksums.ts", [repoPath("tests/data/heat")], /^[\da-f]{64} {2}.*release_0\.1\.0\.npy$/m],
  ["data_parallel.ts", ["--rows", "64", "--features", "4"], /^Largest error in a weight/m],
  ["forest_inference/main.ts", [forest("model.json"), forest("rows.npy"), "out.npy"], /out\.npy/],
  ["heat.ts", ["--size", "8", "--steps", "3"], /^Drew step 3 in heat\.png$/m],
  ["kmer_count.ts", ["reads.fa"], /^4 21-mers, 4 distinct$/m],
];

Deno.test("every example has a rank function for the command to call", async () => {
  const entries = readdirSync(repoPath("examples"), { withFileTypes: true });
  for (const entry of entries.filter(({ name }) => !/\.cu$|generated/.test(name))) {
    const path = entry.isDirectory() ? `${entry.name}/main.ts` : entry.name;
    assertEquals(typeof (await import(`../../examples/${path}`)).default, "function", path);
  }
});

for (const [example, args, expected] of RUNS) {
  Deno.test(`${example} runs under the command`, async () => {
    using folder = tempDir();
    Deno.writeTextFileSync(`${folder.path}/reads.fa`, `>read\n${"ACGT".repeat(6)}\n`);
    const words = [...COMMAND, repoPath(`examples/${example}`), ...args];
    assertMatch(succeeded(await runDeno(words, { cwd: folder.path })).stdout, expected);
  });
}

Deno.test("pool_server.ts serves under the command, until Ctrl-C", async () => {
  await using server = new Deno.Command(Deno.execPath(), {
    args: [...COMMAND, repoPath("examples/pool_server.ts"), "0"],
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
  const response = await fetch(`${log.match(address)[0]}nearest?point=0,0,0,0,0,0,0,0`);
  assertEquals(Object.keys(await response.json()), ["row", "distance"]);
  server.kill("SIGINT");
  const ending = [(await server.status).code, (await Array.fromAsync(stderr)).join("")];
  assertEquals(ending, [130, "mpi4deno: stopped by SIGINT\n"]);
});
