import type { MemoryKind } from "../core/memory_kinds.ts";
import type { Chunk } from "./chunk_source.ts";
import { lookUpKind } from "./cuda_kinds.ts";

/** Where some bytes start, for the host. */
export type HostBytes = NonNullable<Chunk["host"]>;

/** The bytes behind a `Memory` and its subarrays, and the rules of their lifetime. */
export abstract class Backing {
  /** Whether the owner has freed it. Holders may still be using it. */
  freed = false;
  #holds = 0;
  /** The declared kind, or else the one that a single look-up has found. */
  readonly actualKind: MemoryKind;

  constructor(
    readonly kind: MemoryKind | undefined,
    readonly address: number,
    readonly device: number | undefined,
  ) {
    this.actualKind = kind ?? lookUpKind(address);
  }

  isLive(): boolean {
    return !this.freed;
  }

  /** Puts off the end of the backing until the returned function is called. */
  hold(): () => void {
    // Only a view can ask after the end, and it keeps what it needs by itself.
    let holding = !this.freed || this.#holds > 0;
    if (holding) this.#holds++;
    return () => {
      if (!holding) return;
      holding = false;
      if (--this.#holds === 0 && this.freed) this.end();
    };
  }

  free(): void {
    if (this.freed) return;
    this.freed = true;
    if (this.#holds === 0) this.end();
  }

  /** Where to lay the library's views, which it uses only while the bytes are live or held. */
  abstract host(): HostBytes;

  /** Where to lay a view that the user may keep for any time. */
  hostForUser(): HostBytes {
    return this.host();
  }

  /** Notes that the user has the address, which can go where no collector follows. */
  exposeAddress(): void {}

  /** Lets a request that is given only a view of `buffer` hold these bytes. */
  protected notice(buffer: ArrayBuffer): void {
    (lent.backings ??= new WeakMap()).set(buffer, this);
  }

  protected abstract end(): void;
}

/** By the buffers of their views. Undefined until a Memory is first viewed. */
export const lent: { backings: WeakMap<ArrayBufferLike, Backing> | undefined } = {
  backings: undefined,
};

/** The backing whose end would empty a view, if there is one. */
export function backingOf(view: ArrayBufferView): Backing | undefined {
  return lent.backings?.get(view.buffer);
}

/** As it was before a rank wrapped it, to look for requests that hold the buffer. */
const { transfer } = ArrayBuffer.prototype;

/** Empties every view of a buffer. False if it is detached already, or has been made to refuse. */
export function tryToEmpty(buffer: ArrayBuffer | undefined): boolean {
  try {
    return buffer !== undefined && transfer.call(buffer, 0) !== undefined;
  } catch {
    return false;
  }
}

/** Memory that another library owns. */
export class WrappedBacking extends Backing {
  readonly #pointer: Deno.PointerObject;
  readonly #bytes: number;
  #buffer: ArrayBuffer | undefined;

  constructor(
    pointer: Deno.PointerObject,
    bytes: number,
    kind: MemoryKind | undefined,
    device: number | undefined,
  ) {
    super(kind, Number(Deno.UnsafePointer.value(pointer)), device);
    this.#pointer = pointer;
    this.#bytes = bytes;
  }

  host(): HostBytes {
    if (!this.#buffer || this.#buffer.detached) {
      this.notice(this.#buffer = Deno.UnsafePointerView.getArrayBuffer(this.#pointer, this.#bytes));
    }
    return { buffer: this.#buffer, byteOffset: 0 };
  }

  /** Empties every view, since the owner may now release the memory. */
  protected end(): void {
    tryToEmpty(this.#buffer);
  }
}
