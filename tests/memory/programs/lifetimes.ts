// What becomes of views and of dropped blocks. Nothing here lets the event loop turn.
import { assert, assertEquals, assertLess, assertThrows } from "@std/assert";
import { launch, Memory, MpiError, Pool } from "../../../mod.ts";
import { hostViewOf, retain } from "../../../src/bundle/internals.generated.js";

const MIB = 2 ** 20;

/** Allocates until every block that can be reused has been, and checks the views against them. */
function assertApart(views, value) {
  const later = [];
  const fill = () => {
    for (;;) later.push(Memory.alloc(Uint8Array, MIB / 2));
  };
  assertThrows(fill, MpiError, "Memory that has not been freed");
  for (const memory of later) memory.array.fill(200);
  for (const view of views) {
    assertEquals(view[0] ?? value, value);
    view[0] = 201;
  }
  for (const memory of later) assert(!memory.array.includes(201));
  for (const memory of later) memory.free();
}

function viewsOf(memory) {
  return [memory.array.fill(1), memory.array.subarray(9), memory.subarray(5).subarray(5).array];
}

function staleViews() {
  using _neighbour = Memory.alloc(Uint8Array, 256);
  const freed = Memory.alloc(Uint8Array, MIB), views = viewsOf(freed);
  freed.free();
  assertApart([...views, ...viewsOf(Memory.alloc(Uint8Array, MIB))], 1);
}

function heldBlocks() {
  const memory = Memory.alloc(Uint8Array, MIB), view = memory.array.fill(1);
  const [library, release] = [hostViewOf(memory), retain(view)], releaseMemory = retain(memory);
  memory.free();
  releaseMemory();
  assertEquals([view.length, library.length], [MIB, MIB]);
  assertApart([view, library.subarray(1)], 1);
  release();
}

function partsAndCallsKeepTheWhole() {
  const filled = () => Memory.alloc(Uint8Array, MIB).copyFrom(new Uint8Array(MIB).fill(1));
  const [part, inUse] = [filled().subarray(1), hostViewOf(filled())];
  assertApart([inUse], 1);
  assertEquals(part.toArray()[0], 1);
}

function transferredViews() {
  for (const frees of [true, false]) {
    const moved = (() => {
      const memory = Memory.alloc(Uint8Array, MIB), { buffer } = memory.array.fill(1);
      const view = buffer instanceof ArrayBuffer ? new Uint8Array(buffer.transfer()) : memory.array;
      if (frees) memory.free();
      return view;
    })();
    assertApart([moved], 1);
  }
}

function viewsInRequests(comm) {
  const [from, into] = [Memory.alloc(Uint8Array, MIB / 4), Memory.alloc(Uint8Array, MIB / 4)];
  const views = [from.array.fill(1), into.array.fill(1)], peer = 1 - comm.rank;
  const receive = comm.irecv(views[1], { source: peer });
  into.free();
  using later = Memory.alloc(Uint8Array, MIB / 4);
  later.array.fill(2);
  comm.barrier();
  const send = comm.isend(views[0], peer);
  from.free();
  assertEquals(receive.wait().count, MIB / 4);
  send.wait();
  assert(!later.array.includes(1));
}

/** Once a size has been viewed and freed often enough, its block is reused at once in any case. */
function churn(bytes) {
  const viewAndFree = () => {
    using memory = Memory.alloc(Uint8Array, bytes);
    return memory.array;
  };
  for (let step = 0; step < 40; step++) viewAndFree();
  assertEquals(viewAndFree().length, 0);
}

export function underALimit(comm) {
  for (const check of [staleViews, heldBlocks, partsAndCallsKeepTheWhole, transferredViews]) {
    check();
  }
  let sum = Memory.alloc(Int32Array, MIB / 4).copyFrom(Int32Array.of(0));
  for (let step = 0; step < 16; step++) (sum = comm.allreduce(sum, "max")).array[0]++;
  assertEquals(sum.array[0], 16);
  viewsInRequests(comm);
  churn(MIB / 4);
  churn(MIB);
  for (const check of [staleViews, heldBlocks, partsAndCallsKeepTheWhole]) check();
  viewsInRequests(comm);
}

export default function withNoLimit() {
  for (const end of [() => {}, (memory) => memory.array, (m) => (m.array, m.free())]) {
    for (let step = 0; step < 250; step++) end(Memory.alloc(Uint8Array, MIB));
  }
  assertLess(Memory.stats().peakReservedBytes, 150 * MIB);
  for (let step = 0; step < 100_000; step++) Memory.alloc(Uint8Array, 1);
  assertLess(Memory.stats().allocatedBytes, 50_000 * 256);
}

if (import.meta.main) {
  await launch(import.meta.url, { ranks: 1 });
  await using pool = await Pool.start(import.meta.url, { ranks: 2, allocConf: "limit_mb:12" });
  await pool.run("underALimit");
}
