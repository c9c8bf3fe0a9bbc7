// Each export is one test, run on three ranks with the path of a file that does not exist yet.
import { assert, assertEquals, assertInstanceOf, assertThrows } from "@std/assert";
import { dirname } from "node:path";
import { pathToFileURL } from "node:url";
import { Memory, MpiError, MpiRequest } from "../../../mod.ts";
import { intercept } from "./faults.ts";

const MIB = 2 ** 20;
const CREATE = { read: true, write: true, create: true };

function assertFails(call, code, words) {
  const error = assertThrows(call, MpiError, words);
  assertEquals(error.code, code);
  return error;
}

/** Gives each rank eight columns of a matrix, and returns a block of its number plus one. */
function viewColumns(comm, file, rows) {
  const subarray = { shape: [rows, 8 * comm.size], start: [0, 8 * comm.rank], count: [rows, 8] };
  file.setView({ type: Float64Array, subarray });
  return new Float64Array(8 * rows).fill(comm.rank + 1);
}

export function flagsTakeEffectOnce(comm, path) {
  using made = comm.openFile(pathToFileURL(path), { write: true, createNew: true });
  assertEquals(made.writeAt(comm.rank, Uint8Array.of(comm.rank + 1)), 1);
  made.sync();
  assertEquals(made.size(), 3);
  made.close();
  const { cause } = assertFails(
    () => comm.openFile(path, { write: true, createNew: true }),
    "IO",
    path,
  );
  assertInstanceOf(cause, Deno.errors.AlreadyExists);
  // Nothing is emptied while any rank's call is wrong or different.
  const emptying = { write: true, truncate: true };
  assertFails(
    () => comm.openFile(path, comm.rank === 2 ? {} : emptying),
    "MISMATCH",
    "rank 2 opened",
  );
  const info = { cb_nodes: comm.rank === 1 ? "many" : "1" };
  assertThrows(
    () => comm.openFile(path, { ...emptying, info }),
    comm.rank === 1 ? RangeError : MpiError,
    'cb_nodes is "many"',
  );
  using reader = comm.openFile(path);
  const bytes = new Uint8Array(5);
  assertEquals([reader.readAtAll(0, bytes), bytes], [3, Uint8Array.of(1, 2, 3, 0, 0)]);
  reader.close();
  using emptied = comm.openFile(path, emptying);
  assertEquals(emptied.size(), 0);
}

export function openingFailsOnEveryRank(comm, path) {
  const { cause } = assertFails(() => comm.openFile(path), "IO", `Cannot open "${path}"`);
  assertInstanceOf(cause, Deno.errors.NotFound);
  assertEquals(cause.code, "ENOENT");
  assertFails(() => comm.openFile(dirname(path)), "IO", "directory");
  assertThrows(() => comm.openFile(path, { create: true }), TypeError, "create needs write");
  assertThrows(() => comm.openFile(path, { append: true }), TypeError, 'no option "append"');
  assertThrows(() => comm.openFile(path, "r"), TypeError, 'options is "r"');
  assertThrows(() => comm.openFile(new URL("data:,x")), TypeError, "file: URL");
}

export function modesAreEnforced(comm, path) {
  using writer = comm.openFile(path, { write: true, create: true });
  using reader = comm.openFile(path);
  const data = new Uint8Array(comm.rank);
  for (const call of ["writeAt", "iwriteAt", "writeAtAll"]) {
    assertFails(() => reader[call](0, data), "IO", "write: true");
  }
  assertFails(() => reader.setSize(10), "IO", "write: true");
  for (const call of ["readAt", "ireadAt", "readAtAll"]) {
    assertFails(() => writer[call](0, data), "IO", "read: true");
  }
  reader.sync();
  assertEquals(reader.size(), 0);
}

export function oneRanksBadArgumentFailsAllAndChangesNothing(comm, path) {
  using file = comm.openFile(path, CREATE);
  const block = viewColumns(comm, file, 2);
  const view = (subarray) => ({
    type: Float64Array,
    subarray: { shape: [4], start: [0], count: [4], ...subarray },
  });
  const freed = Memory.alloc(Float64Array, 1);
  freed.free();
  for (
    const [call, good, bad, type, words] of [
      [
        "setView",
        [view()],
        [view({ start: [1] })],
        RangeError,
        "start 1 and count 4 reach past the shape's 4",
      ],
      ["setView", [view()], [view({ count: [1, 1] })], RangeError, "count has 2 entries"],
      ["setView", [view()], [view({ start: [-1] })], RangeError, "start[0] is -1"],
      ["setView", [view()], [view({ shape: [2 ** 52] })], RangeError, "2^53"],
      ["setView", [view()], [view({ shape: 4 })], TypeError, "shape is 4"],
      ["setView", [view()], [], TypeError, "type is undefined"],
      ["writeAtAll", [0, block], [0.5, block], RangeError, "the position is 0.5"],
      ["writeAtAll", [0, block], [2 ** 50, block], RangeError, "past byte 2^53"],
      ["writeAtAll", [0, block], [0, [1]], TypeError, "an Array"],
      ["writeAtAll", [0, block], [0, new Float32Array(2)], TypeError, "Float32Array"],
      ["writeAtAll", [0, block], [0, freed], MpiError, "freed"],
      ["setSize", [9], [-1], RangeError, "is -1"],
      ["setInfo", [{ cb_nodes: "1" }], [{ cb_buffer_size: "0" }], RangeError, "cb_buffer_size"],
    ]
  ) {
    if (comm.rank === 1) assertThrows(() => file[call](...bad), type, words);
    else assertEquals(assertFails(() => file[call](...good), "IO", words).rank, 1);
  }
  assertFails(() => file.setSize(comm.rank), "MISMATCH", "rank 1");
  assertFails(
    () => comm.rank === 0 ? file.sync() : file.close(),
    "MISMATCH",
    "rank 1 called close",
  );
  assertEquals([file.size(), file.getInfo().get("cb_nodes")], [0, "3"]);
  file.writeAtAll(0, block);
  assertEquals(
    new Float64Array(Deno.readFileSync(path).buffer).join(""),
    "111111112222222233333333".repeat(2),
  );
  file.setView(view({ count: [0] }));
  assertThrows(() => file.writeAt(0, block), RangeError, "block is empty");
  assertEquals(file.readAtAll(0, block), 0);
}

export function oneRanksSystemErrorFailsAll(comm, path) {
  using file = comm.openFile(path, { ...CREATE, info: { cb_buffer_size: "1024" } });
  const block = viewColumns(comm, file, 1000);
  const noSpace = () => {
    throw Object.assign(new Error("No space left on device (os error 28)"), { code: "ENOSPC" });
  };
  file.writeAtAll(0, block);
  for (
    const [method, fault, call, words] of [
      ["writeSync", noSpace, () => file.writeAtAll(0, block), "No space left"],
      ["writeSync", () => 0, () => file.writeAtAll(0, block), "no more bytes"],
      ["readSync", noSpace, () => file.readAtAll(0, block.slice()), "No space left"],
      ["readSync", () => null, () => file.readAtAll(0, block.slice()), "shrank"],
      ["syncSync", noSpace, () => file.sync(), "No space left"],
    ]
  ) {
    let calls = method === "syncSync" ? 5 : 0;
    using _ = comm.rank === 2
      ? intercept(method, (bytes, real) => calls++ < 5 ? real(bytes) : fault())
      : null;
    const { rank, cause } = assertFails(call, "IO", words);
    assertEquals([rank, cause.code], [2, fault === noSpace ? "ENOSPC" : undefined]);
  }
  const back = new Float64Array(block.length);
  assertEquals([file.readAtAll(0, back), back.join()], [block.length, block.join()]);
  assertEquals(Memory.stats().allocatedBytes, 0);
}

export function useAfterCloseIsFreed(comm, path) {
  for (const end of ["close", Symbol.dispose]) {
    using file = comm.openFile(path, CREATE);
    file[end]();
    const args = { setView: [{ type: Int8Array }], setInfo: [{}] };
    for (
      const call
        of "size readAt writeAt ireadAt iwriteAt setView setInfo setSize readAtAll writeAtAll sync close"
          .split(" ")
    ) {
      assertFails(() => file[call](...args[call] ?? [0, new Uint8Array(1)]), "FREED", "closed");
    }
  }
}

export function hintsAreHonoured(comm, path) {
  const rows = 2 ** 14;
  using file = comm.openFile(path, { ...CREATE, info: { cb_nodes: "99", note: "kept" } });
  const block = viewColumns(comm, file, rows);
  assertEquals(file.getInfo().get("cb_nodes"), "3");
  for (
    const [nodes, bufferBytes, calls] of [[3, MIB, [1, 1, 1]], [1, MIB, [3, 0, 0]], [2, MIB / 4, [
      6,
      6,
      0,
    ]]]
  ) {
    file.setInfo(comm.rank === 1 ? { cb_nodes: `${nodes}`, cb_buffer_size: `${bufferBytes}` } : {});
    for (const [call, counter] of [["writeAtAll", "bytesWritten"], ["readAtAll", "bytesRead"]]) {
      const before = file.stats();
      let largestExtra = 0;
      using _ = intercept(`${call.slice(0, -5)}Sync`, (bytes, real) => {
        largestExtra = Math.max(largestExtra, Memory.stats().requestedBytes);
        return real(bytes);
      });
      file[call](0, block);
      const made = (name) => file.stats()[name] - before[name];
      assertEquals([made("systemCalls"), made(counter)], [
        calls[comm.rank],
        calls[comm.rank] * bufferBytes,
      ]);
      assert(largestExtra <= 1.125 * bufferBytes + MIB / 4);
    }
  }
  assertEquals(file.getInfo().get("note"), "kept");

  // Contiguous blocks go through the aggregators too, and the space between them costs nothing.
  file.setView({ type: Float64Array });
  file.setInfo({ cb_nodes: "1" });
  const before = file.stats().systemCalls;
  file.writeAtAll(comm.rank * 2 ** 30, block.subarray(0, 8));
  assertEquals(file.stats().systemCalls - before, comm.rank === 0 ? 3 : 0);
}

export function kindsBelongToTheFile(comm, path) {
  const [provided, asserted] = ["mpi_memory_alloc_kinds", "mpi_assert_memory_alloc_kinds"];
  const kinds = (file) => [file.getInfo().get(provided), file.getInfo().get(asserted)];
  using parent = comm.dup({ info: { [asserted]: "mpi" } });
  using plain = parent.openFile(path, CREATE);
  using strict = parent.openFile(path, { ...CREATE, info: { [asserted]: "system" } });
  using ignored = parent.openFile(path, { info: { [asserted]: "rocm" } });
  parent.free();
  for (const file of [plain, strict, ignored]) {
    file.setInfo({ [asserted]: "mpi", [provided]: "cuda" });
    file.getInfo().set(provided, "changed");
    assertEquals(kinds(file), file === strict ? ["system", "system"] : ["mpi,system", undefined]);
  }
  const { buffers, components } = ignored.explain();
  const accelerator = components.find(({ name }) => name === "accelerator");
  assertEquals([buffers, accelerator.selected], ["host", false]);
  assert(accelerator.reason.includes("rocm"));
  const onDevice = Memory.wrap(Deno.UnsafePointer.create(4096n), Uint8Array, 8, {
    kind: "cuda:device",
    device: 0,
  });
  assertFails(() => strict.writeAtAll(0, onDevice), "MEMORY_KIND", "cuda:device");
}

export function fileTrafficNeverMeetsTheUsers(comm, path) {
  const request = comm.irecv(Uint8Array);
  using file = comm.openFile(path, CREATE);
  file.writeAtAll(0, viewColumns(comm, file, 100));
  assertEquals(request.cancel(), true);
}

export async function nonblockingCallsRunWhileTheRankComputes(comm, stem) {
  const path = `${stem}-${comm.rank}`;
  using alone = comm.split(comm.rank);
  using file = alone.openFile(path, CREATE);
  const data = new Uint8Array(MIB).fill(7);
  // The rank's own reads and writes now fail, so these can only happen on another thread.
  const refuse = () => assert(false, "the rank made the system call itself");
  using _writes = intercept("writeSync", refuse), _reads = intercept("readSync", refuse);
  const write = file.iwriteAt(0, data);
  for (const deadline = Date.now() + 60_000; Deno.statSync(path).size < MIB;) {
    assert(Date.now() < deadline, "nothing was written while the rank computed");
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
  }
  assertEquals(write.wait(), MIB);
  using memory = Memory.alloc(Uint16Array, MIB);
  const plain = new Uint8Array(new ArrayBuffer(MIB, { maxByteLength: 2 * MIB }));
  const reads = [file.ireadAt(0, memory), file.ireadAt(1, plain)];
  assertEquals(await reads[0], MIB / 2);
  assertEquals(MpiRequest.waitAll(reads), [MIB / 2, MIB - 1]);
  assertEquals([memory.array[MIB / 2 - 1], plain.at(-2), plain.at(-1)], [0x707, 7, 0]);
  const { bytesRead, bytesWritten } = file.stats();
  assertEquals([bytesRead, bytesWritten], [2 * MIB - 1, MIB]);
}

export function pendingWritesKeepTheirOrderBuffersAndFile(comm, path) {
  using file = comm.openFile(path, CREATE);
  const at = comm.rank * 4 * MIB;
  const requests = [1, 2, 3].map((value) => {
    using memory = Memory.alloc(Uint8Array, MIB);
    memory.array.fill(value);
    return file.iwriteAt(at + (value === 3 ? MIB : 0), memory);
  });
  const last = new Uint8Array(2);
  assertEquals([file.readAt(at + MIB - 1, last), last], [2, Uint8Array.of(2, 3)]);
  comm.barrier();
  if (comm.rank === 0) {
    Deno.renameSync(path, `${path}.moved`);
    Deno.writeTextFileSync(path, "another file");
  }
  comm.barrier();
  requests.push(file.iwriteAt(at + 2 * MIB, new Uint8Array(MIB).fill(4)));
  if (comm.rank === 0) requests[3].wait();
  file.close();
  assertEquals(requests.map((request) => request.test() && request.wait()), [MIB, MIB, MIB, MIB]);
  const written = Deno.readFileSync(`${path}.moved`);
  assertEquals([0, 1, 2].map((part) => written[at + (part + 1) * MIB - 1]), [2, 3, 4]);
  assertEquals([Deno.readTextFileSync(path), Memory.stats().allocatedBytes], ["another file", 0]);
}

export function wrongOptionsAndBuffersAreNamed(comm, path) {
  const refuses = (call, words) => assertThrows(call, TypeError, words);
  using memory = Memory.alloc(Uint8Array, 8);
  refuses(() => comm.openFile(path, { wirte: undefined }), '"wirte"; use write');
  for (const wrong of [[], memory, 1]) refuses(() => comm.openFile(path, wrong), "options is");
  using file = comm.openFile(path, CREATE);
  const type = Int32Array, subarray = { shape: [1], start: [0], count: [1], starts: [0] };
  refuses(() => file.setView({ type, disp: 64 }), '"disp"; use offset');
  refuses(() => file.setView({ type, subarray }), '"starts"; use start');
  refuses(() => file.setView({ type, subarray: [1] }), "subarray is an Array");
  refuses(() => file.setView(memory), "the view is a Memory");
  const detached = new Uint8Array(8);
  detached.buffer.transfer();
  for (const call of ["readAt", "writeAt", "ireadAt", "iwriteAt", "readAtAll", "writeAtAll"]) {
    refuses(() => file[call](0, detached), "detached");
  }
}

export function aPendingWriteHoldsTheBlockOfAView(comm, path) {
  using file = comm.openFile(path, CREATE);
  const requests = [1, 2, 3].map((value) => {
    using memory = Memory.alloc(Uint8Array, MIB);
    return file.iwriteAt((3 * comm.rank + value) * MIB, memory.array.fill(value));
  });
  assertEquals(MpiRequest.waitAll(requests), [MIB, MIB, MIB]);
  const found = new Uint8Array(3 * MIB);
  file.readAt((3 * comm.rank + 1) * MIB, found);
  assert(found.every((byte, i) => byte === (i >> 20) + 1));
}
