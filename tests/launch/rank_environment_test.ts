// What docs/ranks.md says that a rank is like.
import { assertEquals, assertGreater } from "@std/assert";
import { mkdirSync } from "node:fs";
import { runDeno, succeeded, tempDir } from "../support/subprocess.ts";

const MOD = import.meta.resolve("../../mod.ts");
const MISSING = [
  ..."self Window Location Navigator Storage localStorage sessionStorage".split(" "),
  ..."alert confirm prompt closed onload onbeforeunload onunload".split(" "),
];
/** `(func (export "answer") (result i32) i32.const 42)` */
const ANSWER_WASM = "AGFzbQEAAAABBQFgAAF/AwIBAAcKAQZhbnN3ZXIAAAoGAQQAQSoL";

const PACKAGE = `
  const bytes = require("node:fs").readFileSync(__dirname + "/answer.wasm");
  module.exports = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;`;

const APP = `
  import { getHeapStatistics } from "node:v8";
  import wasm from "answer";
  import { launch } from "${MOD}";

  const globals = () => [...${JSON.stringify(MISSING)}, ...Object.getOwnPropertyNames(globalThis)]
    .filter((name) => name.endsWith("Storage") ? name in globalThis : globalThis[name] !== undefined);

  async function timers(comm) {
    let fired = false;
    setTimeout(() => fired = true);
    if (comm.rank === 1) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30);
    comm.barrier();
    const firedWhileBlocked = fired;
    // Only a timer that fires during the await can end it.
    setTimeout(() => comm.send(Int8Array.of(1), comm.rank), 1);
    await comm.irecv(Int8Array, { source: comm.rank });
    return [firedWhileBlocked, fired];
  }

  export default async (comm) => ({
    timers: await timers(comm),
    answer: wasm.answer(),
    globals: globals(),
    mainModule: Deno.mainModule ?? null,
    heapMiB: getHeapStatistics().heap_size_limit / 2 ** 20,
  });

  if (import.meta.main) {
    const [rank] = await launch(import.meta.url, { ranks: 2 });
    console.log(JSON.stringify({ rank, globals: globals() }));
  }`;

Deno.test("a rank", async (t) => {
  using folder = tempDir();
  const write = (name: string, text: string) =>
    Deno.writeTextFileSync(`${folder.path}/${name}`, text);
  mkdirSync(`${folder.path}/node_modules/answer`, { recursive: true });
  write("package.json", '{ "dependencies": { "answer": "1.0.0" } }');
  write("node_modules/answer/package.json", '{ "name": "answer", "version": "1.0.0" }');
  write("node_modules/answer/index.js", PACKAGE);
  const wasm = Uint8Array.fromBase64(ANSWER_WASM);
  Deno.writeFileSync(`${folder.path}/node_modules/answer/answer.wasm`, wasm);
  write("app.mjs", APP);
  const args = ["run", "-A", "--v8-flags=--max-old-space-size=20000", "app.mjs"];
  const { stdout } = succeeded(await runDeno(args, { cwd: folder.path }));
  const { rank, globals } = JSON.parse(stdout);

  await t.step("uses an npm package that loads WebAssembly", () => assertEquals(rank.answer, 42));
  await t.step("runs its timers while it awaits, and not while it blocks", () => {
    assertEquals(rank.timers, [false, true]);
  });
  await t.step("lacks only the globals that the manual lists", () => {
    const lost = globals.filter((name) => !rank.globals.includes(name));
    assertEquals(lost.filter((name) => !MISSING.includes(name)), []);
    assertEquals(MISSING.filter((name) => rank.globals.includes(name)), []);
    assertEquals(rank.mainModule, null);
  });
  await t.step("takes its heap limit from --v8-flags", () => assertGreater(rank.heapMiB, 20_000));
});
