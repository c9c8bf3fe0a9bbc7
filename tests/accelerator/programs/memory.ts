// Memory of the CUDA kinds, and the staging pipeline.
import { assert, assertEquals, assertNotEquals, assertThrows } from "@std/assert";
import { cuda, Memory, MpiError } from "../../../mod.ts";
import {
  addressOfMemory,
  download,
  PIECE_BYTES,
  reclaimAll,
  runBlocking,
  upload,
} from "../../../src/bundle/internals.generated.js";
import { hugePageStatus } from "../../../src/memory/huge_pages.ts";
import { mappingsOver } from "../../memory/smaps.ts";
import { counted, ON_STAND_IN, threadCount } from "../../support/cudart/control.ts";
import { assertAll, CUDA_KINDS, filled, queueUpdate } from "./ranks.ts";

export function blocksAreCachedAndAligned() {
  for (const kind of CUDA_KINDS) {
    Memory.emptyCache();
    const before = Memory.stats(kind).chunkAllocations;
    for (let i = 1; i < 100; i++) {
      using memory = Memory.alloc(Uint8Array, 1200 * i, { kind });
      assertEquals([memory.kind, addressOfMemory(memory) % 256], [kind, 0]);
      assertEquals(memory.device, kind === "cuda:host" ? undefined : cuda.device);
    }
    const { chunkAllocations, freeBlocks } = Memory.stats(kind);
    assertEquals([chunkAllocations - before, freeBlocks], [1, 1]);
    Memory.emptyCache();
    assertEquals(Memory.stats(kind).reservedBytes, 0);
  }
  if (ON_STAND_IN) assertEquals(threadCount("live allocations"), 0);
}

export function blocksAreAsConfigured(comm) {
  const settings = Deno.env.get("MPI4DENO_ALLOC_CONF") ?? "";
  const blockBytes = settings.includes("roundup_power2_divisions:0") ? 100_096 : 114_688;
  for (const kind of CUDA_KINDS) {
    const before = Memory.stats(kind).allocatedBytes;
    using data = filled(25_000, 1, kind);
    assertEquals(Memory.stats(kind).allocatedBytes - before, blockBytes, kind);
    assertAll(comm.allreduce(data, "sum", { into: data }), comm.size, kind);
  }
  const { available, mode, pageBytes } = hugePageStatus();
  // A kernel that does not say its mode may have no huge pages at all.
  if (!available || mode === "unknown") return;
  using large = Memory.alloc(Uint8Array, 2 * pageBytes);
  const [{ advised, declined }] = mappingsOver(addressOfMemory(large), 1);
  const isOff = settings.includes("huge_pages:off");
  assertEquals([advised, declined], [!isOff, isOff]);
}

export function blocksAreReusedInStreamOrder() {
  for (const kind of CUDA_KINDS) {
    const first = filled(1000, 1, kind), address = addressOfMemory(first);
    queueUpdate(first, 0, 7);
    first.free();
    using second = Memory.alloc(Float32Array, 1000, { kind });
    // The host can write to the other kinds ahead of the stream, so their blocks must wait.
    if (kind === "cuda:device") assertEquals(addressOfMemory(second), address);
    else if (ON_STAND_IN) assertNotEquals(addressOfMemory(second), address);
    if (kind !== "cuda:host") second.copyFrom(new Float32Array(1000).fill(2));
    else second.array.fill(2);
    cuda.synchronize();
    assertAll(second, 2, kind);
  }
}

export function aChunkOutlivesTheWorkOnIt() {
  const memory = filled(1000, 1);
  queueUpdate(memory, 2, 0);
  memory.free();
  Memory.emptyCache();
  cuda.synchronize();
}

export function viewsAreRefusedOrHarmless() {
  using device = filled(1, 0);
  assertEquals(assertThrows(() => device.array, MpiError).code, "MEMORY_KIND");
  assertThrows(() => Memory.wrap(device.pointer, Float32Array, 1).array, MpiError, "cuda:device");
  for (const kind of ["cuda:host", "cuda:managed"]) {
    const memory = filled(4, 3, kind), view = memory.array;
    assertAll(view, 3);
    const part = memory.subarray(1).array;
    memory.free();
    using _later = filled(4, 5, kind);
    assertEquals([view.length, part.length], [0, 0]);
  }
}

export function droppedBlocksComeBack() {
  for (const kind of CUDA_KINDS) {
    for (let step = 0; step < 60; step++) {
      const memory = Memory.alloc(Uint8Array, 2 ** 23, { kind });
      if (kind !== "cuda:device") memory.array[0] = 1;
    }
    assert(Memory.stats(kind).reservedBytes < 200 * 2 ** 20, kind);
    reclaimAll();
    Memory.emptyCache();
  }
}

export function copiesGoBetweenAnyKinds() {
  const kinds = [...CUDA_KINDS, "mpi:alloc_mem"];
  for (const from of kinds) {
    for (const to of kinds) {
      using source = filled(5, 1, from), target = filled(5, 0, to);
      if (from !== "mpi:alloc_mem") queueUpdate(source, 1, 1);
      target.subarray(1).copyFrom(source.subarray(2));
      const value = from === "mpi:alloc_mem" ? 1 : 2;
      assertEquals(
        target.toArray(),
        Float32Array.of(0, value, value, value, 0),
        `${from} to ${to}`,
      );
    }
  }
}

export function runningOutIsRecoverable() {
  const tooMuch = () => Memory.alloc(Uint8Array, 2 ** 44, { kind: "cuda:device" });
  assertEquals(assertThrows(tooMuch, MpiError, "cuda:device").code, "OUT_OF_MEMORY");
  using memory = filled(4, 1);
  assertAll(memory, 1);
}

export function stagingOverlapsItsPieces() {
  const byteLength = 3 * PIECE_BYTES + 5, filledBytes = 2 * PIECE_BYTES + 3;
  using memory = Memory.alloc(Uint8Array, byteLength, { kind: "cuda:device" });
  memory.copyFrom(new Uint8Array(byteLength).fill(9));
  const span = { address: addressOfMemory(memory), byteLength }, counter = { stagedBytes: 0 };
  const produce = ({ bytes }, offset) => {
    bytes.fill(offset / PIECE_BYTES + 1);
    return Math.min(bytes.length, filledBytes - offset);
  };
  assertEquals(runBlocking(upload(span, counter, produce)), filledBytes);

  const seen = [], copies = () => ON_STAND_IN ? threadCount("cudaMemcpyAsync") : Infinity;
  const before = ON_STAND_IN ? copies() : 0;
  runBlocking(download(span, counter, ({ bytes }) => {
    seen.push([bytes.length, ...new Set(bytes)]);
    assert(copies() - before >= Math.min(seen.length + 1, 4), "the next piece is on its way");
  }));
  assertEquals(seen, [[PIECE_BYTES, 1], [PIECE_BYTES, 2], [PIECE_BYTES, 3, 9], [5, 9]]);
  assertEquals(counter.stagedBytes, filledBytes + byteLength);

  const failing = () => runBlocking(download(span, counter, () => assert(false, "given up")));
  const fail = () => assertThrows(failing, Error, "given up");
  if (ON_STAND_IN) assertEquals(counted(["cudaHostAlloc"], () => [fail(), fail()]), [0]);
}
