// Ranks 0 and 1 of a job whose rank 2 runs mixed.c.
import { assertEquals, assertMatch, assertRejects, assertThrows } from "@std/assert";
import { type Communicator, launch, MpiError, Region } from "../../../mod.ts";

export default async function main(comm: Communicator) {
  const { rank } = comm, wave = new Float32Array(100_000);
  if (rank === 0) {
    comm.send(Float64Array.of(0.5, 1.5, 2.5), 2, { tag: 5 });
    const { data, source, tag } = await comm.irecv(Float32Array);
    assertEquals([data.length, data[99_999], source, tag], [100_000, 99_999, 2, 6]);
  }
  assertEquals(comm.allreduce(rank + 1, "sum"), 6);
  assertEquals(
    comm.allreduce(wave.fill(10 * rank), "max").slice(9, 12),
    Float32Array.of(10, 10, 11),
  );
  assertEquals((await comm.ibcast(new BigInt64Array(1), { root: 2 }))[0], 2n ** 63n - 1n);

  using copy = comm.dup();
  const own = new Int32Array(rank + 1).fill(rank), counts = [1, 2, 3];
  const all = copy.gatherv(own, { recvCounts: rank === 0 ? counts : undefined })?.data;
  if (rank === 0) assertEquals(all, Int32Array.of(0, 1, 1, 2, 2, 2));
  copy.scatterv(all?.map((value) => value + 40), own, { sendCounts: counts });
  using half = comm.split(rank % 2, { info: { mpi_assert_memory_alloc_kinds: "system" } });
  assertEquals([...half.allgather(own.subarray(0, 1))], rank === 0 ? [40, 42] : [41]);
  refusesWhatNeedsOurs(comm);
  if (rank === 0) refusesWhatNeedsOurs(half);
  else assertEquals(half.objects.allgather("ours"), ["ours"]);

  const backwards = Region.strided(wave, { offset: 999, count: [1000], strides: [-1] });
  const block = Region.subarray(wave, { shape: [100, 1000], start: [10, 5], count: [50, 20] });
  wave.forEach((_, i) => wave[i] = i);
  if (rank === 0) {
    comm.sendrecv(backwards, 2, block, { source: 2, tag: 7 });
    assertEquals([wave[10_005], wave[10_006], wave[11_005]], [1, 101, 2001]);
  }
  assertEquals(comm.bcast(block, { root: 2 }).toArray(), backwards.toArray());
  comm.barrier();
}

function refusesWhatNeedsOurs(comm: Communicator) {
  const { reason } = comm.explain().components.find(({ name }) => name === "mpi");
  assertMatch(reason, /not checked, because the roll call found ranks that are not/);
  const calls = [
    () => comm.objects.bcast(1),
    () => comm.allreduce(Uint8Array.of(1), "bor"),
    () => comm.allreduce(1, "minloc"),
    () => comm.iallgatherv(Int32Array.of(1)),
    () => comm.scatter(new Int32Array(comm.size), Int32Array),
    () => comm.allreduce({ loss: 1 }, "sum"),
    () => comm.exchange({}, []),
    () => comm.sort({ key: new Int32Array(1) }, "key"),
    () => comm.objects.groupBy([], String),
    () => comm.openFile(import.meta.filename),
  ];
  for (const call of calls) assertEquals(assertThrows(call, MpiError).code, "UNSUPPORTED");
}

if (import.meta.main) {
  await assertRejects(() => launch(import.meta.url, { peers: "ours" }), MpiError, "roll call");
  await launch(import.meta.url);
}
