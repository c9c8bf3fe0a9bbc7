import { MpiError } from "./errors.ts";

// A DataView over each message would cost more than moving its few numbers through here.
const double = new Float64Array(1);
const doubleBytes = new Uint8Array(double.buffer);

// Keys recur from message to message. One found here needs neither building nor, when it is used
// as a key, interning.
const RECENT_SLOTS = 1024;
const recentStrings: string[] = new Array(RECENT_SLOTS).fill("");

const unitsByLength: (number[] | undefined)[] = new Array(256);

let decoder: TextDecoder | undefined;

/** Reads what a `ByteWriter` wrote. Nothing that it returns refers to the bytes. */
export class ByteReader {
  readonly #bytes: Uint8Array;
  readonly #end: number;
  #position = 0;
  #numbers: DataView | undefined;

  constructor(bytes: Uint8Array) {
    this.#bytes = bytes;
    this.#end = bytes.length;
  }

  get done(): boolean {
    return this.#position === this.#end;
  }

  /** The error for bytes that `serialize` did not write. */
  malformed(): MpiError {
    return new MpiError(
      "MISMATCH",
      `Cannot receive an object: the message's ${this.#end} bytes are not a value; ` +
        "send it with comm.objects, or receive it into a buffer",
    );
  }

  byte(): number {
    return this.#bytes[this.#take(1)]!;
  }

  peek(): number | undefined {
    return this.#bytes[this.#position];
  }

  count(): number {
    let byte = this.byte();
    let value = byte & 0x7f;
    for (let scale = 0x80; byte > 0x7f; scale *= 0x80) {
      byte = this.byte();
      value += (byte & 0x7f) * scale;
    }
    return value;
  }

  double(): number {
    const bytes = this.#bytes;
    const start = this.#take(8);
    for (let i = 0; i < 8; i++) doubleBytes[i] = bytes[start + i]!;
    return double[0]!;
  }

  /** Reads a run of `count` numbers into a list, from index `first` on. */
  numbers(list: unknown[], first: number, count: number, integers: boolean): void {
    const { buffer, byteOffset } = this.#bytes;
    const view = this.#numbers ??= new DataView(buffer, byteOffset, this.#end);
    const at = this.#take(count * (integers ? 4 : 8));
    for (let i = 0; i < count; i++) {
      if (integers) list[first + i] = view.getInt32(at + 4 * i, true);
      else list[first + i] = view.getFloat64(at + 8 * i, true);
    }
  }

  /** The same for strings. `text` reads the one that holds them all. */
  strings(list: unknown[], first: number, count: number, text: () => string): void {
    const bytes = this.#bytes, lengths = this.#take(count), all = text();
    let at = 0;
    for (let i = 0; i < count; i++) list[first + i] = all.substring(at, at += bytes[lengths + i]!);
    if (at !== all.length) throw this.malformed();
  }

  latin1(): string {
    const bytes = this.#bytes;
    const length = this.byte();
    const start = this.#take(length);
    if (length === 0) return "";
    const hash = length * 131 + bytes[start]! * 29 + bytes[start + (length >> 1)]! * 11 +
      bytes[start + length - 1]!;
    const slot = hash & (RECENT_SLOTS - 1);
    const recent = recentStrings[slot]!;
    if (recent.length === length) {
      let same = 0;
      while (same < length && recent.charCodeAt(same) === bytes[start + same]) same++;
      if (same === length) return recent;
    }
    const units = unitsByLength[length] ??= Array.from({ length }, () => 0);
    for (let i = 0; i < length; i++) units[i] = bytes[start + i]!;
    return recentStrings[slot] = String.fromCharCode.apply(null, units);
  }

  utf8(): string {
    const length = this.byte() + this.byte() * 2 ** 8 + this.byte() * 2 ** 16 +
      this.byte() * 2 ** 24;
    decoder ??= new TextDecoder("utf-8", { ignoreBOM: true });
    return decoder.decode(this.#view(length));
  }

  utf16(): string {
    const bytes = this.#bytes;
    let position = this.#take(2 * this.count());
    let text = "";
    while (position < this.#position) {
      const units: number[] = [];
      // A call takes only so many arguments.
      for (; position < this.#position && units.length < 4096; position += 2) {
        units.push(bytes[position]! | bytes[position + 1]! << 8);
      }
      text += String.fromCharCode(...units);
    }
    return text;
  }

  /** A copy of the next block, resizable if `maxByteLength` is given. */
  block(maxByteLength?: number): ArrayBuffer {
    const source = this.#view(this.count());
    if (maxByteLength === undefined) return new Uint8Array(source).buffer;
    const buffer = new ArrayBuffer(source.length, { maxByteLength });
    new Uint8Array(buffer).set(source);
    return buffer;
  }

  #view(length: number): Uint8Array {
    const start = this.#take(length);
    return this.#bytes.subarray(start, start + length);
  }

  /** Moves past `length` bytes, and returns where they start. */
  #take(length: number): number {
    const start = this.#position;
    if (!(start + length <= this.#end)) throw this.malformed();
    this.#position = start + length;
    return start;
  }
}
