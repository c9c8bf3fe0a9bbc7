/** Every chunk starts at a multiple of this many bytes, and every block is a multiple long. */
export const ALIGNMENT = 256;

/** One allocation from the system. The allocator itself reads only `bytes` and `hugePageBytes`. */
export interface Chunk {
  /** A multiple of `ALIGNMENT`, and no less than was asked for. */
  readonly bytes: number;
  readonly hugePageBytes: number;
  /** Of the first byte; 0 without FFI permission. */
  readonly address: number;
  /** Where the host finds the chunk, if it can. Views of it must stay harmless after `release`. */
  readonly host?: { readonly buffer: ArrayBufferLike; readonly byteOffset: number };
  readonly device?: number;
}

/** Work that was under way when a block was freed, and may still use it. */
export interface Fence {
  /** Not called again once it has been true. */
  passed(): boolean;
  /** Blocks until the work is over. Nothing is called after it. */
  wait(): void;
}

/** Where an allocator gets its memory. A source aligns its own chunks, and is never asked to pad. */
export interface ChunkSource<C extends Chunk = Chunk> {
  /** Undefined if the system is out of memory. Any other failure throws. */
  allocate(bytes: number): C | undefined;
  /** With `viewed`, views of the chunk may remain, and must keep their bytes. */
  release(chunk: C, viewed: boolean): void;
  /** Called as a block is freed. The block waits for the fence, if any. Fences pass in order. */
  fence?(): Fence | undefined;
  /** Lets other ranks release a wholly free chunk, until `unpark`. */
  park?(chunk: C): void;
  /** False if the chunk has been released meanwhile, so that it is only to be forgotten. */
  unpark?(chunk: C): boolean;
  /** Releases what any rank has parked, and says whether there was any. */
  releaseParked?(): boolean;
  /** The limit on reserved bytes where the settings give none. */
  readonly capacityBytes?: number;
  /** How many chunks may be held at once. */
  readonly maxChunks?: number;
}
