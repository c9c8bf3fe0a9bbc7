// Many launches in one process, for three ranks.
import { assert, assertEquals, assertRejects, assertThrows } from "@std/assert";
import { type Communicator, launch, MpiError, Pool } from "../../../mod.ts";
import { Random } from "../../support/random.ts";

let calls = 0;

export function count(comm: Communicator) {
  return comm.allreduce(++calls, "sum");
}

export const reportRank = (comm: Communicator) => comm.report(comm.rank);

/** The bits of every float reduction, on values whose sum depends on the order. */
function reductions(world: Communicator) {
  using comm = world.dup({ info: { mpi4deno_reproducible: "true" } });
  const random = new Random(1, comm.rank), bits = [];
  for (const type of [Float16Array, Float32Array, Float64Array]) {
    for (const length of [1, 300, 6000]) {
      const data = type.from({ length }, () => (random.float() - 0.5) * 2 ** random.int(-8, 8));
      data[0] = [0, -0, 0][comm.rank];
      for (const op of ["sum", "prod", "min", "max"] as const) {
        const results = [
          comm.allreduce(data, op),
          comm.iallreduce(data, op).wait(),
          comm.scan(data, op),
          comm.exscan(data, op),
          comm.reduceScatter(data, op),
          comm.reduce(data, op, { root: 2 }) ?? data,
        ];
        bits.push(...results.map((result) => new Uint8Array(result.buffer).toBase64()));
      }
    }
  }
  bits.push(comm.allreduce([0.1, 1e16, -1e16][comm.rank], "sum"));
  return comm.objects.gather(bits.join())?.join();
}

function timesOut(comm: Communicator) {
  assertEquals(assertThrows(() => comm.recv(Int32Array, { tag: 9 }), MpiError).code, "TIMEOUT");
  // Another rank's clock may run later, and a collective that times out ends the job.
  for (let peer = 0; peer < comm.size; peer++) comm.send(new Int8Array(0), peer);
  for (let waiting = comm.size; waiting > 0;) {
    if (comm.iprobe({ tag: 0 })) comm.recv(Int8Array, { tag: 0 }), waiting--;
  }
  using twin = comm.dup();
  return twin.objects.allgather(twin.allreduce(comm.rank, "sum"));
}

/** More than any library takes in before its receiver makes a call. */
const FLOOD = 3000;

export function flood(comm: Communicator) {
  if (comm.rank === 0) {
    for (let i = 0; i < FLOOD; i++) {
      comm.send(new Int32Array(1024).fill(i), 1);
    }
  }
  if (comm.rank !== 1) return;
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
  for (let i = 0; i < FLOOD; i++) assertEquals(comm.recv(Int32Array).data[1023], i);
}

const FUNCTIONS = {
  count,
  reductions,
  timesOut,
  flood,
  place: ({ rank, size, backend }: Communicator) => ({ rank, size, backend }),
  /** A launch from inside a rank starts threads, and one that asks for MPI does no harm. */
  async bothBackends(comm: Communicator) {
    const refusal = await run("reductions", { backend: "mpi" }).catch((error) => error);
    assert(refusal.code === "UNSUPPORTED", `a second MPI launch gave ${refusal}`);
    const next = (comm.rank + 1) % comm.size;
    assert(comm.sendrecv(Int32Array.of(7), next, Int32Array).data[0] === 7);
    const ours = reductions(comm);
    if (comm.rank > 0) return;
    const onThreads = await run("reductions", { ranks: comm.size });
    assert(onThreads.length === comm.size && onThreads[0] === ours, "the back ends' bits differ");
  },
};

export default function main(comm: Communicator, name: keyof typeof FUNCTIONS) {
  return FUNCTIONS[name](comm);
}

function run(name: keyof typeof FUNCTIONS, options = {}) {
  return launch(import.meta.url, { ...options, args: [name] });
}

if (import.meta.main) {
  const [{ rank, size, backend }, ...others] = await run("place", { ranks: 8 });
  assertEquals([size, backend, others], [3, "mpi", []]);
  assertEquals(await Promise.all([run("count"), run("count")]), [[3], [3]]);
  await run("flood");
  assertEquals(await run("timesOut", { timeout: 1500 }), [[3, 3, 3]]);

  await run("bothBackends");

  const pool = await Pool.start(import.meta.url);
  assertEquals([pool.size, await pool.run("count"), await pool.run("count")], [3, [3], [6]]);
  await assertRejects(() => run("count"), MpiError, "a pool is open");
  for (const task of [() => pool.submit("count", []), () => pool.map("count", [1])]) {
    await assertRejects(task, MpiError, "objects.map");
  }
  const heard = [];
  await pool.run("reportRank", [], { onReport: (...report) => heard.push(report) });
  assertEquals(heard, [[rank, rank]]);
  // Rank 0 is idle, between two calls, while rank 1 needs its messages.
  await pool.run("flood");
  assertEquals(await pool.run("count"), [9]);
  await pool.close();

  // This one is never closed, and still has messages to deliver when its process ends.
  await (await Pool.start(import.meta.url)).run("flood");
  console.log(`rank ${rank} is done`);
}
