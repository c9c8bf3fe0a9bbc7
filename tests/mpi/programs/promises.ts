// What the back end promises and libmpi alone does not. For three ranks.
import { assert, assertEquals, assertMatch, assertThrows } from "@std/assert";
import { type Communicator, launch, MpiError, MpiRequest } from "../../../mod.ts";

const MIB = 2 ** 20;
const subtract = { combine: (left, right) => left.forEach((_, i) => left[i] -= right[i]) };

function sleep(ms: number) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

const CASES: Record<string, (comm: Communicator) => unknown> = {
  "small sends never wait, and are copied"(comm) {
    const lengths = Array.from({ length: 6000 }, (_, i) => i % 3 === 0 ? 1024 : i % 50);
    const buffer = new Int32Array(1024);
    if (comm.rank === 0) {
      for (const [i, length] of lengths.entries()) comm.send(buffer.fill(i).subarray(0, length), 1);
    }
    comm.barrier();
    if (comm.rank !== 1) return;
    for (const [i, length] of lengths.entries()) {
      const { data } = comm.recv(buffer, { source: 0 });
      assert(data.length === length && data.every((value) => value === i));
    }
  },

  "nothing is written past a target, even if its receive came first"(comm) {
    for (const length of [0, 8, 5000, MIB / 2]) {
      const memory = new Uint8Array(2 * MIB);
      const posted = comm.rank === 1 && comm.irecv(memory.subarray(64, 64 + length));
      comm.barrier();
      if (comm.rank === 0) comm.send(new Uint8Array(MIB).fill(1), 1);
      if (!posted) continue;
      const error = assertThrows(() => posted.wait(), MpiError);
      assertEquals(error.code, "TRUNCATED");
      assertMatch(error.message, new RegExp(`has ${MIB} elements .* holds ${length};`));
      assertEquals(memory.fill(0, 64, 64 + length).indexOf(1), -1);
    }
  },

  "a receive of unknown length matches while its rank is in a blocking collective"(comm) {
    const text = "x".repeat(MIB);
    const posted = comm.rank === 1 &&
      [comm.irecv(Float64Array, { tag: 1 }), comm.objects.irecv({ tag: 2 })] as const;
    comm.barrier();
    if (comm.rank === 0) {
      comm.ssend(new Float64Array(MIB + 1).fill(0.5), 1, { tag: 1 });
      comm.objects.send(text, 1, { tag: 2 });
    }
    comm.barrier();
    if (!posted) return;
    const [numbers, object] = MpiRequest.waitAll(posted);
    assertEquals([numbers.count, numbers.data[MIB], object.data === text], [MIB + 1, 0.5, true]);
  },

  "thousands of such receives can be pending"(comm) {
    const posted = Array.from({ length: 2000 }, () => comm.objects.irecv({ source: comm.rank }));
    for (let i = 0; i < posted.length; i++) comm.objects.send(i, comm.rank);
    assert(MpiRequest.waitAll(posted).every(({ data }, i) => data === i));
  },

  "collectives of several steps keep their order when ranks advance at other speeds"(comm) {
    using fresh = comm.dup();
    for (let slow = 0; slow < comm.size; slow++) {
      const own = new Int32Array(comm.rank + 1).fill(comm.rank);
      const starts = [
        () => fresh.iallgatherv(own),
        () => fresh.iallreduce(Float64Array.of(comm.rank + 1), subtract),
        () => fresh.iallreduce(Int32Array.of(comm.rank), "sum"),
        () => fresh.iscatter(Int32Array.of(7, 8, 9), Int32Array),
      ];
      const requests = starts.map((start) => {
        const request = start();
        if (comm.rank !== slow) { for (let i = 0; i < 5; i++) request.test(), sleep(1); }
        return request;
      });
      // One rank needs the others to finish these from inside their next blocking call.
      if (comm.rank === slow) MpiRequest.waitAll(requests);
      assertEquals(fresh.allreduce(1, "sum"), 3);
      assertEquals(MpiRequest.waitAll(requests), [
        { data: Int32Array.of(0, 1, 1, 2, 2, 2), counts: [1, 2, 3] },
        Float64Array.of(1 - 2 - 3),
        Int32Array.of(3),
        Int32Array.of(7 + comm.rank),
      ]);
    }
  },

  "gatherv takes its counts at the root alone, as in C"(comm) {
    for (const [round, given] of [true, true, false, true, false].entries()) {
      const counts = [round, round + 2, 1];
      const recvCounts = given && comm.rank === 1 ? counts : undefined;
      const own = new Uint8Array(counts[comm.rank]).fill(comm.rank);
      const data = Uint8Array.from(counts.flatMap((count, rank) => Array(count).fill(rank)));
      const expected = comm.rank === 1 ? { data, counts } : undefined;
      assertEquals(comm.gatherv(own, { root: 1, recvCounts }), expected);
    }
  },

  "the largest tag is the library's"(comm) {
    const { message } = assertThrows(() => comm.iprobe({ tag: 2 ** 31 }), RangeError);
    const tag = Number(/from 0 to (\d+)/.exec(message)[1]);
    assert(tag >= 32767);
    assertEquals(comm.sendrecv(Int8Array.of(1), comm.rank, Int8Array, { tag }).tag, tag);
  },

  "bytes that are no whole number of elements are a MISMATCH"(comm) {
    comm.send(new Uint8Array(9), comm.rank);
    assertEquals(assertThrows(() => comm.recv(new Float64Array(4)), MpiError).code, "MISMATCH");
    assertEquals(comm.iprobe(), undefined);
  },

  "explain() names the library"(comm) {
    const selected = comm.explain().components.filter(({ selected }) => selected);
    assertEquals(selected.map(({ name }) => name), ["mpi", "basic"]);
    assertMatch(selected[0].reason, /(Open MPI|MPICH) \d/);
  },
};

export default function main(comm: Communicator) {
  for (const [name, check] of Object.entries(CASES)) {
    try {
      check(comm);
    } catch (cause) {
      throw new Error(name, { cause });
    }
    comm.barrier();
  }
  if (comm.rank === 0) console.log(`${Object.keys(CASES).length} promises kept`);
}

if (import.meta.main) {
  for (const peers of ["ours", "any"] as const) await launch(import.meta.url, { peers });
}
