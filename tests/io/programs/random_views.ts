// Random views, hints, buffers and calls, against a file written serially.
//
//   random_views.ts DIRECTORY CASES [RANKS]
import { assert, assertEquals } from "@std/assert";
import { Buffer } from "node:buffer";
import { closeSync, openSync, readSync, statSync, writeSync } from "node:fs";
import { launch, Memory } from "../../../mod.ts";
import { Random } from "../../support/random.ts";
import { indicesOf, offsetsOf, randomBlock, randomDecomposition, randomShape } from "../oracle.ts";
import { intercept } from "./faults.ts";

const TYPES = [Uint8Array, Int16Array, Float32Array, Float64Array];
const UNTOUCHED = 255;
/** The same whoever writes it, so that overlapping ranks agree. */
const byteFor = (offset) => offset % 251;

function planCase(random, size) {
  const shape = randomShape(random);
  const type = random.pick(TYPES);
  const elementBytes = type.BYTES_PER_ELEMENT;
  const origin = random.pick([0, 0, 2 ** 32 - 100, 5 * 2 ** 30]);
  const offset = origin + random.pick([0, 3, 128]);
  const exact = random.chance();
  const blocks = exact
    ? randomDecomposition(random, shape, size)
    : Array.from({ length: size }, () => randomBlock(random, shape));
  const parts = blocks.map((block) => {
    const elements = indicesOf(block).length;
    const position = exact ? 0 : random.int(0, elements);
    const length = exact ? elements : random.int(0, 2 * elements);
    const offsets = offsetsOf(block, elementBytes, offset, (position + length) * elementBytes)
      .slice(position * elementBytes);
    return { block, position, length, offsets };
  });
  const span = shape.reduce((a, b) => a * b, elementBytes);
  const info = {
    cb_buffer_size: String(random.pick([Math.ceil(span / 20) + 1, 512, 4096, 2 ** 20])),
    cb_nodes: String(random.int(1, size + 1)),
  };
  return { type, origin, offset, parts, info, oldBytes: random.int(0, 2 * span) };
}

/** A buffer that holds `bytes`, and a way to see its bytes later. */
function bufferOf(random, type, bytes) {
  const length = bytes.length / type.BYTES_PER_ELEMENT;
  const memory = random.chance(0.3) ? Memory.alloc(type, length + 1) : undefined;
  const data = (memory ?? new type(length + 1)).subarray(...random.pick([[1], [0, length]]));
  const { buffer, byteOffset } = memory ? data.array : data;
  const raw = new Uint8Array(buffer, byteOffset, bytes.length);
  raw.set(bytes);
  return { data, raw, [Symbol.dispose]: () => memory?.free() };
}

function withFile(path, flags, use) {
  const descriptor = openSync(path, flags);
  use(descriptor);
  closeSync(descriptor);
}

function contents(path, origin) {
  const bytes = Buffer.alloc(Math.max(0, statSync(path).size - origin));
  withFile(path, "r", (file) => readSync(file, bytes, 0, bytes.length, origin));
  return bytes;
}

function runCase(comm, directory, seed) {
  const shared = new Random(seed, comm.size), own = new Random(seed, comm.size, comm.rank);
  const { type, origin, offset, parts, info, oldBytes } = planCase(shared, comm.size);
  const { block, position, length, offsets } = parts[comm.rank];
  const covered = new Set(parts.flatMap((part) => part.offsets));
  const [path, serialPath] = [`${directory}/parallel`, `${directory}/serial`];
  if (comm.rank === 0) {
    const old = Buffer.alloc(oldBytes, UNTOUCHED);
    for (const name of [path, serialPath]) {
      withFile(name, "w", (file) => writeSync(file, old, 0, oldBytes, origin));
    }
    const end = [...covered].reduce((end, at) => Math.max(end, at + 1 - origin), oldBytes);
    const serial = Buffer.concat([old], end);
    for (const at of covered) serial[at - origin] = byteFor(at);
    withFile(serialPath, "r+", (file) => writeSync(file, serial, 0, end, origin));
  }
  comm.barrier();

  const shorten = (bytes) => own.chance(0.3) ? bytes.subarray(0, own.int(1, bytes.length)) : bytes;
  using _reads = intercept("readSync", (bytes, read) => read(shorten(bytes)));
  using _writes = intercept("writeSync", (bytes, write, at) => {
    assert(bytes.every((_, i) => covered.has(at + i)), "a write strayed outside every view");
    return write(shorten(bytes));
  });
  using file = comm.openFile(path, { read: true, write: true, info });
  file.setView({ type, offset, subarray: block });
  const transfer = (verb, data) => {
    const manner = shared.pick(["All", "All", "All", "alone", "nonblocking"]);
    if (manner === "All") return file[`${verb}AtAll`](position, data);
    const moved = manner === "alone"
      ? file[`${verb}At`](position, data)
      : file[`i${verb}At`](position, data).wait();
    comm.barrier();
    return moved;
  };

  using source = bufferOf(own, type, offsets.map(byteFor));
  assertEquals(transfer("write", source.data), length);
  if (comm.rank === 0) {
    assertEquals(statSync(path).size, statSync(serialPath).size);
    assert(contents(path, origin).equals(contents(serialPath, origin)), "the files differ");
  }

  const size = shared.chance() ? file.size() : origin + shared.int(0, oldBytes);
  file.setSize(size);
  using target = bufferOf(own, type, offsets.map(() => UNTOUCHED));
  const present = offsets.filter((at) => at < size).length;
  assertEquals(transfer("read", target.data), Math.floor(present / type.BYTES_PER_ELEMENT));
  assertEquals(target.raw.join(), offsets.map((at) => at < size ? byteFor(at) : UNTOUCHED).join());
  file.close();
}

export default function main(comm, directory, cases) {
  for (let seed = 0; seed < cases; seed++) {
    try {
      runCase(comm, directory, seed);
    } catch (error) {
      error.message = `Seed ${seed} on ${comm.size} ranks: ${error.message}`;
      throw error;
    }
  }
  assertEquals(Memory.stats().allocatedBytes, 0);
}

if (import.meta.main) {
  const [directory, cases, ranks] = Deno.args;
  await launch(import.meta.url, {
    ranks: ranks && Number(ranks),
    args: [directory, Number(cases)],
  });
}
