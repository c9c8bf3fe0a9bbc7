// Files over CUDA memory, on a GPU or on the stand-in, which also counts the calls.
//
//   device_buffers.ts DIRECTORY
import { assert, assertEquals, assertThrows } from "@std/assert";
import { Buffer } from "node:buffer";
import { launch, Memory, MpiError } from "../../../mod.ts";
import { counted, failCall, ON_STAND_IN, threadCount } from "../../support/cudart/control.ts";
import { intercept } from "./faults.ts";

const MIB = 2 ** 20;
const CALLS = ["writeAt", "iwriteAt", "writeAtAll", "readAt", "ireadAt", "readAtAll"];
// Pieces of 1 MiB end in the middle of these rows, and the last piece is short.
const [ROWS, COLUMNS] = [110, 5001];
const BYTES = 4 * ROWS * COLUMNS;
const MATRIX = new Int32Array(2 * ROWS * COLUMNS).map((_, i) => i);

function open(comm, path, asserted) {
  const info = asserted ? { mpi_assert_memory_alloc_kinds: asserted } : {};
  const file = comm.openFile(path, { read: true, write: true, create: true, truncate: true, info });
  const subarray = {
    shape: [ROWS, 2 * COLUMNS],
    start: [0, comm.rank * COLUMNS],
    count: [ROWS, COLUMNS],
  };
  file.setView({ type: Int32Array, subarray });
  return file;
}

function finish(result) {
  return typeof result === "number" ? result : result.wait();
}

const same = (a, b) => Buffer.from(a.buffer).equals(Buffer.from(b.buffer));

function checkEveryCall(comm, path, { asserted, kind, disguise = (memory) => memory, checks }) {
  const block = new Int32Array(ROWS * COLUMNS);
  for (let row = 0; row < ROWS; row++) {
    block.set(MATRIX.subarray((2 * row + comm.rank) * COLUMNS).subarray(0, COLUMNS), row * COLUMNS);
  }
  using memory = Memory.alloc(Int32Array, block.length, { kind });
  using file = open(comm, path, asserted);
  const buffer = disguise(memory);
  const staged = kind === "cuda:device" ? BYTES : 0;
  for (const call of CALLS) {
    const writing = call.includes("write");
    memory.copyFrom(writing ? block : new Int32Array(block.length));
    if (writing) file.setSize(0);
    const counters = [
      "cudaPointerGetAttributes",
      "bytes to host",
      "bytes to device",
      "pageable bytes",
    ];
    const transfer = () => assertEquals(finish(file[call](0, buffer)), block.length);
    if (!ON_STAND_IN) transfer();
    else {assertEquals(
        counted(counters, transfer),
        [checks, writing ? staged : 0, writing ? 0 : staged, 0],
        `${call} of ${kind} under ${asserted}`,
      );}
    comm.barrier();
    if (!writing) assert(same(memory.toArray(), block));
    else assert(same(Deno.readFileSync(path), MATRIX));
  }
  const { pointerChecks, stagedBytes } = file.stats();
  assertEquals([pointerChecks, stagedBytes], [CALLS.length * checks, CALLS.length * staged]);
  file.close();
}

function checkRefusalsAndEnds(comm, path) {
  using device = Memory.alloc(Int32Array, ROWS * COLUMNS, { kind: "cuda:device" });
  device.copyFrom(new Int32Array(device.length).fill(7));
  const codeOf = (call) => assertThrows(call, MpiError).code;
  using file = open(comm, path, comm.rank === 0 ? "cuda:device" : "system");
  const [right, wrong] = comm.rank === 0 ? [device, device.toArray()] : [device.toArray(), device];
  assertEquals(file.explain().buffers, comm.rank === 0 ? "device" : "host");
  for (const call of CALLS) assertEquals(codeOf(() => file[call](0, wrong)), "MEMORY_KIND");
  assertEquals(file.writeAtAll(0, right), right.length);

  if (ON_STAND_IN) {
    if (comm.rank === 0) failCall("cudaMemcpyAsync", undefined, 1);
    assertEquals(codeOf(() => file.writeAtAll(0, right)), comm.rank === 0 ? "CUDA" : "IO");
  }

  file.setView({ type: Int32Array });
  if (comm.rank === 0 && !ON_STAND_IN) file.writeAt(0, device);
  else if (comm.rank === 0) {
    // The copy of the next piece is under way when each piece is written.
    const [before, queued] = [threadCount("cudaMemcpyAsync"), []];
    using _ = intercept("writeSync", (bytes, write) => {
      queued.push(threadCount("cudaMemcpyAsync") - before);
      return write(bytes);
    });
    file.writeAt(0, device);
    assertEquals(queued, [2, 3, 3]);
  }
  file.setSize(MIB + 8);
  if (comm.rank !== 0) return;
  device.copyFrom(new Int32Array(device.length));
  assertEquals([file.readAt(0, device), file.ireadAt(0, device).wait()], [
    MIB / 4 + 2,
    MIB / 4 + 2,
  ]);
  assertEquals(device.subarray(MIB / 4 + 1, MIB / 4 + 3).toArray(), Int32Array.of(7, 0));
}

export default function main(comm, directory) {
  const path = `${directory}/matrix`;
  const asArray = (memory) =>
    new Int32Array(Deno.UnsafePointerView.getArrayBuffer(memory.pointer, memory.byteLength));
  const wrapped = (memory) => Memory.wrap(memory.pointer, Int32Array, memory.length);
  for (
    const setting of [
      { asserted: "mpi,system", kind: "mpi:alloc_mem", disguise: asArray, checks: 0 },
      { kind: "mpi:alloc_mem", disguise: asArray, checks: 1 },
      { kind: "cuda:device", disguise: asArray, checks: 1 },
      { kind: "cuda:device", checks: 0 },
      { kind: "cuda:host", checks: 0 },
      { asserted: "cuda:device", kind: "cuda:device", disguise: wrapped, checks: 0 },
    ]
  ) checkEveryCall(comm, path, setting);
  checkRefusalsAndEnds(comm, path);
  assertEquals([comm.stats().pointerChecks, Memory.stats().allocatedBytes], [0, 0]);
}

if (import.meta.main) {
  await launch(import.meta.url, { ranks: 2, memoryAllocKinds: "cuda", args: Deno.args });
}
