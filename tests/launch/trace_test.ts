import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { Communicator, launch, MpiError, Pool } from "../../mod.ts";
import { Objects } from "../../src/comm/objects.ts";
import { TraceLog } from "../../src/trace/log.ts";
import { runDeno, succeeded, tempDir } from "../support/subprocess.ts";

const PROGRAM = new URL("programs/traced.ts", import.meta.url);
const MOD = new URL("../../mod.ts", import.meta.url);

/** Each track's events, by the track's name, after checking what a viewer needs of them. */
function readTracks(path) {
  const { traceEvents } = JSON.parse(Deno.readTextFileSync(path));
  const tracks = {};
  for (const { pid, tid, args } of traceEvents.filter(({ name }) => name === "thread_name")) {
    const events = traceEvents.filter((e) => e.pid === pid && e.tid === tid && e.ph !== "M");
    let clock = 0;
    for (const { ts, dur = 0 } of events) {
      assert(ts >= clock && dur >= 0, "the slices of a track follow one another");
      clock = ts + dur;
    }
    tracks[args.name] = events;
  }
  return tracks;
}

const callsIn = (track) => track.map(({ name, args }) => [name, args]);

Deno.test("trace has a track per rank, and each call with its peer, bytes and component", async () => {
  using directory = tempDir();
  const trace = `${directory.path}/trace.json`;
  const started = performance.now();
  await launch(PROGRAM, { ranks: 2, trace, args: [`${directory.path}/data`] });
  const elapsed = performance.now() - started;
  const tracks = readTracks(trace);
  assertEquals(Object.keys(tracks), ["rank 0", "rank 1"]);
  for (const [rank, track] of Object.values(tracks).entries()) {
    const message = { component: "threads", peer: 1 - rank };
    const component = "shared";
    assertEquals(callsIn(track), [
      [rank === 0 ? "send" : "recv", { ...message, tag: 7, bytes: 40 }],
      ["irecv", { ...message, tag: 2, bytes: 6 }],
      ["isend", { ...message, tag: 2, bytes: 6 }],
      ["waitAll", {}],
      ["sendrecv", { ...message, source: 1 - rank, tag: 4, bytes: 9 }],
      ["allreduce", { component, bytes: 1024 }],
      ["allreduce", { component, bytes: 8 }],
      ["ibcast", { component, peer: 1, bytes: 16 }],
      ["request.wait", {}],
      ["scatter", { component, peer: 0, bytes: 16 }],
      ["objects.bcast", { component, peer: 0, bytes: 7 }],
      ["dup", {}],
      ["openFile", {}],
      ["file.writeAtAll", { component: "two-phase", bytes: 4 }],
      ["send", { component: "threads", peer: 5, tag: 0, error: "RangeError" }],
    ]);
  }
  const [first, second] = [tracks["rank 0"], tracks["rank 1"]];
  assert(first[0].ts < second[0].ts + second[0].dur, "a receive ends after its send starts");
  assert(second.at(-1).ts - first[0].ts < elapsed * 1000, "times are in microseconds");
});

Deno.test("trace is written when a call fails, with the call that a rank is still in", async () => {
  using directory = tempDir();
  const trace = `${directory.path}/trace.json`;
  await using pool = await Pool.start(PROGRAM, { ranks: 2, trace, timeout: 500 });
  assertEquals((await assertRejects(() => pool.run("stuck"), MpiError)).code, "TIMEOUT");
  const [waiter, sleeper] = Object.values(readTracks(trace)).map((track) => track.at(-1));
  assertEquals(waiter.args, { component: "threads", peer: 1, tag: 7, error: "TIMEOUT" });
  assertEquals([sleeper.name, sleeper.args.unfinished], ["objects.reduce", true]);
});

Deno.test("trace keeps the latest calls within its bound, even for a pool left open", async () => {
  using directory = tempDir();
  const stdin = `import { Pool } from "${MOD}";
    const pool = await Pool.start("${PROGRAM}", { ranks: 2, trace: "trace.json" });
    await pool.run("many", [120_000]);`;
  succeeded(await runDeno(["run", "-A", "-"], { stdin, cwd: directory.path }));
  const path = `${directory.path}/trace.json`;
  assert(Deno.statSync(path).size < 15e6);
  for (const [mark, ...calls] of Object.values(readTracks(path))) {
    assertEquals([mark.args.dropped, calls.length], [70_001, 49_999]);
    assert(calls.every(({ args }, i) => args.tag === mark.args.dropped + i));
  }
});

Deno.test("a late result does not alter the record that took its place", () => {
  const log = new TraceLog(TraceLog.allocate(3));
  log.claim(0);
  for (const name of ["a", "b", "c", "d"]) log.end(log.begin(name, { bytes: 1 }));
  log.amend(0, { bytes: 2 });
  log.amend(2, { bytes: 3 });
  assertEquals(log.read(0).calls.map(({ name, bytes }) => [name, bytes]), [["c", 3], ["d", 1]]);
});

Deno.test("without trace, no method is wrapped; with it, all that communicate are", async () => {
  using directory = tempDir();
  const unwrapped = async (trace) => {
    await using pool = await Pool.start(PROGRAM, { ranks: 1, trace });
    return (await pool.run("unwrappedMethods"))[0];
  };
  const methodsOf = ({ prototype }) => Object.getOwnPropertyNames(prototype).slice(1);
  assertEquals(await unwrapped(undefined), [...methodsOf(Communicator), ...methodsOf(Objects)]);
  assertEquals(await unwrapped(`${directory.path}/t.json`), [
    "hostname",
    "worldRanks",
    "getInfo",
    "explain",
    "stats",
    "sendInit",
    "recvInit",
    "share",
    "free",
  ]);
});

Deno.test("a trace that cannot be written is refused before any rank starts", async () => {
  const job = launch(PROGRAM, { ranks: 1, trace: "/no/such/directory/trace.json" });
  assertEquals((await assertRejects(() => job, MpiError, "/no/such/directory")).code, "IO");

  const stdin = `import { launch } from "${MOD}"; await launch("${PROGRAM}", { trace: "t.json" });`;
  const { stderr } = await runDeno(["run", "--allow-read", "-"], { stdin });
  assertStringIncludes(stderr, "t.json: pass --allow-write");
});

Deno.test("a trace changes no object, reads each getter once, and sizes each call", async () => {
  using directory = tempDir();
  const trace = `${directory.path}/trace.json`;
  {
    await using pool = await Pool.start(PROGRAM, { ranks: 2, trace });
    assertEquals(await pool.run("crossObjects"), [[[1], 2], [[0], 2]]);
  }
  const sizes = readTracks(trace)["rank 0"].slice(-2).map(({ args }) => args.bytes);
  assertEquals(sizes.map((bytes) => Math.floor(bytes / 100)), [800, 1]);
});

Deno.test("a span returns its work's result, and its slice holds the calls made in it", async () => {
  using directory = tempDir();
  const trace = `${directory.path}/trace.json`;
  {
    await using pool = await Pool.start(PROGRAM, { ranks: 1, trace });
    assertEquals(await pool.run("spans"), [[1, 2]]);
  }
  const slices = JSON.parse(Deno.readTextFileSync(trace)).traceEvents.filter((e) => e.ph === "X");
  assertEquals(slices.map(({ name }) => name), [
    "cartesian",
    "outer",
    "grid.sub",
    "awaited",
    "allreduce",
  ]);
  for (const [span, call] of [slices.slice(1), slices.slice(3)]) {
    assert(span.ts <= call.ts && call.ts + call.dur <= span.ts + span.dur + 0.01, span.name);
  }
});
