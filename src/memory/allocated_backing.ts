// Blocks from an allocator. None is reused while a view that the user took can still show it.

import type { MemoryKind } from "../core/memory_kinds.ts";
import { releaseAtRankEnd } from "../device/device.ts";
import type { Allocator, Block } from "./allocator.ts";
import { Backing, type HostBytes, tryToEmpty } from "./backing.ts";
import { countRetirement, returnPrivateBuffer, takePrivateBuffer } from "./churn.ts";
import { weakRefTo } from "./collector.ts";
import { Claim, reclaimIfMany } from "./reclaim.ts";

/** A block for the library's own use, which frees it and keeps no view of it afterwards. */
export class ScratchBacking extends Backing {
  protected readonly allocator: Allocator;
  protected readonly block: Block;

  constructor(kind: MemoryKind, allocator: Allocator, bytes: number) {
    const block = allocator.allocate(bytes);
    const { address, device } = block.chunk;
    super(kind, address && address + block.offset, device);
    this.allocator = allocator;
    this.block = block;
  }

  host(): HostBytes {
    const { chunk, offset } = this.block;
    return { buffer: chunk.host!.buffer, byteOffset: chunk.host!.byteOffset + offset };
  }

  protected end(): void {
    this.allocator.free(this.block);
  }
}

/** A user's block. Its views lie over a buffer object of their own, which can be followed. */
export class AllocatedBacking extends ScratchBacking {
  /** Stands in for the block's own bytes, which then only keep the account. */
  readonly #private: ArrayBuffer | undefined;
  #claim: Claim | undefined;
  #exposed: HostBytes | undefined;
  #addressTaken = false;
  /** Whether a view's buffer was transferred, to where nothing can empty or follow it. */
  #escaped = false;
  #dropped = false;

  constructor(kind: MemoryKind, allocator: Allocator, bytes: number) {
    reclaimIfMany();
    super(kind, allocator, bytes);
    this.block.holder = "Memory that has not been freed";
    if (this.address === 0) this.#private = takePrivateBuffer(bytes);
    if (this.#private) this.notice(this.#private);
  }

  override isLive(): boolean {
    return !this.freed && !this.#private?.detached;
  }

  override host(): HostBytes {
    return this.#private ? { buffer: this.#private, byteOffset: 0 } : super.host();
  }

  /** Frees the block if `owner` is dropped, once its views have been dropped too. */
  belongTo(owner: object): void {
    this.#claim = new Claim(owner, this.block.bytes, () => this.#onDropped());
  }

  override hostForUser(): HostBytes {
    if (this.#private) return this.host();
    if ((this.#exposed?.buffer as ArrayBuffer | undefined)?.detached) {
      this.#escaped = true;
      this.#exposed = undefined;
    }
    return this.#exposed ??= this.#expose();
  }

  override exposeAddress(): void {
    this.#addressTaken = true;
  }

  override free(): void {
    if (this.freed) return;
    this.#claim!.withdraw();
    this.block.holder = "freed Memory that pending requests use";
    super.free();
  }

  #onDropped(): void {
    this.#dropped = true;
    if (this.#addressTaken) this.block.holder = "dropped Memory whose pointer was taken";
    else this.free();
  }

  #expose(): HostBytes {
    const { buffer, byteOffset } = this.host();
    if (buffer instanceof SharedArrayBuffer && (this.address === 0 || !mayUseAddresses())) {
      // A second object for the same pages. It cannot be emptied, but its end can be seen.
      return { buffer: structuredClone(buffer), byteOffset };
    }
    const pointer = Deno.UnsafePointer.create(BigInt(this.address))!;
    const own = Deno.UnsafePointerView.getArrayBuffer(pointer, this.block.requestedBytes);
    this.notice(own);
    if (!(buffer instanceof SharedArrayBuffer)) emptyAtRankEnd(this.block, own);
    return { buffer: own, byteOffset: 0 };
  }

  protected override end(): void {
    const { allocator, block } = this, buffer = this.#exposed?.buffer;
    this.#exposed = undefined;
    if (this.#private && !this.#dropped) {
      returnPrivateBuffer(this.#private, 2 * allocator.stats().reservedBytes);
    }
    if (!buffer) return allocator.free(block);
    if (this.#escaped || (buffer as ArrayBuffer).detached) {
      block.holder = "Memory whose buffer was transferred";
    } else if (!this.#dropped && buffer instanceof SharedArrayBuffer) {
      countRetirement(block.requestedBytes);
      allocator.retire(block);
      new Claim(buffer, block.bytes, () => allocator.reinstate(block));
    } else if (!this.#dropped && tryToEmpty(buffer as ArrayBuffer)) this.#giveBack();
    else {
      block.holder = "views that outlive their Memory";
      new Claim(buffer, block.bytes, () => this.#giveBack());
    }
  }

  #giveBack(): void {
    cudaViews?.delete(this.block);
    this.allocator.free(this.block);
  }
}

let ffi: Deno.PermissionStatus | undefined;

/** The permission can be revoked after a chunk's address was taken. Its status follows that. */
function mayUseAddresses(): boolean {
  return (ffi ??= Deno.permissions.querySync({ name: "ffi" })).state === "granted";
}

let cudaViews: Map<Block, WeakRef<ArrayBuffer>> | undefined;

/** CUDA's chunks are released when the rank ends, whether or not their blocks have been freed. */
function emptyAtRankEnd(block: Block, buffer: ArrayBuffer): void {
  if (!cudaViews) {
    releaseAtRankEnd(() => cudaViews!.forEach((view) => tryToEmpty(view.deref())));
  }
  (cudaViews ??= new Map()).set(block, weakRefTo(buffer));
}
