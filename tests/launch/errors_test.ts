import { assert, assertEquals, assertMatch, assertRejects } from "@std/assert";
import { MpiError, Pool } from "../../mod.ts";
import { appOf } from "./programs/inline.ts";

const SOURCE = `
  const fail = () => { throw new Error("closed"); };
  export function nested() {
    let cause = Object.assign(new Deno.errors.NotFound("gone"), { url: new URL("file:///a") });
    for (let i = 0; i < 5000; i++) cause = Object.assign(new Error("", { cause }), { level: i });
    const member = Object.assign(new RangeError("shard", { cause }), { name: "ShardError", fail });
    const all = new AggregateError([member, new DOMException("late", "TimeoutError")]);
    throw member.all = all;
  }
  export function hostile(comm, how) {
    const { proxy, revoke } = Proxy.revocable({}, {});
    const endless = () => ({ get next() { return endless(); } });
    revoke();
    if (comm.rank === 0) comm.barrier();
    if (how === "proxy") throw proxy;
    if (how === "endless") throw endless();
    throw Object.defineProperty(new Error("bad"), how, { get: fail, enumerable: true });
  }
  export function overflow(comm) {
    if (comm.rank === 0) comm.barrier();
    (function search() { try { search(); } catch { comm.abort(3); } })();
  }
  export const misuse = (comm) => comm.send(Int8Array.of(1), 99);
  export async function stray(comm, thrown, listener) {
    const seen = [], cause = new Error("stray");
    const web = (event) => {
      seen.push(event.defaultPrevented, (event.error ?? event.reason) === cause);
      if (listener === "throws") fail();
      if (listener !== "looks") event.preventDefault();
    };
    const node = (error) => seen.push(false, error === cause);
    const type = thrown ? "error" : "unhandledrejection";
    if (listener.startsWith("un")) process.once(listener, node);
    else addEventListener(type, web, { once: true });
    comm.barrier();
    setTimeout(() => { if (thrown) throw cause; else Promise.reject(cause); });
    await new Promise((resolve) => setTimeout(resolve, 30));
    return seen;
  }
`;

Deno.test("a rank's error", async (t) => {
  using app = appOf(SOURCE);
  await using pool = await Pool.start(app.path, { ranks: 2 });
  const failure = (name, ...args) => assertRejects(() => pool.run(name, args), MpiError);

  await t.step("keeps every level whole", async () => {
    const all = (await failure("nested")).cause, [member, timeout] = all.errors;
    assert(all instanceof AggregateError && member instanceof RangeError && member.all === all);
    assertEquals([member.name, member.message, timeout.name], [
      "ShardError",
      "shard",
      "TimeoutError",
    ]);
    assertMatch(member.stack, /app\.js:\d+/);
    let { cause } = member;
    for (let level = 4999; level >= 0; cause = cause.cause) assertEquals(cause.level, level--);
    assert(cause instanceof Deno.errors.NotFound && cause.url.includes("file:///a"));
  });

  await t.step("is reported however hard it is to read", async () => {
    for (const how of ["name", "message", "stack", "cause", "details", "proxy", "endless"]) {
      const { code, rank } = await failure("hostile", how);
      assertEquals([code, rank], ["RANK_FAILED", 1]);
    }
    assertEquals((await failure("overflow")).exitCode, 3);
  });

  await t.step("has the user's frame first", async () => {
    assertMatch((await failure("misuse")).cause.stack.split("\n")[1], /app\.js:\d+/);
  });

  await t.step("does not stop the job if the rank's own listener handles it", async () => {
    for (const thrown of [true, false]) {
      const listeners = ["prevents", "uncaughtException", ...thrown ? [] : ["unhandledRejection"]];
      for (const listener of listeners) {
        assertEquals(await pool.run("stray", [thrown, listener]), [[false, true], [false, true]]);
      }
      assertEquals((await failure("stray", thrown, "looks")).cause.message, "stray");
      assertEquals((await failure("stray", thrown, "throws")).cause.message, "closed");
    }
  });
});
