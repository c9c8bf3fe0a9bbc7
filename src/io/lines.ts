// A UTF-8 file as lines. A line belongs to the rank that holds its first byte, so each rank finds
// its own with no message.

import { checkInteger, describe, MpiError } from "../core/errors.ts";
import { checkOptions } from "../core/options.ts";
import { rankState } from "../runtime/rank_state.ts";

const LF = 10, CR = 13;
/** Text of this size stays among V8's young objects, which die for free. */
const CHUNK_BYTES = 64 << 10;
const LONGEST_STRING = 2 ** 29 - 24;

/** Options of `lines` and `lineChunks`. */
export interface LinesOptions {
  /** Lines to leave out at the start of the file, such as a header. Default: 0. */
  skip?: number;
}

/** A file's bytes, whatever its view. */
export interface ByteSource {
  /** Completes "Cannot ...". */
  readonly action: string;
  readonly size: number;
  /** Fills `into`, or as much of it as the file reaches. */
  read(offset: number, into: Uint8Array): number;
}

let decoder: TextDecoder | undefined;

/** Some whole lines of a file. They may be gone through more than once. */
export class LineRange {
  readonly #source: ByteSource;
  readonly #from: number;
  readonly #to: number;

  private constructor(source: ByteSource, from: number, to: number) {
    this.#source = source;
    this.#from = from;
    this.#to = to;
  }

  static head(source: ByteSource, count: number): LineRange {
    checkInteger(source.action, "count", count, 0);
    const start = startOfText(source);
    return new LineRange(source, start, afterLines(source, start, count));
  }

  static share(
    source: ByteSource,
    { rank, size }: { rank: number; size: number },
    options: LinesOptions | undefined,
  ): LineRange {
    checkOptions(source.action, options, ["skip"]);
    const skip = checkInteger(source.action, "skip", options?.skip ?? 0, 0);
    const first = afterLines(source, startOfText(source), skip), bytes = source.size - first;
    const cut = (part: number) =>
      first + part * Math.floor(bytes / size) + Math.min(part, bytes % size);
    const begin = cut(rank), end = cut(rank + 1);
    // The search stops at the share's end, or every rank would read to the end of one huge line.
    const from = begin === first ? first : afterLines(source, begin - 1, 1, end);
    return new LineRange(source, from, from < end ? afterLines(source, end - 1, 1) : from);
  }

  chunks(): Iterable<Uint8Array> {
    return { [Symbol.iterator]: () => this.#chunks() };
  }

  lines(): Iterable<string> {
    return { [Symbol.iterator]: () => this.#lines() };
  }

  *#chunks(): Generator<Uint8Array> {
    const source = this.#source, to = this.#to;
    let buffer = new Uint8Array(0);
    for (let at = this.#from; at < to;) {
      const read = (end: number) => {
        if (end - at > buffer.length) buffer = new Uint8Array(end - at);
        return readWhole(source, at, buffer.subarray(0, end - at));
      };
      let chunk = read(Math.min(to, at + CHUNK_BYTES));
      if (at + chunk.length < to) {
        const whole = chunk.lastIndexOf(LF) + 1;
        chunk = whole ? chunk.subarray(0, whole) : read(afterLines(source, at + chunk.length, 1));
      }
      at += chunk.length;
      yield chunk;
    }
  }

  *#lines(): Generator<string> {
    let offset = this.#from;
    for (const chunk of this.#chunks()) {
      const text = decode(this.#source, chunk, offset);
      offset += chunk.length;
      for (let start = 0; start < text.length;) {
        const end = text.indexOf("\n", start);
        if (end < 0) return yield text.slice(start);
        yield text.slice(start, end > start && text.charCodeAt(end - 1) === CR ? end - 1 : end);
        start = end + 1;
      }
    }
  }
}

/** Text as UTF-8, which has no way to write half of a surrogate pair. */
export function encodeText(action: string, text: string): Uint8Array {
  if (text.isWellFormed()) return new TextEncoder().encode(text);
  throw new TypeError(
    `Cannot ${action}: the text has half of a surrogate pair at index ${
      text.search(/\p{Surrogate}/u)
    }; cut it between characters, or pass text.toWellFormed()`,
  );
}

function refuse(source: ByteSource, fault: string, cause?: unknown): MpiError {
  const options = { rank: rankState.rank, ...cause === undefined ? {} : { cause } };
  return new MpiError("IO", `Cannot ${source.action}: ${fault}`, options);
}

function readWhole(source: ByteSource, offset: number, into: Uint8Array): Uint8Array {
  if (source.read(offset, into) === into.length) return into;
  throw refuse(source, `it has shrunk from ${source.size} bytes; read it once it is whole`);
}

/** The offset after the next `count` line ends from `offset` on, or else `limit`. */
function afterLines(source: ByteSource, offset: number, count: number, limit = source.size) {
  if (count === 0) return offset;
  const buffer = new Uint8Array(CHUNK_BYTES);
  for (let at = offset; at < limit; at += CHUNK_BYTES) {
    const bytes = readWhole(source, at, buffer.subarray(0, limit - at));
    for (let end = bytes.indexOf(LF); end >= 0; end = bytes.indexOf(LF, end + 1)) {
      if (--count === 0) return at + end + 1;
    }
  }
  return limit;
}

/** The offset after any BOM. Refuses the files that would pass for others without an error. */
function startOfText(source: ByteSource): number {
  const buffer = new Uint8Array(CHUNK_BYTES), bytes = buffer.subarray(0, source.read(0, buffer));
  const [a, b, c] = bytes;
  if (source.size === 0 && bytes.length > 0) {
    throw refuse(source, "it has no size to cut by, like a pipe; copy it to a plain file");
  }
  if (a === 0 || b === 0 || (a! >= 0xfe && b! >= 0xfe)) {
    throw refuse(source, "it is UTF-16, UTF-32 or not text; save it as UTF-8");
  }
  const firstCr = bytes.indexOf(CR);
  if (firstCr >= 0 && firstCr < source.size - 2 && afterLines(source, 0, 1) === source.size) {
    throw refuse(source, "its lines end in CR alone; save it with LF or CRLF");
  }
  return a === 0xef && b === 0xbb && c === 0xbf ? 3 : 0;
}

function decode(source: ByteSource, chunk: Uint8Array, offset: number): string {
  try {
    // A BOM has been left out already, and a later chunk may begin with that character.
    return (decoder ??= new TextDecoder("utf-8", { fatal: true, ignoreBOM: true })).decode(chunk);
  } catch (cause) {
    throw refuse(source, describeBadText(chunk, offset), cause);
  }
}

function describeBadText(chunk: Uint8Array, offset: number): string {
  // Only a chunk of one line is this long.
  if (chunk.length > LONGEST_STRING) {
    return `the line at byte ${offset} has ${chunk.length} bytes, too many for a string; ` +
      "read it with lineChunks";
  }
  const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(chunk);
  const encoded = new TextEncoder().encode(text);
  const bad = chunk.findIndex((byte, i) => byte !== encoded[i]);
  const start = chunk.lastIndexOf(LF, bad < 0 ? -1 : Math.max(0, bad - 1)) + 1;
  const [line] = new TextDecoder().decode(chunk.subarray(start, start + 80)).split(/\r?\n/);
  return `the line at byte ${offset + start}, ${describe(line)}, is not UTF-8; ` +
    "save the file as UTF-8, or decode what lineChunks gives";
}
