// Waits that do not end, or not soon, and what is said of them.
import { assert, assertEquals, assertMatch, assertRejects } from "@std/assert";
import { launch, MpiError, Pool } from "../../mod.ts";
import { appOf } from "../launch/programs/inline.ts";
import { denoRunArgs, runScript, succeeded } from "../support/subprocess.ts";

const PROGRAMS = new URL("hanging_programs.ts", import.meta.url);

/** How a report names the line that ends with this comment. */
function siteOf(comment: string): string {
  const lines = Deno.readTextFileSync(PROGRAMS).split("\n");
  return `at hanging_programs.ts:${1 + lines.findIndex((line) => line.endsWith(`// ${comment}`))}`;
}

Deno.test("ranks that wait for each other", async (t) => {
  await using pool = await Pool.start(PROGRAMS, { ranks: 2 });
  const failure = async (name: string, code: string) => {
    const error = await assertRejects(() => pool.run(name), MpiError);
    assertEquals(error.code, code, error.message);
    return error.message;
  };
  await t.step("in awaits are a DEADLOCK that gives each call and line", async () => {
    const [, first, second] = (await failure("awaitEachOther", "DEADLOCK")).split("\n");
    assertEquals(first, `  rank 0 waits in an await of irecv(source 1, tag 7) ${siteOf("one")}`);
    assertMatch(second, RegExp(`^  rank 1 .* irecv.* tag 0\\) ${siteOf("many")}.*, and 37 more$`));
  });
  await t.step("in a waitAny of many are a DEADLOCK that names a few", async () => {
    assertMatch(await failure("waitForAnyOfMany", "DEADLOCK"), /tag 7\), and 992 more at /);
  });
  await t.step("are not stuck while a timer or a server holds the event loop", async () => {
    for (const holder of ["timer", "server"]) {
      const result = pool.run("awaitWhileHeld", [holder]);
      assertEquals(await result, [holder, holder]);
    }
  });
  await t.step("in different collectives are a MISMATCH that gives both lines", async () => {
    // A rank that is kept off the processor does not say where it is, so one of a few tries must.
    const expected = RegExp(`rank 0 .* ${siteOf("after")}, but rank 1 .* ${siteOf("within")}$`);
    const messages = [];
    while (messages.length < 5) messages.push(await failure("stepOnceMore", "MISMATCH"));
    assert(messages.some((message) => expected.test(message)), messages.join("\n"));
  });
});

Deno.test("$MPI4DENO_STALL sets when a wait is warned of, once", async () => {
  using app = appOf(`export default async function main(comm, warned) {
    const warn = console.warn;
    console.warn = (text) => (warn(text), Atomics.add(warned, 0, 1));
    if (comm.rank === 0) {
      comm.recv(Int8Array, { source: 1, tag: 7 });
      return void await comm.ibarrier();
    }
    const nap = () => new Promise((done) => setTimeout(done, 150));
    for (const [index, release] of [() => comm.send(new Int8Array(1), 0, { tag: 7 }), () => comm.ibarrier()].entries()) {
      while (process.env.MPI4DENO_STALL !== "0" && Atomics.load(warned, 0) <= index) await nap();
      await nap();
      release()?.wait();
    }
  }
  if (import.meta.main) await launch(import.meta.url, { ranks: 2, args: [new Int32Array(new SharedArrayBuffer(4))] });`);
  const runWith = (stall: string) => runScript(app.path, [], { env: { MPI4DENO_STALL: stall } });
  const warnings = succeeded(await runWith("0.05")).stderr.split("\n");
  assertEquals(
    warnings.filter((line) => line.includes("warning: rank 0")),
    ["recv(source 1, tag 7) at app.js:7", "ibarrier() at app.js:8"].map((call) =>
      `mpi4deno: warning: rank 0 has waited for 0.05 s in ${call}: rank 1 had not arrived`
    ),
  );
  assertEquals(succeeded(await runWith("0")).stderr, "");
  assertMatch((await runWith("soon")).stderr, /\$MPI4DENO_STALL is "soon"/);
});

Deno.test("the time for which a job is suspended does not count against its timeout", async () => {
  using app = appOf(`export default function main(comm) {
    const nap = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
    comm.barrier();
    if (comm.rank === 0) {
      nap();
      console.log("suspending");
      Deno.kill(Deno.pid, "SIGSTOP");
      nap();
    }
    comm.barrier();
  }
  if (import.meta.main) {
    await using pool = await Pool.start(import.meta.url, { ranks: 2, timeout: 1500 });
    await pool.run("default");
  }`);
  const job = new Deno.Command(Deno.execPath(), { args: denoRunArgs(app.path), stdout: "piped" })
    .spawn();
  const reader = job.stdout.getReader();
  await reader.read();
  await new Promise((done) => setTimeout(done, 1700));
  const waker = setInterval(() => job.kill("SIGCONT"), 50);
  const { code } = await job.status.finally(() => clearInterval(waker));
  await reader.cancel();
  assertEquals(code, 0);
});

Deno.test("each of several awaits has a timeout of its own", async () => {
  const [codes] = await launch(
    `data:text/javascript,export { awaitInTurn as default } from "${PROGRAMS}"`,
    { ranks: 1, timeout: 50 },
  );
  assertEquals(codes, ["TIMEOUT", "TIMEOUT", "TIMEOUT"]);
});
