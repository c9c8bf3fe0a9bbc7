// What a newcomer types in a fresh checkout, with an empty cache and registries that we serve.
import { assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { createHash } from "node:crypto";
import { cpSync } from "node:fs";
import { repoPath, runDeno, succeeded, tempDir } from "../support/subprocess.ts";

/** A registry for JSR and npm that has only `files`, and notes what it is asked for. */
function serveRegistry(files: Record<string, string> = {}) {
  const asked: string[] = [];
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, ({ url }) => {
    const { pathname } = new URL(url);
    asked.push(pathname);
    return new Response(files[pathname], { status: pathname in files ? 200 : 404 });
  });
  const origin = `http://127.0.0.1:${server.addr.port}`;
  const env = { JSR_URL: origin, NPM_CONFIG_REGISTRY: origin };
  return { asked, env, [Symbol.asyncDispose]: () => server.shutdown() };
}

function jsrPackage(name: string, source: string): Record<string, string> {
  const checksum = `sha256-${createHash("sha256").update(source).digest("hex")}`;
  const manifest = { "/mod.js": { size: source.length, checksum } };
  return {
    [`/${name}/meta.json`]: JSON.stringify({ versions: { "1.99.0": {} } }),
    [`/${name}/1.99.0_meta.json`]: JSON.stringify({ manifest, exports: { ".": "./mod.js" } }),
    [`/${name}/1.99.0/mod.js`]: source,
  };
}

function freshCheckout(...parts: string[]) {
  const folder = tempDir();
  for (const part of ["deno.json", "deno.lock", ...parts]) {
    cpSync(repoPath(part), `${folder.path}/${part}`, { recursive: true });
  }
  const deno = (args: string[], env: Record<string, string>) =>
    runDeno(args, { cwd: folder.path, env: { ...env, DENO_DIR: `${folder.path}/.cache` } });
  return { ...folder, deno };
}

Deno.test("deno task example asks no registry for anything", async () => {
  using checkout = freshCheckout("mod.ts", "src", "ffi", "examples");
  await using registry = serveRegistry();
  const { stdout } = succeeded(await checkout.deno(["task", "example", "16", "2"], registry.env));
  assertStringIncludes(stdout, "Converged");
  assertEquals(registry.asked, []);
});

Deno.test("plain deno test runs untyped tests, with the real @std/assert if it can be had", async () => {
  using checkout = freshCheckout("tests/suite.ts", "tests/support");
  const write = (body: string) =>
    Deno.writeTextFileSync(
      `${checkout.path}/tests/sample_test.ts`,
      `import * as std from "@std/assert";
      const nameOf = (module) => module.isFromJsr ? "JSR" : "the adapter";
      Deno.test(\`with \${nameOf(std)} & no types\`, () => { ${body} });
      Deno.test.ignore("left out", () => {});`,
    );
  const test = (env) => checkout.deno(["test", "-A", "--filter", "sample"], env);
  await using empty = serveRegistry();
  await using jsr = serveRegistry(jsrPackage("@std/assert", "export const isFromJsr = true;"));

  write("");
  const { stdout } = succeeded(await test(empty.env));
  assertMatch(stdout, /with the adapter & no types \.\.\. ok.*\n +left out \.\.\. ignored/);

  write('throw new Error("the cause");');
  const failed = await test(jsr.env);
  assertEquals(failed.code, 1);
  assertMatch(failed.stdout, /with JSR & no types \.\.\. FAILED[^]*Error: the cause/);
});

Deno.test("deno publish --dry-run passes, and ships no tests", async () => {
  await using registry = serveRegistry();
  // Types are checked by .ci/run. Those that JSR calls slow are looked for even so.
  const publish = ["publish", "--dry-run", "--allow-dirty", "--no-check"];
  const { stderr } = succeeded(await runDeno(publish, { env: registry.env }));
  assertStringIncludes(stderr, "/src/launch/rank_main.ts");
  assertEquals(stderr.match(/^ +file:\S+_test\.ts /gm), null);
});
