import { SHORT_STRING, Tag } from "./value_format.ts";

// Longer strings could exceed, as UTF-8, what TextDecoder accepts.
const LONGEST_UTF8 = 2 ** 27;

let encoder: TextEncoder | undefined;

/** Appends the pieces of the value format to a buffer that grows. */
export class ByteWriter {
  bytes: Uint8Array = new Uint8Array(4096);
  length = 0;
  #view = new DataView(this.bytes.buffer);
  #capacity = this.bytes.length;

  /** Lets go of the buffer. */
  shrink(): void {
    this.length = this.#capacity = 0;
    this.#grow(0);
  }

  byte(value: number): void {
    this.#reserve(1);
    this.bytes[this.length++] = value;
  }

  count(value: number): void {
    this.#reserve(8);
    while (value > 0x7f) {
      this.bytes[this.length++] = (value & 0x7f) | 0x80;
      value = Math.floor(value / 0x80);
    }
    this.bytes[this.length++] = value;
  }

  number(value: number): void {
    if ((value & 0xfffffff) === value && (value > 0 || 1 / value > 0)) {
      this.byte(Tag.Natural);
      return this.count(value);
    }
    this.#reserve(9);
    this.bytes[this.length] = Tag.Double;
    this.#view.setFloat64(this.length + 1, value, true);
    this.length += 9;
  }

  string(text: string): void {
    if (text.length <= SHORT_STRING) {
      if (this.#latin1(text)) return;
    } else if (text.length <= LONGEST_UTF8 && text.isWellFormed()) return this.#utf8(text);
    this.#utf16(text);
  }

  /** Writes the run of numbers from `start` on, up to `limit` at most, and returns its end. */
  numbers(values: readonly unknown[], start: number, limit: number): number {
    let end = start, integers = true;
    for (; end < limit; end++) {
      const value = values[end];
      if (typeof value !== "number") break;
      integers &&= (value | 0) === value && (value !== 0 || 1 / value > 0);
    }
    this.byte(integers ? Tag.Integers : Tag.Doubles);
    this.count(end - start);
    this.#reserve(8 * (end - start));
    const view = this.#view, run = values as number[];
    let at = this.length;
    for (let i = start; i < end; i++, at += integers ? 4 : 8) {
      if (integers) view.setInt32(at, run[i]!, true);
      else view.setFloat64(at, run[i]!, true);
    }
    this.length = at;
    return end;
  }

  /** The same for strings whose length fits a byte. */
  strings(values: readonly unknown[], start: number, limit: number): number {
    const run = values.slice(start, limit) as string[];
    let count = 0;
    while (typeof run[count] === "string" && run[count]!.length <= 0xff) count++;
    this.byte(Tag.Strings);
    this.count(run.length = count);
    this.#reserve(count);
    const { bytes, length: at } = this;
    for (let i = 0; i < count; i++) bytes[at + i] = run[i]!.length;
    this.length += count;
    this.string(run.join(""));
    return start + count;
  }

  block(source: Uint8Array): void {
    this.count(source.length);
    this.#reserve(source.length);
    this.bytes.set(source, this.length);
    this.length += source.length;
  }

  /** Writes nothing, and returns false, if a character needs more than a byte. */
  #latin1(text: string): boolean {
    const { length } = text;
    this.#reserve(2 + length);
    const { bytes, length: start } = this;
    for (let i = 0; i < length; i++) {
      const unit = text.charCodeAt(i);
      if (unit > 0xff) return false;
      bytes[start + 2 + i] = unit;
    }
    bytes[start] = Tag.Latin1;
    bytes[start + 1] = length;
    this.length = start + 2 + length;
    return true;
  }

  #utf8(text: string): void {
    this.#reserve(5 + 3 * text.length);
    encoder ??= new TextEncoder();
    const start = this.length + 5;
    const { written } = encoder.encodeInto(
      text,
      this.bytes.subarray(start, start + 3 * text.length),
    );
    this.bytes[this.length] = Tag.Utf8;
    this.#view.setUint32(this.length + 1, written, true);
    this.length = start + written;
  }

  #utf16(text: string): void {
    this.byte(Tag.Utf16);
    this.count(text.length);
    this.#reserve(2 * text.length);
    for (let i = 0; i < text.length; i++) {
      this.#view.setUint16(this.length + 2 * i, text.charCodeAt(i), true);
    }
    this.length += 2 * text.length;
  }

  #reserve(extra: number): void {
    if (this.length + extra > this.#capacity) this.#grow(extra);
  }

  #grow(extra: number): void {
    // The margin spares a second copy of a large array that a few small fields follow.
    const larger = new Uint8Array(Math.max(2 * this.#capacity, this.length + extra + 4096));
    larger.set(this.bytes.subarray(0, this.length));
    this.bytes = larger;
    this.#view = new DataView(larger.buffer);
    this.#capacity = larger.length;
  }
}
