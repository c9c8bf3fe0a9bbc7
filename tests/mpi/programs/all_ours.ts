// What holds in a job that is all ours, as it does on threads. For three ranks, in a directory of
// their own.
import { assert, assertEquals, assertMatch, assertThrows } from "@std/assert";
import { type Communicator, launch, MpiError, MpiRequest, Pool } from "../../../mod.ts";
import { pause } from "../../conformance/context.ts";

/** Short enough to ride along with the checks, and long enough to be left to libmpi. */
const LENGTHS = [4, 5000];
const WRITTEN_BYTES = 2 ** 24;
const codeOf = (call: () => unknown) => assertThrows(call, MpiError).code;

const CASES: Record<string, (comm: Communicator) => unknown> = {
  "explain() says that calls are checked"(comm) {
    const { reason } = comm.explain().components.find(({ name }) => name === "mpi");
    assertMatch(reason, /are checked, because the roll call found that all ranks are ours/);
  },

  "min and max follow Math.min and Math.max"(comm) {
    const columns = [[NaN, 1, -1], [2, -NaN, Infinity], [0, -0, 0], [-0, -0, 0], [
      -3,
      -2,
      -Infinity,
    ]];
    for (const type of [Float32Array, Float64Array]) {
      for (const [length, op] of [5, 5000].flatMap((n) => [[n, "min"], [n, "max"]])) {
        const over = (ranks: number) =>
          type.from({ length }, (_, i) => Math[op](...columns[i % 5].slice(0, ranks)));
        const data = type.from({ length }, (_, i) => columns[i % 5][comm.rank]);
        const same = (found, wanted) => assert(found.every((v, i) => Object.is(v, wanted[i])), op);
        same(comm.iallreduce(data, op).wait(), over(3));
        same(comm.scan(data, op), over(comm.rank + 1));
        same(comm.exscan(data, op), over(comm.rank));
        same(comm.reduce(data, op, { root: 1 }) ?? [], over(3));
        same(comm.allreduce(data, op, { into: data }), over(3));
      }
    }
  },

  "a communicator is reproducible if any of its ranks asks"(comm) {
    const info = comm.rank === 1 ? { mpi4deno_reproducible: "true" } : {};
    for (using exact of [comm.dup({ info }), comm.split(0, { info })]) {
      for (const length of LENGTHS) {
        const terms = new Float64Array(length).fill([0.1, 1e16, -1e16][comm.rank]);
        assertEquals(exact.allreduce(terms, "sum"), new Float64Array(length));
      }
    }
  },

  "each rank chooses its own counts and targets"(comm) {
    for (const length of LENGTHS) {
      for (let chooser = 0; chooser < comm.size; chooser++) {
        const counts = [length, 1, 2], gives = comm.rank === chooser;
        const own = new Int32Array(counts[comm.rank]).fill(comm.rank);
        const data = Int32Array.from(counts.flatMap((count, rank) => Array(count).fill(rank)));
        const options = gives ? { recvCounts: counts } : {};
        assertEquals(comm.allgatherv(own, options), { data, counts });
        assertEquals(comm.igatherv(own, { ...options, root: 1 }).wait()?.data ?? data, data);
        const target = gives ? new Int32Array(own.length) : Int32Array;
        assertEquals(comm.scatterv(data, target, { sendCounts: counts }), own);
        const recvCounts = gives ? Array(3).fill(own.length) : undefined;
        assertEquals(
          comm.ialltoallv(data, counts, { recvCounts }).wait().data.length,
          3 * own.length,
        );
      }
    }
  },

  "a result may lie in the input's buffer on one rank only, or with one side empty"(comm) {
    const buffer = new Int32Array(5000).fill(comm.rank + 1), none = buffer.subarray(0, 0);
    const into = comm.rank === 0 ? buffer : undefined, last = comm.rank === 2;
    assertEquals(comm.allreduce(buffer, "max", { into })[4999], 3);
    const counts = [0, 0, buffer.length];
    comm.reduceScatter(buffer, "sum", { recvCounts: counts, into: last ? buffer : none });
    if (last) assertEquals(buffer[0], 8);
    const sends = comm.rank === 0;
    comm.ialltoallv(sends ? buffer : none, sends ? counts : [0, 0, 0], {
      into: last ? buffer : none,
    })
      .wait();
    if (last) assertEquals(buffer[0], 3);
  },

  "a message of another type is a MISMATCH, and is consumed"(comm) {
    for (const length of LENGTHS) {
      const early = comm.rank === 1 && comm.irecv(new Float32Array(2 * length));
      comm.barrier();
      for (let i = 0; comm.rank === 0 && i < 2; i++) comm.send(new Float64Array(length), 1);
      if (!early) continue;
      assertEquals([codeOf(() => early.wait()), codeOf(() => comm.objects.recv())], [
        "MISMATCH",
        "MISMATCH",
      ]);
    }
  },

  "a nonblocking collective advances during a blocking one on another communicator"(comm) {
    using other = comm.dup();
    for (const length of LENGTHS) {
      if (comm.rank === 1) pause(50);
      const request = comm.iallgatherv(new Int32Array(length).fill(comm.rank));
      if (comm.rank === 1) request.wait();
      other.allreduce(new Float64Array(length), "sum");
      assertEquals(request.wait().data.at(-1), 2);
    }
  },

  "a freed communicator's messages reach no later one, and hold up no sender"(comm) {
    const first = comm.dup();
    if (comm.rank === 0) {
      pause(50);
      for (const length of LENGTHS) first.send(new Int32Array(length), 1, { tag: 41 });
    }
    first.free();
    using second = comm.dup();
    if (comm.rank === 0) second.send(Int32Array.of(1), 1);
    if (comm.rank === 1) assertEquals(second.recv(Int32Array).data, Int32Array.of(1));
  },

  "many messages and receives are matched in any order"(comm) {
    const tags = Array.from({ length: 20_000 }, (_, tag) => tag), backwards = tags.toReversed();
    const receive = () => backwards.map((tag) => comm.irecv(Int32Array, { tag }));
    const early = comm.rank === 1 ? receive() : undefined;
    comm.barrier();
    for (const dest of comm.rank === 0 ? [1, 2] : []) {
      for (const tag of tags) comm.send(Int32Array.of(tag), dest, { tag });
    }
    if (comm.rank === 0) return;
    if (!early) comm.probe({ tag: tags.length - 1 });
    assertEquals(MpiRequest.waitAll(early ?? receive()).map(({ data }) => data[0]), backwards);
  },

  "long messages are received in any order, however many are pending"(comm) {
    const tags = Array.from({ length: 300 }, (_, tag) => tag), next = (comm.rank + 1) % comm.size;
    for (const dest of [next, comm.rank]) {
      const sends = tags.map((tag) => comm.isend(new Int32Array(2000).fill(tag), dest, { tag }));
      const receives = tags.toReversed().map((tag) => comm.irecv(Int32Array, { tag }));
      assertEquals(MpiRequest.waitAll(receives).map(({ data }) => data[1999]), tags.toReversed());
      MpiRequest.waitAll(sends);
    }
  },

  "a path must lead to one file, or for reading, to equal copies"(comm) {
    const home = Deno.cwd();
    Deno.mkdirSync(`host${comm.rank}`);
    Deno.chdir(`host${comm.rank}`);
    Deno.writeTextFileSync("equal", "the same");
    Deno.writeTextFileSync("unequal", `rank ${comm.rank}`);
    comm.openFile("equal").close();
    assertThrows(() => comm.openFile("unequal"), MpiError, "copies that differ");
    assertThrows(() => comm.openFile("equal", { write: true }), MpiError, "different files");
    Deno.chdir(home);
    const before = Deno.statSync("host0/equal").mtime;
    comm.barrier();
    comm.openFile("host0/equal", { write: true }).close();
    assertEquals(Deno.statSync("host0/equal").mtime, before);
  },

  "a process that a rank starts is a job of its own"(comm) {
    if (comm.rank !== 0) return;
    const hello = import.meta.resolve("../../../examples/hello.ts");
    const { stdout } = new Deno.Command(Deno.execPath(), { args: ["run", "-A", hello] })
      .outputSync();
    assertMatch(new TextDecoder().decode(stdout), /Hello/);
  },
};

export function cases(comm: Communicator) {
  for (const [name, check] of Object.entries(CASES)) {
    try {
      check(comm);
    } catch (cause) {
      throw new Error(name, { cause });
    }
    comm.barrier();
  }
}

/** Leaves a message over each time, and has its last rank return late, with a write under way. */
export default function main(comm: Communicator, turn: number) {
  if (comm.rank === 0) {
    for (const value of [turn, -1]) comm.send(Int32Array.of(value), 1, { tag: 42 });
  }
  if (comm.rank === 1) assertEquals(comm.recv(Int32Array).data[0], turn);
  if (comm.rank !== 2) return;
  pause(100);
  void Deno.writeFile(`turn${turn}`, new Uint8Array(WRITTEN_BYTES));
}

if (import.meta.main) {
  Deno.chdir(Deno.args[0]);
  await launch(import.meta.url, { args: [1] });
  assertEquals(Deno.statSync("turn1").size, WRITTEN_BYTES);
  await using pool = await Pool.start(import.meta.url);
  for (const turn of [2, 3]) {
    await pool.run("default", [turn]);
    assertEquals(Deno.statSync(`turn${turn}`).size, WRITTEN_BYTES);
  }
  await pool.run("cases");
}
