import { assertEquals, assertNotMatch, assertStringIncludes } from "@std/assert";
import { cpSync } from "node:fs";
import { testUnless } from "../support/skip.ts";
import {
  denoRunArgs,
  repoPath,
  run,
  runScript,
  succeeded,
  tempDir,
} from "../support/subprocess.ts";

const ECHO = "tests/launch/programs/echo.ts";
const MOD = import.meta.resolve("../../mod.ts");

async function launchWith(flags: string[], options = {}) {
  const args = [JSON.stringify({ ranks: 2, ...options })];
  return succeeded(await runScript(ECHO, args, { flags })).stdout;
}

Deno.test("a missing permission names its flag", async () => {
  assertStringIncludes(await launchWith([]), "--allow-read");
  assertStringIncludes(await launchWith(["-R"], { backend: "mpi" }), "--allow-ffi");
  assertStringIncludes(await launchWith(["-R"], { trace: "trace.json" }), "--allow-write");
});

Deno.test("partial and denied permissions leave host communication working", async () => {
  const permissionSets = [
    [`--allow-read=${repoPath(".")}`, "--allow-ffi=/nonexistent", "--allow-env=HOME"],
    ["-A", "--deny-ffi", "--deny-env", "--deny-sys"],
    ["-R", "--allow-ffi"],
  ];
  for (const flags of permissionSets) assertEquals(await launchWith(flags), "2 ranks\n");
});

const hasScript = await run("script", ["--version"]).then(({ code }) => code === 0, () => false);

testUnless(
  !hasScript && "needs util-linux's script",
  "no prompt appears on a terminal",
  async () => {
    const onTerminal = async (args: string[]) => {
      const command = [Deno.execPath(), ...args].map((word) => `'${word}'`).join(" ");
      // Nothing answers a prompt, so one would hold the process until its deadline.
      return (await run("script", ["-qec", command, "/dev/null"], { deadlineMs: 60_000 })).stdout;
    };
    const canPrompt = "Deno.stdin.isTerminal() && Deno.stderr.isTerminal()";
    assertStringIncludes(await onTerminal(["eval", "--print", canPrompt]), "true");

    const options = JSON.stringify({ ranks: 2, memoryAllocKinds: "cuda", tagOutput: true });
    const runs = [
      [denoRunArgs(ECHO, [options], []), "--allow-read"],
      [denoRunArgs(ECHO, [options], ["-R"]), "2 ranks"],
      [denoRunArgs(ECHO, [options], ["-R", "--allow-ffi"]), "2 ranks"],
      [
        denoRunArgs("tests/conformance/main.ts", [
          "--ranks=1",
          "--depth=0",
          "--kinds=mpi:alloc_mem",
        ], ["-R"]),
        "passed",
      ],
    ];
    for (const [args, expected] of runs) {
      const output = await onTerminal(args);
      assertNotMatch(output, /Deno requests/);
      assertStringIncludes(output, expected);
    }
  },
);

Deno.test("importing mod.ts opens no library and needs no permission", async () => {
  const stdin = `Deno.dlopen = (path) => console.log("opened", path);
    console.log(typeof (await import("${MOD}")).launch);`;
  assertEquals(succeeded(await runScript("-", [], { stdin })).stdout, "function\n");
  succeeded(await runScript("-", [], { stdin: `import "${MOD}";`, flags: [] }));
});

Deno.test("a launch leaves no library open, and follows a permission that is revoked", async () => {
  using dir = tempDir();
  Deno.writeTextFileSync(
    `${dir.path}/ranks.js`,
    `export default (comm) => comm.allreduce(1, "sum");`,
  );
  Deno.writeTextFileSync(
    `${dir.path}/app_test.js`,
    `import { launch } from "${MOD}";
    Deno.test({ name: "launch", sanitizeResources: true, sanitizeOps: true }, async () => {
      for (const _ of [1, 2]) {
        console.log(String(await launch(import.meta.resolve("./ranks.js"), { ranks: 2 })));
        Deno.permissions.revokeSync({ name: "ffi" });
      }
    });`,
  );
  const tested = await run(Deno.execPath(), ["test", "-A", "--no-check"], { cwd: dir.path });
  assertStringIncludes(succeeded(tested).stdout, "2,2\n2,2\n");
});

Deno.test("the heap leaves room for the ranks under ulimit -d", async () => {
  const command = [Deno.execPath(), "run", "-A", repoPath(ECHO), '{"ranks":2}'];
  const limited = await run("sh", ["-c", 'ulimit -d 2621440 && exec "$@"', "-", ...command]);
  assertEquals(succeeded(limited).stdout, "2 ranks\n");
});

Deno.test("an old Deno, or a library that has been renamed by bundling, is refused", async () => {
  const stdin = `Object.defineProperty(Deno, "version", { value: { deno: "2.6.8" } });
    await (await import("${MOD}")).launch("${repoPath(ECHO)}");`;
  assertStringIncludes((await runScript("-", [], { stdin })).stderr, "2.7 or later is needed");
  using dir = tempDir();
  for (const part of ["mod.ts", "src", "ffi"]) {
    cpSync(repoPath(part), `${dir.path}/${part}`, { recursive: true });
  }
  const entry = `${dir.path}/src/bundle/library.generated.js`;
  Deno.renameSync(entry, `${dir.path}/src/bundle/out.js`);
  Deno.writeTextFileSync(entry, `export * from "./out.js";`);
  const bundled = `await (await import("${dir.path}/mod.ts")).launch("${repoPath(ECHO)}");`;
  assertStringIncludes(
    (await runScript("-", [], { stdin: bundled })).stderr,
    "mark it as external",
  );
});

Deno.test("mod.ts works by URL with only --allow-read and --allow-import", async () => {
  const served = new Set<string>();
  await using server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, (request) => {
    const { pathname } = new URL(request.url);
    served.add(pathname);
    const headers = { "content-type": "application/typescript" };
    return Deno.readFile(repoPath(pathname.slice(1))).then(
      (source) => new Response(source, { headers }),
      () => new Response(null, { status: 404 }),
    );
  });
  const origin = `http://127.0.0.1:${server.addr.port}`;
  using dir = tempDir();
  const program = (await Deno.readTextFile(repoPath(ECHO))).replace("../../..", origin);
  await Deno.writeTextFile(`${dir.path}/app.ts`, program);

  // The program is a local file the first time, and comes from the server the second.
  for (const script of ["app.ts", `${origin}/${ECHO}`]) {
    const args = ["run", "--allow-read", "--allow-import", script, '{"ranks":3}'];
    const options = { cwd: dir.path, env: { DENO_DIR: `${dir.path}/cache` } };
    assertEquals(succeeded(await run(Deno.execPath(), args, options)).stdout, "3 ranks\n");
  }
  // Every thread then fetches the modules again, and must finish that before any rank blocks.
  const reloading = ["run", "-A", "--reload", "--quiet", "app.ts", '{"ranks":3}'];
  const options = { cwd: dir.path, env: { DENO_DIR: `${dir.path}/cache` } };
  assertEquals(succeeded(await run(Deno.execPath(), reloading, options)).stdout, "3 ranks\n");
  const outsideBundle = [...served].filter((path) => !/^\/src\/bundle\/.*\.js$/.test(path));
  assertEquals(outsideBundle.sort(), ["/mod.ts", `/${ECHO}`]);
});
