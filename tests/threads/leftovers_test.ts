// What a rank leaves behind: failed requests, messages and receives.
import { assertEquals, assertMatch, assertRejects } from "@std/assert";
import { MpiError, Pool } from "../../mod.ts";
import { moduleOf } from "../launch/programs/inline.ts";

const RANKS = moduleOf(`
  const warnings = [];
  console.warn = (text) => warnings.push(text);
  export const takeWarnings = () => warnings.splice(0).join("\\n");

  export function truncate(comm, looks) {
    if (comm.rank === 0) for (const length of [737, 1]) comm.send(new Int32Array(length), 1);
    if (comm.rank === 0) return;
    const request = comm.irecv(new Int32Array(11));
    comm.recv(Int32Array);
    if (looks) return request.catch((error) => error.code);
  }

  export function leave(comm) {
    if (comm.rank === 1) return void comm.irecv(Int32Array, { tag: 3 });
    comm.send(Int32Array.of(1), 1, { tag: 1 });
    comm.isend(new Int32Array(50_000), 1, { tag: 2 });
  }

  export function ask(comm) {
    if (comm.rank === 0) return comm.send(Int32Array.of(42), 1, { tag: 3 });
    return comm.recv(Int32Array).data[0];
  }

  export function sendOnFreed(comm, comesFirst) {
    const copy = comm.dup();
    if (comm.rank === 0 && !comesFirst) comm.barrier();
    if (comm.rank === 0) copy.send(new Uint8Array(100_000), 1, { tag: 5 });
    else if (comesFirst) copy.probe();
    copy.free();
    if (comm.rank === 1 && !comesFirst) comm.barrier();
    return comm.allreduce(1, "sum");
  }
`);

Deno.test("what a call of a pool leaves behind", async (t) => {
  await using pool = await Pool.start(RANKS, { ranks: 2 });
  await t.step("a failed request fails its rank, unless something has looked at it", async () => {
    const error = await assertRejects(() => pool.run("truncate", [false]), MpiError, "737");
    assertEquals([error.code, error.rank], ["TRUNCATED", 1]);
    assertEquals(await pool.run("truncate", [true]), [undefined, "TRUNCATED"]);
  });
  await t.step("messages and receives are named, and the next call meets none", async () => {
    await pool.run("leave");
    assertEquals(await pool.run("ask"), [undefined, 42]);
    const [sender, receiver] = await pool.run("takeWarnings");
    assertMatch(sender, /requests pending: isend\(dest 1, tag 2\)$/);
    assertMatch(receiver, /received: Int32Array\[1\] from rank 0 with tag 1; Int32Array\[50000\] /);
    assertMatch(receiver, /requests pending: irecv\(any source, tag 3\)$/);
  });
  await t.step("a message on a freed communicator is named, and holds no sender", async () => {
    for (const comesFirst of [true, false]) {
      assertEquals(await pool.run("sendOnFreed", [comesFirst]), [2, 2]);
      assertEquals(await pool.run("takeWarnings"), [
        "",
        "mpi4deno: warning: rank 1 never received: Uint8Array[100000] from rank 0 with tag 5",
      ]);
    }
  });
});
