// Which way the bytes go, and that each call keeps its place in the stream's order.
import { assert, assertEquals, assertMatch, assertThrows } from "@std/assert";
import { cuda, Memory, MpiRequest, Region } from "../../../mod.ts";
import { ON_STAND_IN, threadCount } from "../../support/cudart/control.ts";
import {
  assertAll,
  asserting,
  CUDA_KINDS,
  filled,
  queueUpdate,
  reasonOf,
  stagedBy,
} from "./ranks.ts";

export function aMessageBetweenDevicesSeeksPeerAccess(comm) {
  using data = filled(9000, 1);
  if (comm.rank === 0) comm.send(data, 1);
  if (comm.rank !== 1) return;
  comm.recv(data);
  if (ON_STAND_IN) assertEquals(threadCount("cudaDeviceEnablePeerAccess"), 1);
}

export function deviceDataNeverVisitsTheHost(comm) {
  assertMatch(reasonOf(comm), /device to device.*in kernels/);
  const counts = (length) => [0, length / 3, 2 * length / 3];
  for (
    const [kind, length] of [["cuda:device", 3], ["cuda:device", 60_000], ["cuda:managed", 30]]
  ) {
    using data = filled(length, 1, kind), third = filled(length / 3, 0, kind);
    using share = filled(counts(length)[comm.rank], 0, kind);
    const calls = {
      bcast: [data],
      ...Object.fromEntries(
        ["reduce", "allreduce", "scan", "exscan", "reduceScatter"].map((
          name,
        ) => [name, [data, "sum"]]),
      ),
      ...Object.fromEntries(
        ["gather", "allgather", "alltoall", "gatherv", "allgatherv"].map((name) => [name, [data]]),
      ),
      alltoallv: [data, counts(length)],
      scatter: [data, third],
      scatterv: [data, share, { sendCounts: counts(length) }],
    };
    for (const [name, args] of Object.entries(calls)) {
      assertEquals(stagedBy(comm, () => comm[name](...args)), 0, name);
      assertEquals(stagedBy(comm, () => comm[`i${name}`](...args).wait()), 0, `i${name}`);
    }
  }
  using large = filled(60_000, comm.rank), target = filled(60_000, -1);
  assertEquals(stagedBy(comm, () => comm.sendrecv(large, (comm.rank + 1) % 3, target)), 0);
  assertAll(target, (comm.rank + 2) % 3);
}

export function everythingElseIsStagedThroughPinnedMemory(comm) {
  const length = 700_001, onHost = comm.rank === 1;
  using memory = filled(length, comm.rank + 1);
  const data = onHost ? memory.toArray() : memory;
  using mixed = asserting(comm, onHost ? "system" : "cuda:device");
  if (!onHost) assertMatch(reasonOf(mixed), /staged .* a rank asserts host/);
  for (const [each, sum] of [[mixed, 6], [comm, 18]]) {
    const staged = stagedBy(each, () => each.allreduce(data, "sum", { into: data }));
    assertEquals(staged, onHost ? 0 : 8 * length);
    assertAll(data, sum);
  }
  const combine = (total, next) =>
    total.array.forEach((x, i) => total.array[i] = x - next.array[i]);
  using small = filled(10, comm.rank + 1);
  assertEquals(stagedBy(comm, () => comm.allreduce(small, { combine }, { into: small })), 80);
  assertAll(small, 1 - 2 - 3);
}

export function callsComeAfterEarlierWorkOnTheStream(world) {
  const next = (world.rank + 1) % 3, previous = (world.rank + 2) % 3;
  using staging = asserting(world, world.rank === 1 ? "system" : "cuda");
  const calls = [
    [(comm, data, into) => comm.allreduce(data, "sum", { into }), 63],
    [(comm, data, into) => comm.iallreduce(data, "sum", { into }).wait(), 63],
    [(comm, data, into) => comm.alltoall(data, { into }), undefined],
    [(comm, data, into) => comm.sendrecv(data, next, into, { source: previous }), 20 + previous],
    [
      (comm, data, into) => MpiRequest.waitAll([comm.irecv(into), comm.isend(data, next)]),
      20 + previous,
    ],
  ];
  for (const comm of [world, staging]) {
    for (const kind of CUDA_KINDS) {
      for (const length of [3, 9000]) {
        for (const [call, expected] of calls) {
          const onHost = comm === staging && world.rank === 1;
          using data = filled(length, 2, kind), into = filled(length, 0, kind);
          // Run late, the first would send 2 and the second would wipe the result.
          queueUpdate(data, 10, world.rank);
          queueUpdate(into, 0, -1);
          const buffers = onHost ? [data.toArray(), into.toArray()] : [data, into];
          call(comm, ...buffers);
          const values = [...new Set(onHost ? buffers[1] : into.toArray())];
          assertEquals(values, expected ? [expected] : [20, 21, 22], `${kind}[${length}]: ${call}`);
        }
      }
    }
  }
}

export async function laterWorkDoesNotHoldUpANonblockingCall(comm) {
  using data = filled(9000, 1), arriving = filled(9000, 0), flag = filled(1, 0, "cuda:host");
  using outgoing = filled(9000, 5);
  const flagView = flag.array;
  queueUpdate(data, 2, 0);
  const requests = [
    comm.iallreduce(data, "sum", { into: data }),
    comm.irecv(arriving),
    comm.isend(outgoing, (comm.rank + 1) % 3),
  ];
  queueUpdate(flag, 0, 1);
  await Promise.all(requests);
  // The stand-in runs only what somebody has waited for.
  if (ON_STAND_IN) assertEquals(flagView[0], 0);
  // Taking the view again waits for the stream.
  assertEquals(flag.array[0], 1);
  assertAll(data, 6);
  assertAll(arriving, 5);
}

export function longSlicesCrossDevicesInPieces(comm) {
  const length = 9_000_000, input = new Int32Array(length).map((_, i) => i + comm.rank);
  using data = Memory.alloc(Int32Array, length, { kind: "cuda:device" }).copyFrom(input);
  comm.scan(data, "sum", { into: data });
  const ranks = comm.rank + 1, offset = comm.rank * ranks / 2;
  assert(data.toArray().every((value, i) => value === i * ranks + offset));
}

export function buffersNeedNotBeOnTheRanksDevice(comm) {
  const { device } = cuda, other = (device + 1) % cuda.status().deviceCount;
  cuda.setDevice(other);
  using elsewhere = filled(40_000, 1);
  queueUpdate(elsewhere, 2, comm.rank);
  cuda.setDevice(device);
  using sum = comm.allreduce(elsewhere, "sum"), all = comm.allgather(elsewhere.subarray(0, 1));
  assertEquals([elsewhere.device, sum.device], [other, device]);
  assertAll(sum, 9);
  assertEquals(all.toArray(), Float32Array.of(2, 3, 4));
  if (Deno.env.get("STAND_IN_PEER_ACCESS") === "0") {
    assertThrows(() => queueUpdate(elsewhere, 1, 1), Error, `is on device ${other}`);
  }
}

export function aRegionKeepsItsValuesWhenNoBlockArrives(comm) {
  using base = filled(8, 7), nothing = filled(0, 0);
  const into = Region.strided(base, { count: [4], strides: [2] });
  comm.allgatherv(nothing, { into, recvCounts: [0, 0, 0], recvOffsets: [0, 1, 2] });
  assertAll(base, 7);
}

export function eventsAreReused(comm) {
  using data = filled(9000, 1);
  const before = ON_STAND_IN && threadCount("live events");
  for (let i = 0; i < 50; i++) {
    queueUpdate(data, 0, 1);
    comm.irecv(data).cancel();
    comm.iallreduce(data, "sum", { into: data }).wait();
  }
  assertAll(data, 3);
  if (ON_STAND_IN) assert(threadCount("live events") <= before + 3);
}
