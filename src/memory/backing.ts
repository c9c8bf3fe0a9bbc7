import type { MemoryKind } from "../core/memory_kinds.ts";
import type { Allocator, Block } from "./allocator.ts";
import type { Chunk } from "./chunk_source.ts";
import { lookUpKind } from "./cuda_kinds.ts";

/** The bytes behind a `Memory` and its subarrays, and the rules of their lifetime. */
export abstract class Backing {
  /** Whether the owner has freed it. Holders may still be using it. */
  freed = false;
  #holds = 0;
  #foundKind: MemoryKind | undefined;

  constructor(
    readonly kind: MemoryKind | undefined,
    readonly address: number,
    readonly device: number | undefined,
  ) {}

  /** The declared kind, or else the one that a single look-up finds. */
  actualKind(): MemoryKind {
    return this.kind ?? (this.#foundKind ??= lookUpKind(this.address));
  }

  /** Puts off the end of the backing until the returned function is called. */
  hold(): () => void {
    let holding = true;
    this.#holds++;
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

  /** Where to lay a view. */
  abstract host(): NonNullable<Chunk["host"]>;
  /** Notes that the user has the address, which can go where no collector follows. */
  abstract exposeAddress(): void;
  protected abstract end(): void;
}

/** What is still known of an allocated backing once it has been collected. */
interface Lease {
  readonly allocator: Allocator;
  readonly block: Block;
  viewed: boolean;
  addressed: boolean;
}

let unfreed: FinalizationRegistry<Lease> | undefined;

function reclaim({ allocator, block, viewed, addressed }: Lease): void {
  if (addressed) return;
  if (viewed) allocator.abandon(block);
  else allocator.free(block);
}

/** A block from an allocator. */
export class AllocatedBacking extends Backing {
  readonly #lease: Lease;

  constructor(kind: MemoryKind, allocator: Allocator, bytes: number) {
    const block = allocator.allocate(bytes);
    const { address, device } = block.chunk;
    super(kind, address && address + block.offset, device);
    this.#lease = { allocator, block, viewed: false, addressed: false };
    (unfreed ??= new FinalizationRegistry(reclaim)).register(this, this.#lease, this);
  }

  host(): NonNullable<Chunk["host"]> {
    const { chunk, offset } = this.#lease.block;
    this.#lease.viewed = true;
    return { buffer: chunk.host!.buffer, byteOffset: chunk.host!.byteOffset + offset };
  }

  exposeAddress(): void {
    this.#lease.addressed = true;
  }

  protected end(): void {
    unfreed!.unregister(this);
    this.#lease.allocator.free(this.#lease.block);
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

  host(): NonNullable<Chunk["host"]> {
    this.#buffer ??= Deno.UnsafePointerView.getArrayBuffer(this.#pointer, this.#bytes);
    return { buffer: this.#buffer, byteOffset: 0 };
  }

  exposeAddress(): void {}

  /** Empties every view, since the owner may now release the memory. */
  protected end(): void {
    if (this.#buffer?.detached === false) this.#buffer.transfer(0);
  }
}
