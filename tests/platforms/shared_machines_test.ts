import { assertEquals, assertMatch } from "@std/assert";
import { appOf } from "../launch/programs/inline.ts";
import { testUnless } from "../support/skip.ts";
import { denoRunArgs, repoPath, run, runScript, succeeded } from "../support/subprocess.ts";

const NO_DATA_LIMIT = Deno.build.target !== "x86_64-unknown-linux-gnu" &&
  "the figures are those of x86-64 Linux";

async function underDataLimit(mib: number, script: string, args: string[] = []): Promise<string> {
  const deno = [Deno.execPath(), ...denoRunArgs(script, args, ["--allow-read"])];
  const limited = `ulimit -c 0 && ulimit -d ${mib * 1024} && exec "$@"`;
  return succeeded(await run("sh", ["-c", limited, "-", ...deno])).stdout;
}

testUnless(
  NO_DATA_LIMIT,
  "a launch without FFI says what ulimit -d it needs, and runs in that",
  async () => {
    using app = appOf(
      `export default (comm) => comm.allreduce(new Float64Array(1e5).fill(1), "sum")[0];
    for (let i = 0; import.meta.main && i < Deno.args[0]; i++) {
      console.log(await launch(import.meta.url, { ranks: 2 }).then(String, (error) => error.code + " " + error.message));
    }`,
    );
    const refusal = await underDataLimit(1300, app.path, ["1"]);
    assertMatch(refusal, /^OUT_OF_MEMORY Cannot launch 2 ranks: .* raise ulimit -d/);
    const short = Number(/by (\d+) MiB/.exec(refusal)[1]);
    assertEquals(await underDataLimit(1300 + short + 32, app.path, ["1"]), "2,2\n");
    // Each job's heap takes half of what is spare, so earlier ones must be given back.
    assertEquals(await underDataLimit(1900, app.path, ["6"]), "2,2\n".repeat(6));
  },
);

testUnless(NO_DATA_LIMIT, "mpi4deno info says that ulimit -d is too low", async () => {
  const info = await underDataLimit(900, repoPath("src/launch/cli.ts"), ["info"]);
  assertMatch(info, /^Heap +not available: .*ulimit -d/m);
});

const NO_SIGUSR1 = Deno.build.os === "windows" && "needs SIGUSR1";

/** Deno begins to listen for the signal after half a second. */
const warned = (inLauncher: string, inRank = "") =>
  `const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
  const listen = () => Deno.addSignalListener("SIGUSR1", () => console.log("heard"));
  export default async function main() {
    ${inRank}
    await sleep(600);
    Deno.kill(Deno.pid, "SIGUSR1");
    await sleep(300);
  }
  if (import.meta.main) {
    const start = () => launch(import.meta.url, { ranks: 1 });
    ${inLauncher}
    console.log(process.getBuiltinModule("node:inspector").url() ? "open" : "shut");
  }`;

async function outputOf(source: string, flags = ["-A"]) {
  using app = appOf(source);
  return succeeded(await runScript(app.path, [], { flags }));
}

testUnless(NO_SIGUSR1, "SIGUSR1 neither opens the inspector nor ends a job", async () => {
  const { stdout, stderr } = await outputOf(warned("await start();"));
  assertEquals([stdout, stderr], ["shut\n", ""]);
});

testUnless(
  NO_SIGUSR1,
  "the program's listeners hear SIGUSR1, and the inspector is closed",
  async () => {
    const afterwards = 'await start(); Deno.addSignalListener("SIGUSR1", () => Deno.exit(0));' +
      'Deno.kill(Deno.pid, "SIGUSR1"); await sleep(20_000); Deno.exit(1);';
    const [late, ...outcomes] = await Promise.all([
      outputOf(warned(afterwards)),
      outputOf(warned("listen(); await start();")),
      outputOf(
        warned(
          'const job = start(); await sleep(50); process.on("SIGUSR1", () => console.log("heard")); await job;',
        ),
      ),
      outputOf(warned("await start();", "listen();")),
      outputOf(warned("listen(); await start();"), ["-R", "--allow-run", "--allow-sys"]),
    ]);
    assertEquals(late.stdout, "");
    assertEquals(outcomes.map(({ stdout }) => stdout), new Array(4).fill("heard\nshut\n"));
  },
);

testUnless(NO_SIGUSR1, "an inspector that was asked for stays open", async () => {
  const flags = ["-A", "--inspect=127.0.0.1:0"];
  const source = warned("listen(); await start();") + "\nif (import.meta.main) Deno.exit(0);";
  assertEquals((await outputOf(source, flags)).stdout, "heard\nopen\n");
});
