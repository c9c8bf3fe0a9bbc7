// What our ranks say to each other: a header, and up to CAPACITY bytes.

import * as libc from "../../../../ffi/libc.ts";
import type { Signature } from "../../../calls/signature.ts";
import { ELEMENT_TYPES, type ElementType, type TypedArray } from "../../../core/element_types.ts";

libc.hasLibc();
const { addressOf, copyBytes } = libc;
const { set } = Uint8Array.prototype;

export const enum Kind {
  /** A user's message, and one of a long collective's. */
  Message,
  Part,
  /** One rank's word to another in a collective. */
  Round,
  /** From a rank that has waited long for such a word. */
  Query,
  /** Asks for the data of a long message. */
  Pull,
  /** A piece of the checker's text. */
  Sounding,
}

/** The header, in ints. */
export const enum At {
  Kind,
  /** The communicator's number. */
  Lane,
  /** The sender's rank in the world, and how many frames it has sent this way before. */
  From,
  Order,
  /** The sender's rank in the communicator. */
  Source,
  /** A message's tag, or the number of a round. */
  Label,
  /** A signature's word, or a message's element type. */
  Word,
  /** A signature's detail, or the tag under which a message's data follows, if it does. */
  Detail,
  /** A double: a signature's length, or a message's. */
  Length,
  /** The size of the payload. */
  Bytes = 10,
  /** In a round, the ranks' flags are joined by or, and their tallies added up. */
  Flags,
  Tally,
}

export const HEADER_BYTES = 56, CAPACITY = 16384;

const KEPT_PARTS = 7;

/** Memory that can be reached both ways. `address` is that of the first int. */
export interface Words {
  readonly ints: Int32Array;
  readonly address: number;
}

/** Up to this size a loop is quicker than a call of memmove. */
const LOOPED_BYTES = 128;

/** Copies whole ints. Within one memory it may only move them up. */
export function move(
  to: Words,
  toByte: number,
  from: Words,
  fromByte: number,
  bytes: number,
): void {
  if (bytes > LOOPED_BYTES) return copyBytes(to.address + toByte, from.address + fromByte, bytes);
  const target = to.ints, source = from.ints, first = toByte >> 2, shift = fromByte - toByte >> 2;
  for (let i = toByte + bytes - 1 >> 2; i >= first; i--) target[i] = source[i + shift]!;
}

export class Frame implements Words {
  readonly ints: Int32Array;
  readonly #doubles: Float64Array;
  readonly #buffer: ArrayBuffer;
  readonly address: number;
  readonly #views = new Array<TypedArray | undefined>(ELEMENT_TYPES.length).fill(undefined);
  /** Calls in a loop read the same few parts, and a new view takes 40 ns. */
  readonly #parts = new Array<TypedArray | undefined>(KEPT_PARTS);
  readonly #partTypes = new Array<ElementType | undefined>(KEPT_PARTS);
  readonly #partKeys = new Array<number>(KEPT_PARTS);

  constructor(buffer: ArrayBuffer = new ArrayBuffer(HEADER_BYTES + CAPACITY)) {
    this.#buffer = buffer;
    this.ints = new Int32Array(buffer);
    this.#doubles = new Float64Array(buffer);
    this.address = addressOf(this.ints);
  }

  get length(): number {
    return this.#doubles[At.Length >> 1]!;
  }

  set length(length: number) {
    this.#doubles[At.Length >> 1] = length;
  }

  get signature(): Signature {
    return { word: this.ints[At.Word]!, detail: this.ints[At.Detail]!, length: this.length };
  }

  hasSignature({ word, detail, length }: Signature): boolean {
    const { ints } = this;
    return ints[At.Word] === word && ints[At.Detail] === (detail | 0) && this.length === length;
  }

  /** Copies an array to that byte of the payload. */
  put(offset: number, array: TypedArray, type: ElementType): void {
    const view = this.#views[type.code] ??= new type.array(
      this.#buffer,
      HEADER_BYTES,
      CAPACITY >> type.shift,
    );
    set.call(view, array as Uint8Array, offset >> type.shift);
  }

  /** `count` elements from that byte of the payload on. They are valid until the frame is reused. */
  part(offset: number, type: ElementType, count: number): TypedArray {
    const key = offset << 15 | count, at = (count + (offset >> 3)) % KEPT_PARTS;
    const kept = this.#parts[at];
    if (this.#partKeys[at] === key && this.#partTypes[at] === type) return kept!;
    this.#partKeys[at] = key;
    this.#partTypes[at] = type;
    return this.#parts[at] = new type.array(this.#buffer, HEADER_BYTES + offset, count);
  }

  /** Copies such a part into `target`, from its element `start` on. */
  get(offset: number, type: ElementType, count: number, target: TypedArray, start: number): void {
    if (count > 0) set.call(target, this.part(offset, type, count) as Uint8Array, start);
  }

  /** Takes another frame's header and payload. */
  become(other: Frame): void {
    move(this, 0, other, 0, HEADER_BYTES + other.ints[At.Bytes]!);
  }

  /** The bytes that are in use, in a buffer of their own. */
  save(): ArrayBuffer {
    return this.#buffer.slice(0, HEADER_BYTES + this.ints[At.Bytes]! + 7 & ~7);
  }
}
