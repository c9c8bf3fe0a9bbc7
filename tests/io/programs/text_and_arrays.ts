// Each export is one test, run on any number of ranks with the path of a file that does not exist
// yet. As a program, it runs them all in the directory that it is given.
import { assert, assertEquals, assertInstanceOf, assertThrows } from "@std/assert";
import { Buffer } from "node:buffer";
import { basename, dirname } from "node:path";
import { pathToFileURL } from "node:url";
import { launch, loadNpy, Memory, MpiError, Region, saveNpy } from "../../../mod.ts";
import { Random } from "../../support/random.ts";
import { intercept } from "./faults.ts";

const CREATE = { read: true, write: true, create: true };
const isLast = (comm) => comm.rank === comm.size - 1;
const product = (extents) => extents.reduce((a, b) => a * b, 1);

function write(comm, path, content) {
  comm.barrier();
  if (comm.rank === 0) Deno.writeFileSync(path, Buffer.from(content));
  comm.barrier();
}

function assertFails(call, code, words) {
  const error = assertThrows(call, MpiError, words);
  assertEquals(error.code, code);
  return error;
}

/** The last rank passes something wrong. It gets its own error, and the others IO. */
function assertLastFails(comm, call, type, words) {
  if (isLast(comm)) assertThrows(() => call(true), type, words);
  else assertFails(() => call(false), "IO", words);
}

export function linesAreThoseOfTheWholeText(comm, path) {
  for (let seed = 0; seed < 40; seed++) {
    const random = new Random(seed), longest = random.pick([2, 40, 40, 3000, 200_000]);
    const line = () =>
      random.pick(["a", "é", "日", "😀", "\ufeff", " "]).repeat(random.logInt(longest));
    const lines = Array.from({ length: random.logInt(Math.min(9000, 2e6 / longest)) }, line);
    const ends = random.pick([["\n"], ["\r\n"], ["\n", "\r\n"]]);
    const ended = lines.map((line) => line + random.pick(ends));
    if (lines.at(-1) && random.chance()) ended[ended.length - 1] = lines.at(-1);
    const bom = random.chance() || lines[0]?.startsWith("\ufeff") ? "\ufeff" : "";
    write(comm, path, bom + ended.join(""));
    using file = comm.openFile(path);
    file.setView({ type: Float64Array, offset: 5 });
    const skip = random.pick([0, 0, 1, 3, lines.length]), share = file.lines({ skip });
    const own = [...share], all = comm.objects.allgather(own).flat();
    assert(all.length === lines.slice(skip).length, `seed ${seed}`);
    assert(all.every((line, i) => line === lines[skip + i]), `seed ${seed}`);
    assertEquals([...share].length, own.length);
    assertEquals(file.head(skip), lines.slice(0, skip));

    const chunks = Array.from(file.lineChunks({ skip }), (chunk) => Buffer.from(chunk).toString());
    assert(chunks.slice(0, -1).every((chunk) => chunk.endsWith("\n")));
    const first = skip + (comm.exscan(own.length, "sum") ?? 0);
    assert(chunks.join("") === ended.slice(first, first + own.length).join(""), `seed ${seed}`);
  }
}

export function ranksReadLittleMoreThanTheirShare(comm, path) {
  const bytes = 3 * 2 ** 20;
  write(comm, path, "1234567\n".repeat(bytes / 8));
  using file = comm.openFile(path);
  assertEquals([...file.lines()].length, bytes / 8 / comm.size);
  assert(file.stats().bytesRead < bytes / comm.size + 2 ** 18);

  write(comm, path, "x".repeat(bytes));
  using huge = comm.openFile(path);
  assertEquals(Array.from(huge.lines(), (line) => line.length), comm.rank === 0 ? [bytes] : []);
  assert(comm.rank === 0 || huge.stats().bytesRead < bytes / comm.size + 2 ** 18);
}

export function textThatWouldBeMisreadIsRefused(comm, path) {
  const utf16 = (text) => Buffer.from(text, "utf16le");
  for (
    const [content, words] of [
      [utf16("\ufeffa,b\n1,2\n"), "UTF-16"],
      [utf16("\ufeffa,b\n1,2\n").swap16(), "UTF-16"],
      [utf16("a,b\n1,2\n"), "UTF-16"],
      ["a,b\r1,2\r", "CR alone"],
    ]
  ) {
    write(comm, path, content);
    using file = comm.openFile(path);
    for (
      const call of [() => file.lines({ skip: 1 }), () => file.lineChunks(), () => file.head(1)]
    ) {
      assertFails(call, "IO", words);
    }
  }
  write(comm, path, Buffer.from("a\rb\ncafé\n", "latin1"));
  const file = comm.openFile(path);
  assertEquals(file.head(1), ["a\rb"]);
  assertFails(() => file.head(2), "IO", 'the line at byte 4, "caf\ufffd", is not UTF-8');
  assertThrows(() => file.head(-1), RangeError, "count is -1");
  assertThrows(() => file.lines({ skip: "1" }), TypeError, 'skip is "1"');
  assertThrows(() => file.lines({ skp: 1 }), TypeError, "use skip");
  const chunks = file.lineChunks();
  write(comm, path, "a");
  if (comm.rank === 0) assertFails(() => [...chunks], "IO", "it has shrunk from 9 bytes");
  file.close();
  if (comm.rank === 0) assertFails(() => [...chunks], "FREED", "closed");
  using output = comm.openFile(path, { write: true });
  assertFails(() => output.lines(), "IO", "read: true");
}

export function orderedWritesFollowEachOther(comm, path) {
  for (const info of [{}, { cb_nodes: "1", cb_buffer_size: "4096" }]) {
    using file = comm.openFile(path, { ...CREATE, truncate: true, info });
    file.setView({ type: Int32Array, subarray: { shape: [9], start: [2], count: [3] } });
    const random = new Random(7);
    let expected = Buffer.alloc(0);
    for (let round = 0; round < 12; round++) {
      const parts = Array.from(
        { length: comm.size },
        () =>
          random.chance()
            ? "é😀\n".repeat(random.logInt(2000))
            : Float64Array.from({ length: random.logInt(900) }, () => random.float()),
      );
      const bytes = parts.map((part) => Buffer.from(part.buffer ?? part));
      const before = Buffer.concat([expected, ...bytes.slice(0, comm.rank)]);
      assertEquals(file.writeOrdered(parts[comm.rank]), before.length);
      expected = Buffer.concat([expected, ...bytes]);
      const [bad, words] = round % 2 ? [[1], "is an Array"] : ["a\ud83d", "pair at index 1"];
      assertLastFails(comm, (wrong) => file.writeOrdered(wrong ? bad : "x"), TypeError, words);
    }
    assert(expected.equals(Deno.readFileSync(path)));
  }
}

/** The elements of a block of the array whose elements count up from 0. */
function counting({ shape, start, count }) {
  return Float64Array.from({ length: product(count) }, (_, i) => {
    const index = (axis) =>
      start[axis] + Math.floor(i / product(count.slice(axis + 1))) % count[axis];
    return shape.reduce((flat, extent, axis) => flat * extent + index(axis), 0);
  });
}

export function arraysComeBackInAnyBlocks(comm, path) {
  for (let seed = 0; seed < 12; seed++) {
    const random = new Random(seed), own = new Random(seed, comm.rank);
    const shape = Array.from({ length: random.int(1, 4) }, () => random.int(1, 6));
    const axis = seed % 2 ? random.int(0, shape.length - 1) : 0;
    if (seed < 2) shape[axis] = 0;
    const inner = Array.from({ length: comm.size - 1 }, () => random.int(0, shape[axis]));
    const [from, to] = [0, ...inner.sort(), shape[axis]].slice(comm.rank);
    const zeros = shape.map(() => 0);
    const block = { shape, start: zeros.with(axis, from), count: shape.with(axis, to - from) };
    const options = seed % 2 ? { block } : { rowShape: shape.slice(1) };
    using memory = Memory.alloc(Float64Array, product(block.count)).copyFrom(counting(block));
    saveNpy(comm, pathToFileURL(path), seed % 3 ? memory.array : memory, options);

    const start = shape.map((extent) => own.int(0, extent));
    const count = shape.map((extent, axis) => own.int(0, extent - start[axis]));
    const picked = { shape, start, count };
    assertEquals(loadNpy(comm, path, { block: (shape) => ({ shape, start, count }) }), {
      data: counting(picked),
      block: picked,
    });
    const share = loadNpy(comm, path);
    assertEquals(share.data, counting(share.block));
    assertEquals(share.block.count[0], Math.ceil((shape[0] - comm.rank) / comm.size) + 0);
    assertEquals(share.block.start[0], comm.exscan(share.block.count[0], "sum") || 0);
  }
}

export function regionsAreWrittenWithoutTheirGaps(comm, path) {
  const odd = Region.strided(Int16Array.of(-1, 2 * comm.rank, -1, 2 * comm.rank + 1), {
    offset: 1,
    count: [2],
    strides: [2],
  });
  const expected = Int16Array.from({ length: 2 * comm.size }, (_, i) => i);
  using file = comm.openFile(path, CREATE);
  assertEquals(file.writeOrdered(odd), 4 * comm.rank);
  assertEquals(new Int16Array(Deno.readFileSync(path).buffer), expected);
  saveNpy(comm, path, odd);
  const block = (shape) => ({ shape, start: [0], count: shape });
  assertEquals(loadNpy(comm, path, { block }).data, expected);
}

export function aFailedSaveLeavesTheOldFile(comm, path) {
  const save = (data, options, to = path) => saveNpy(comm, to, data, options);
  const four = new Int32Array(4), rows = 4 * comm.size;
  const block = (start, shape = [rows]) => ({ block: { shape, start: [start], count: [4] } });
  save(Int32Array.of(comm.rank));
  const old = Deno.readFileSync(path);
  for (
    const [data, options, type, words] of [
      [[1], {}, TypeError, "the data is an Array"],
      [four, { shape: [2] }, TypeError, 'no option "shape"'],
      [four, { rowShape: 2 }, TypeError, "rowShape is 2"],
      [four, { rowShape: [0] }, RangeError, "rowShape[0] is 0"],
      [four, { rowShape: [3] }, RangeError, "4 elements, and a row of [3] has 3"],
      [four, { rowShape: [], ...block(0) }, TypeError, "both"],
      [four, block(rows), RangeError, "reach past"],
      [new Int32Array(5), block(0), RangeError, "5 elements, and a block of [4] has 4"],
    ]
  ) assertLastFails(comm, (wrong) => wrong ? save(data, options) : save(four), type, words);
  assertThrows(() => save(four, block(4 * comm.rank, [rows + 1])), RangeError, `hold ${rows} of`);
  assertThrows(() => saveNpy(path, four), TypeError, "pass a communicator first");
  assertFails(() => save(four, {}, dirname(path)), "IO", "not a plain file");
  const { cause } = assertFails(() => save(four, {}, `${path}.absent/a`), "IO", ".absent/a");
  assertInstanceOf(cause, Deno.errors.NotFound);
  if (comm.size > 1) {
    assertThrows(() => save(four, block(0)), RangeError, "overlaps");
    assertFails(() => save(isLast(comm) ? new Float32Array(4) : four), "MISMATCH", "Float32Array");
    assertFails(() => save(four, isLast(comm) ? { rowShape: [2] } : {}), "MISMATCH", "rows of [2]");
    assertFails(() => save(four, {}, path + comm.rank), "MISMATCH", `${path}1`);
  }
  for (const method of ["writeSync", "syncSync"]) {
    const fail = () => {
      throw new Error("No space left");
    };
    using _ = isLast(comm) ? intercept(method, fail) : undefined;
    assertFails(() => save(four), "IO", "No space left");
  }
  assertEquals(Deno.readFileSync(path), old);
  const names = [...Deno.readDirSync(dirname(path))].map(({ name }) => name);
  assertEquals(names.filter((name) => name.startsWith(basename(path))), [basename(path)]);
}

export function aSaveKeepsLinksAndPermissions(comm, path) {
  if (comm.rank === 0) {
    Deno.writeTextFileSync(path, "old", { mode: 0o600 });
    Deno.symlinkSync(path, `${path}.link`);
  }
  saveNpy(comm, `${path}.link`, Uint8ClampedArray.of(comm.rank));
  assertEquals(loadNpy(comm, path).data, Uint8Array.of(comm.rank));
  assertEquals(Deno.statSync(path).mode & 0o777, 0o600);
}

export function aDamagedArrayIsRefused(comm, path) {
  saveNpy(comm, path, new Float32Array(2));
  const whole = Buffer.from(Deno.readFileSync(path));
  const load = (options) => loadNpy(comm, path, options);
  for (
    const [block, type, words] of [
      [{}, TypeError, "pass a function"],
      [() => {}, TypeError, "the block is undefined"],
      [() => ({ shape: [99], start: [0], count: [1] }), RangeError, "the block's is [99]"],
    ]
  ) assertLastFails(comm, (wrong) => load(wrong ? { block } : {}), type, words);
  const text = whole.toString("latin1");
  for (
    const [content, words] of [
      ["", "it is empty"],
      ...[1, 6, 7, 9, 127, 128, text.length - 1].map((end) => [text.slice(0, end), "truncated"]),
      [text + text, "goes on past its array"],
      [text.replace("shape", "shapp"), "no valid shape"],
      [text.replace("\x01", "\x04"), "version, 4,"],
    ]
  ) {
    write(comm, path, Buffer.from(content, "latin1"));
    assertFails(load, "IO", words);
  }
}

export default async function main(comm, directory) {
  const { default: _, ...tests } = await import(import.meta.url);
  for (const [name, test] of Object.entries(tests)) test(comm, `${directory}/${name}`);
}

if (import.meta.main) await launch(import.meta.url, { ranks: 2, args: [Deno.args[0]] });
