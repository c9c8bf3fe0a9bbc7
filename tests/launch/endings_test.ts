import { assert, assertEquals, assertMatch, assertRejects } from "@std/assert";
import { launch, MpiError, Pool } from "../../mod.ts";
import { succeeded } from "../support/subprocess.ts";
import { appOf, moduleOf } from "./programs/inline.ts";

const WRITER = `
  import fs from "node:fs";
  import http from "node:http";
  import { parentPort } from "node:worker_threads";
  import { createGzip } from "node:zlib";
  export default function main(comm) {
    const line = new TextEncoder().encode("line\\n");
    const web = Deno.createSync("web").writable.getWriter(), node = fs.createWriteStream("node");
    for (let i = 0; i < 1000; i++) web.write(line), node.write(line);
    web.close();
    node.end();
    const slow = new WritableStream({
      async write(chunk) {
        await new Promise((resolve) => setTimeout(resolve, 20));
        fs.appendFileSync("slow", chunk);
      },
    }).getWriter();
    for (let i = 0; i < 5; i++) slow.write(line);
    createGzip().end(line).pipe(fs.createWriteStream("zipped"));
    Deno.writeFile("partial", new Uint8Array(8e6)).then(() => Deno.rename("partial", "whole"));
    comm.openFile("parallel", { write: true, create: true }).iwriteAt(0, new Uint8Array(1e6)).wait();

    setInterval(() => Promise.resolve(), 1);
    Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, () => new Response());
    Deno.listen({ hostname: "127.0.0.1", port: 0 }).accept();
    http.createServer().listen(0, "127.0.0.1");
    parentPort.on("message", () => {}).postMessage({ type: "failed" });

    process.on("exit", (code) => console.log("exit", code));
    addEventListener("unload", () => console.log("unload"));
    Deno.exitCode = 3;
  }
`;

for (
  const [how, start] of Object.entries({
    "a launch": "await launch(import.meta.url, { ranks: 1 })",
    "a pool left open": "await (await Pool.start(import.meta.url, { ranks: 1 })).run('default')",
  })
) {
  Deno.test(`in ${how}, a rank ends as a program does, but not held by timers or servers`, async () => {
    using app = appOf(`${WRITER} if (import.meta.main) ${start};`);
    const { code, stdout, stderr } = await app.run();
    assertEquals([code, stdout, stderr], [3, "exit 3\nunload\n", ""]);
    const sizeOf = (name) => Deno.statSync(`${app.directory}/${name}`).size;
    assertEquals(["web", "node", "slow", "zipped", "whole"].map(sizeOf), [5000, 5000, 25, 25, 8e6]);
  });
}

Deno.test("a pool's call ends after the writes that it left", async () => {
  using app = appOf(`import fs from "node:fs";
    const part = new Uint8Array(1e5), whole = new Uint8Array(5e6), parts = Array(50).fill(part);
    export const deno = (_, path) =>
      void Deno.writeFile(path + "~", whole).then(() => Deno.rename(path + "~", path));
    export const promises = (_, path) => void fs.promises.writeFile(path, whole);
    export const pipe = (_, path) =>
      void ReadableStream.from(parts).pipeTo(Deno.createSync(path).writable);`);
  await using pool = await Pool.start(app.path, { ranks: 1 });
  for (const name of ["deno", "promises", "pipe"]) {
    await pool.run(name, [`${app.directory}/${name}`]);
    assertEquals(Deno.statSync(`${app.directory}/${name}`).size, 5e6, name);
  }
});

Deno.test("something else left open ends with a warning", async () => {
  using app = appOf(`
    export default function main() {
      new BroadcastChannel("idle").onmessage = () => {};
      process.on("exit", () => console.log("exit"));
    }
    if (import.meta.main) await launch(import.meta.url, { ranks: 1 });`);
  const { stdout, stderr } = succeeded(await app.run());
  assertEquals(stdout, "exit\n");
  assertMatch(stderr, /warning: rank 0 was ended with something open/);
});

Deno.test("a failure after the rank has returned is not lost", async () => {
  const late = (statement: string) => moduleOf(`export default () => void ${statement}`);
  const write = late(`new WritableStream({
    write: () => new Promise((_, reject) => setTimeout(reject, 50, new Error("disk full"))),
  }).getWriter().write(1)`);
  await assertRejects(() => launch(write, { ranks: 1 }), MpiError, "disk full");
  const pool = await Pool.start(late("process.on('exit', () => missing())"), { ranks: 1 });
  await pool.run("default");
  await assertRejects(() => pool.close(), MpiError, "missing");
  await pool.close();
});

Deno.test("a top-level await fails the launch only if nothing can resolve it", async () => {
  const load = (executor: string) =>
    launch(moduleOf(`await new Promise(${executor}); export default () => 1`), { ranks: 1 });
  await Promise.all([
    assertRejects(() => load("() => {}"), MpiError, "nothing can resolve"),
    assertRejects(() => load("() => setTimeout(() => {}, 700)"), MpiError, "nothing can resolve"),
    assertRejects(() => load("(_, reject) => setTimeout(reject, 800, 'late')"), MpiError, "late"),
    load("(resolve) => setTimeout(resolve, 800)").then((results) => assertEquals(results, [1])),
  ]);
});

Deno.test("a module that starts itself while it loads is told of import.meta.main", async () => {
  using app = appOf("export default () => {}; await Pool.start(import.meta.url, { ranks: 1 });");
  await assertRejects(() => launch(app.path, { ranks: 1 }), MpiError, "import.meta.main");
});

Deno.test("a rank that mocks the timers still returns", async () => {
  const module = moduleOf(`import { mock } from "node:test";
    export default () => (mock.timers.enable(), setTimeout(() => {}, 5), 1)`);
  assertEquals(await launch(module, { ranks: 2 }), [1, 1]);
});

Deno.test("under the command, ranks see the program's arguments, and abort(256) is not 0", async () => {
  using app = appOf(`export default function main(comm) {
    console.log(JSON.stringify([Deno.args, process.argv.slice(2)]));
    comm.abort(256);
  }`);
  const { code, stdout } = await app.command("-n", "1", app.path, "--rate", "2");
  assertEquals([code, JSON.parse(stdout)], [1, [["--rate", "2"], ["--rate", "2"]]]);
});

Deno.test("a trace replaces only a trace or an empty file", async () => {
  using app = appOf("export default () => {}");
  const source = app.read("app.js"), trace = `${app.directory}/trace.json`;
  await assertRejects(() => launch(app.path, { ranks: 1, trace: app.path }), MpiError, "neither");
  assertEquals(app.read("app.js"), source);
  Deno.writeTextFileSync(trace, "");
  for (let i = 0; i < 2; i++) await launch(app.path, { ranks: 1, trace });
  assert(JSON.parse(app.read("trace.json")).traceEvents);
});
