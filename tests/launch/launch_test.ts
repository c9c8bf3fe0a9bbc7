import { assert, assertEquals, assertMatch, assertRejects } from "@std/assert";
import { assertStringIncludes } from "@std/assert";
import { relative } from "node:path";
import { launch, MpiError, Pool } from "../../mod.ts";
import { testUnless } from "../support/skip.ts";
import {
  denoRunArgs,
  repoPath,
  run,
  runScript,
  succeeded,
  tempDir,
} from "../support/subprocess.ts";
import echo from "./programs/echo.ts";

const ECHO = repoPath("tests/launch/programs/echo.ts");

const moduleOf = (source: string) => `data:text/javascript,${encodeURIComponent(source)}`;

Deno.test("launch() clones the arguments, and gives results in rank order", async () => {
  const args = [new Map([[1n, Float32Array.of(2)]]), undefined];
  assertEquals(
    await launch(new URL("./programs/echo.ts", import.meta.url), { ranks: 3, args }),
    [0, 1, 2].map((rank) => ({ rank, size: 3, backend: "threads", args })),
  );
});

Deno.test("launch() takes a path, and starts one rank per core", async () => {
  const [all, one] = await Promise.all([launch(ECHO), launch(relative(".", ECHO), { ranks: 1 })]);
  assertEquals([all.length, one.length], [Math.min(navigator.hardwareConcurrency, 256), 1]);
});

Deno.test("a SharedArrayBuffer in the arguments is one copy, and anything else one each", async () => {
  const [shared, own] = [new Int32Array(new SharedArrayBuffer(4)), new Int32Array(1)];
  const count = moduleOf(
    "export default (_, shared, own) => (Atomics.add(shared, 0, 1), ++own[0])",
  );
  assertEquals(await launch(count, { ranks: 2, args: [shared, own] }), [1, 1]);
  assertEquals([shared[0], own[0]], [2, 0]);
});

Deno.test("launch() and Pool.start() name a wrong argument", async () => {
  const wrongOptions = [
    ...[0, -1, 1.5, NaN].map((ranks) => [{ ranks }, RangeError]),
    [{ ranks: "2" }, TypeError],
    [{ backend: "gloo" }, RangeError],
    [{ rank: 2 }, TypeError],
    [{ timeout: -1 }, RangeError],
    [{ timeout: NaN }, RangeError],
    [{ timeout: "5" }, TypeError],
    [{ signal: new AbortController() }, TypeError],
    [{ memoryAllocKinds: ["cuda"] }, TypeError],
    [{ allocConf: 4 }, TypeError],
    [{ trace: true }, TypeError],
  ];
  for (const start of [launch, Pool.start]) {
    await assertRejects(() => start(echo), TypeError, "import.meta.url");
    for (const module of [undefined, 3, {}]) await assertRejects(() => start(module), TypeError);
    await assertRejects(() => start(ECHO, 2), TypeError, "options");
    await assertRejects(() => start(ECHO, { allocConf: "huge:on" }), TypeError, "huge");
    for (const [options, type] of wrongOptions) {
      await assertRejects(() => start(ECHO, options), type, Object.keys(options)[0]);
    }
  }
  await assertRejects(() => launch(ECHO, { args: "text" }), TypeError, "args");
  await assertRejects(() => launch(ECHO, { args: [echo] }), TypeError, "args");
});

Deno.test("a module with no default function is a TypeError", async () => {
  for (const source of ["export function main() {}", "export default 3"]) {
    await assertRejects(() => launch(moduleOf(source), { ranks: 2 }), TypeError, "default");
  }
});

Deno.test("the limit on ranks is stated, and is at least 256", async () => {
  const { message } = await assertRejects(
    () => launch(ECHO, { ranks: 1e6 }),
    RangeError,
    "1000000",
  );
  assert(message.match(/\d+/g).some((limit) => limit >= 256 && limit < 1e6), message);
});

Deno.test("a signal that has already fired starts nothing", async () => {
  const options = { ranks: 2, signal: AbortSignal.abort("too late") };
  const error = await assertRejects(() => launch(ECHO, options), MpiError);
  assertEquals([error.code, error.cause], ["ABORTED", "too late"]);
});

Deno.test("a result that cannot be cloned fails its rank", async () => {
  const module = moduleOf("export default (comm) => comm.rank === 1 ? () => {} : 0");
  const error = await assertRejects(() => launch(module, { ranks: 2 }), MpiError);
  assertEquals([error.code, error.rank], ["RANK_FAILED", 1]);
});

Deno.test("a module that fails to load is RANK_FAILED, and the process ends by itself", async () => {
  using dir = tempDir();
  const works = "export default (comm) => comm.allreduce(new Int8Array(1e6), 'sum');";
  const files = {
    "syntax.ts": "export default (",
    "import.ts": `import "./absent.ts"; ${works}`,
    "throws.ts": `throw new RangeError("Broken"); ${works}`,
    // Only the ranks after the first find the directory there.
    "some.ts": `Deno.mkdirSync("made"); ${works}`,
    "main.ts": `import { launch } from "${import.meta.resolve("../../mod.ts")}";
      for (const name of Deno.args) {
        await launch(name, { ranks: 2 }).catch(({ code, rank, cause }) =>
          console.log(code, rank === 0 || rank === 1, cause.name, cause.message.split("\\n")[0]));
      }`,
  };
  for (const [name, source] of Object.entries(files)) {
    await Deno.writeTextFile(`${dir.path}/${name}`, source);
  }
  const causes = {
    "syntax.ts": /syntax|pars|expected/i,
    "import.ts": /absent\.ts/,
    "throws.ts": /RangeError Broken/,
    "some.ts": /AlreadyExists/,
    "missing.ts": /missing\.ts/,
  };
  const { stdout, stderr } = succeeded(
    await runScript("main.ts", Object.keys(causes), { cwd: dir.path }),
  );
  const lines = stdout.trim().split("\n");
  assertEquals([lines.length, stderr], [5, ""], stdout);
  Object.values(causes).forEach((cause, i) => {
    assertMatch(lines[i], /^RANK_FAILED true /);
    assertMatch(lines[i], cause);
  });
});

Deno.test("a timer that a rank leaves behind does not keep the process alive", async () => {
  const rank = moduleOf("export default () => void setInterval(() => {}, 10)");
  const main = `import { launch } from "${import.meta.resolve("../../mod.ts")}";
    await launch(${JSON.stringify(rank)}, { ranks: 2 });`;
  succeeded(await runScript("-", [], { stdin: main, deadlineMs: 30_000 }));
});

testUnless(
  Deno.build.os === "windows" && "needs ulimit",
  "too many ranks for the file-descriptor limit are refused, not a crash",
  async () => {
    const limited = async (flag: string, ranks: number) => {
      const deno = [Deno.execPath(), ...denoRunArgs(ECHO, [JSON.stringify({ ranks })], [flag])];
      return succeeded(await run("sh", ["-c", 'ulimit -n 100 && exec "$@"', "sh", ...deno])).stdout;
    };
    for (const flag of ["-A", "-R"]) {
      assertMatch(await limited(flag, 40), /^RangeError: .*\b40\b.*descriptors.*ulimit/);
    }
    assertStringIncludes(await limited("-R", 3), "3 ranks");
  },
);

Deno.test("ranks that another thread has started get their arguments, and are seen to end", async () => {
  const module = moduleOf(`export default (comm, base) => {
    const total = comm.allreduce(base + comm.rank, "sum");
    if (comm.rank === 22 && total === 24 * base + 276) Deno.exit(0);
    comm.barrier();
  }`);
  const error = await assertRejects(() => launch(module, { ranks: 24, args: [5] }), MpiError);
  assertEquals([error.code, error.rank], ["RANK_FAILED", 22]);
});
