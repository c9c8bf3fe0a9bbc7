import { addressOf, hasLibc } from "../../ffi/libc.ts";
import { ffiAllowed } from "../../ffi/loader.ts";
import { checkAttached } from "../core/attached.ts";
import {
  type ArrayType,
  copyElements,
  type ElementType,
  elementTypeNamedBy,
  elementTypeOf,
  lengthOf,
  type TypedArray,
} from "../core/element_types.ts";
import { checkInteger, describe, MpiError } from "../core/errors.ts";
import type { AllocatedKind, MemoryKind } from "../core/memory_kinds.ts";
import { checkOptions } from "../core/options.ts";
import { AllocatedBacking, ScratchBacking } from "./allocated_backing.ts";
import type { AllocatorStats } from "./allocator.ts";
import { allocatorFor, allocatorsInUse, HOST_KIND, statsFor } from "./allocators.ts";
import { type Backing, backingOf, type HostBytes, WrappedBacking } from "./backing.ts";
import { dropPrivateBuffers } from "./churn.ts";
import { cudaCopy, defaultDevice, isOutOfReach, waitForStream } from "./cuda_kinds.ts";
import { spare } from "./reclaim.ts";

export type { AllocatorStats };

/** What travels raw. Count and element type come from the buffer; `subarray` selects a part. */
export type Data = TypedArray | Memory;

const ALLOCATED_KINDS: readonly AllocatedKind[] = [
  HOST_KIND,
  "cuda:host",
  "cuda:device",
  "cuda:managed",
];

const ALLOC_OPTIONS = ["kind"], WRAP_OPTIONS = ["kind", "device"];

/** A call that has only the library's view of a Memory keeps the Memory from being reclaimed. */
const ownersOfViews = new WeakMap<TypedArray, Memory>();
const holdNothing = () => {};

/** Throws FREED if the memory has been freed. `action` completes "Cannot ...". */
export let checkLive: (memory: Memory, action?: string) => void;
/**
 * Keeps the block of a Memory, or of a view from its `array`, whole and from reuse, even if it is
 * freed, until the returned function is called. Any other array needs nothing.
 */
export let retain: (data: Data) => () => void;
/** The address of the first element; 0 without FFI permission. Use it within the present call. */
export let addressOfMemory: (memory: Memory) => number;
/** The kind of memory that was wrapped without one. It is looked up once. */
export let foundKindOf: (memory: Memory) => MemoryKind;
/** A view of memory that the caller knows to be live or retained, and in the host's reach. */
export let hostViewOf: <T extends TypedArray>(memory: Memory<T>) => T;
/** Host memory for the runtime's own use. The caller frees it, and keeps no view of it after. */
export let allocScratch: (type: ElementType, length: number) => Memory;

/**
 * A typed block of memory. One that knows its kind never needs a pointer check.
 *
 * @example A block that goes back to the cache at the end of its scope
 * ```ts
 * import { assertEquals } from "@std/assert";
 * import { Memory } from "@mpi4deno/mpi4deno";
 *
 * using block = Memory.alloc(Float32Array, 4);
 * block.array.fill(1);
 * block.subarray(2).copyFrom(Float32Array.of(7, 8));
 * assertEquals(block.toArray(), Float32Array.of(1, 1, 7, 8));
 * ```
 */
export class Memory<T extends TypedArray = TypedArray> implements Disposable {
  /** Undefined for memory that was wrapped without a kind. */
  readonly kind: MemoryKind | undefined;
  /** The element type. */
  readonly type: ArrayType<T>;
  /** The number of elements. */
  readonly length: number;
  /** The size in bytes, as asked for. */
  readonly byteLength: number;
  /** The CUDA device that holds it. */
  readonly device: number | undefined;

  readonly #backing: Backing;
  readonly #element: ElementType;
  readonly #byteOffset: number;
  /** For a subarray, the whole, which is not reclaimed while a part can be reached. */
  #whole: Memory | undefined;
  #freed = false;
  #view: T | undefined;
  #userView: T | undefined;

  static {
    checkLive = (memory, action = "use a Memory") => memory.#checkLive(action);
    retain = (data) => {
      if (ArrayBuffer.isView(data)) return backingOf(data)?.hold() ?? holdNothing;
      data.#checkLive("use a Memory");
      return data.#backing.hold();
    };
    addressOfMemory = (memory) => {
      spare(memory);
      return memory.#address();
    };
    foundKindOf = (memory) => memory.#backing.actualKind;
    hostViewOf = (memory) => memory.#hostView();
    allocScratch = (type, length) => {
      const backing = new ScratchBacking(HOST_KIND, allocatorFor(HOST_KIND), length * type.bytes);
      return new Memory(backing, type, 0, length);
    };
  }

  private constructor(backing: Backing, element: ElementType, byteOffset: number, length: number) {
    this.kind = backing.kind;
    this.type = element.array as ArrayType as ArrayType<T>;
    this.length = length;
    this.byteLength = length * element.bytes;
    this.device = backing.device;
    this.#backing = backing;
    this.#element = element;
    this.#byteOffset = byteOffset;
  }

  /**
   * Takes a block from the calling thread's caching allocator. Its contents are unspecified. The
   * default kind is "mpi:alloc_mem": host memory.
   *
   * @throws {MpiError} OUT_OF_MEMORY if there is no room, even after emptying the cache.
   */
  static alloc<T extends TypedArray>(
    type: ArrayType<T>,
    length: number,
    options?: { kind?: AllocatedKind },
  ): Memory<T> {
    const action = "allocate memory";
    const element = checkType(action, type);
    checkInteger(action, "the length", length, 0);
    checkOptions(action, options, ALLOC_OPTIONS);
    const kind = checkKind(action, options?.kind ?? HOST_KIND, ALLOCATED_KINDS);
    const backing = new AllocatedBacking(kind, allocatorFor(kind), length * element.bytes);
    const memory = new Memory<T>(backing, element, 0, length);
    backing.belongTo(memory);
    return memory;
  }

  /**
   * Describes memory that another library owns, and must keep valid until `free`. Without `kind`
   * it is looked up where an operation needs it.
   */
  static wrap<T extends TypedArray>(
    pointer: Deno.PointerObject,
    type: ArrayType<T>,
    length: number,
    options?: { kind?: MemoryKind; device?: number },
  ): Memory<T> {
    const action = "wrap memory";
    const element = checkType(action, type);
    checkInteger(action, "the length", length, 0);
    checkOptions(action, options, WRAP_OPTIONS);
    checkPointer(action, pointer, element);
    let { kind, device } = options ?? {};
    if (kind !== undefined) kind = checkKind(action, kind, ["system", ...ALLOCATED_KINDS]);
    if (device !== undefined) checkInteger(action, "the device", device, 0);
    else if (kind === "cuda:device" || kind === "cuda:managed") device = defaultDevice();
    const backing = new WrappedBacking(pointer, length * element.bytes, kind, device);
    return new Memory(backing, element, 0, length);
  }

  /** The state of the calling thread's allocator for one kind, by default "mpi:alloc_mem". */
  static stats(kind: AllocatedKind = HOST_KIND): AllocatorStats {
    return statsFor(checkKind("get the allocator's statistics", kind, ALLOCATED_KINDS));
  }

  /** Gives the calling thread's wholly free chunks, of every kind, back to the system. */
  static emptyCache(): void {
    for (const allocator of allocatorsInUse()) allocator.emptyCache();
    dropPrivateBuffers();
  }

  /** The address of the first element. Null without FFI permission. */
  get pointer(): Deno.PointerValue {
    this.#checkLive("take the pointer of a Memory");
    const address = this.#address();
    if (address === 0) return null;
    this.#backing.exposeAddress();
    return Deno.UnsafePointer.create(BigInt(address));
  }

  /**
   * A view without a copy. After `free` it is empty or keeps its bytes, and shows no other block.
   * For pinned and managed memory, it first waits for the work on `cuda.stream`.
   *
   * @throws {MpiError} MEMORY_KIND for "cuda:device", and on Windows and WSL2 for another library's
   * managed memory.
   */
  get array(): T {
    this.#checkLive("view a Memory");
    const kind = this.#backing.actualKind;
    if (!isOutOfReach(kind, this.#backing.address)) {
      if (kind === "cuda:host" || kind === "cuda:managed") waitForStream();
      // An empty view may be one whose buffer has been transferred.
      if (this.#userView && (lengthOf(this.#userView) > 0 || this.length === 0)) {
        return this.#userView;
      }
      return this.#userView = this.#viewOver(this.#backing.hostForUser());
    }
    const when = kind === "cuda:managed" ? " here while any rank's kernel runs" : "";
    throw new MpiError(
      "MEMORY_KIND",
      `Cannot view a Memory: it is ${kind} memory, which the host cannot read${when}; ` +
        "use toArray and copyFrom",
    );
  }

  /** A part, without a copy, chosen as by a typed array's `subarray`. It is freed with the whole. */
  subarray(begin: number = 0, end: number = this.length): Memory<T> {
    this.#checkLive("take a subarray of a Memory");
    const first = clampIndex("begin", begin, this.length);
    const length = Math.max(0, clampIndex("end", end, this.length) - first);
    const byteOffset = this.#byteOffset + first * this.#element.bytes;
    const part = new Memory<T>(this.#backing, this.#element, byteOffset, length);
    part.#whole = this.#whole ?? this;
    return part;
  }

  /** Copies a buffer of the same element type, and of any kind, to the start of this one. */
  copyFrom(source: Data): this {
    const action = "copy into a Memory";
    this.#checkLive(action);
    const isMemory = source instanceof Memory;
    if (isMemory) source.#checkLive("copy from a Memory");
    const element = isMemory ? source.#element : elementTypeOf(source);
    if (element !== this.#element) {
      const found = isMemory ? `a Memory of ${element!.name}` : describe(source);
      throw new TypeError(
        `Cannot ${action}: the source is ${found}; pass ${this.#element.name} elements`,
      );
    }
    if (!isMemory) checkAttached(action, "the source", source);
    if (source.length > this.length) {
      throw new RangeError(
        `Cannot ${action}: the source has ${source.length} elements and the target ` +
          `${this.length}; pass a subarray of the source`,
      );
    }
    if (source.length === 0) return this;
    if (!this.#isCuda() && !(isMemory && source.#isCuda())) {
      copyElements(this.#hostView(), isMemory ? source.#hostView() : source);
      return this;
    }
    const [to, from] = [this.#address(), isMemory ? source.#address() : addressOfArray(source)];
    if (Math.abs(to - from) >= source.byteLength) cudaCopy(to, from, source.byteLength);
    else if (to !== from) this.copyFrom(this.#copyOut(from, source.length));
    return this;
  }

  /** A copy in system memory. */
  toArray(): T {
    this.#checkLive("copy from a Memory");
    if (this.#isCuda()) return this.#copyOut(this.#address(), this.length);
    return this.#hostView().slice() as T;
  }

  /**
   * Gives the block back to the cache, once no request needs it. Freeing a subarray, or wrapped
   * memory, ends only that handle. A second call does nothing.
   */
  free(): void {
    this.#freed = true;
    this.#userView = undefined;
    if (!this.#whole) this.#backing.free();
  }

  /** Calls `free`. */
  [Symbol.dispose](): void {
    this.free();
  }

  #checkLive(action: string): void {
    if (!this.#freed && this.#backing.isLive()) return;
    const fate = this.#freed || this.#backing.freed
      ? "freed; free it after its last use"
      : "transferred away with its array's buffer; transfer a copy from toArray";
    throw new MpiError(
      "FREED",
      `Cannot ${action}: its ${this.length} ${this.#element.name} elements have been ${fate}`,
    );
  }

  #address(): number {
    return this.#backing.address && this.#backing.address + this.#byteOffset;
  }

  #isCuda(): boolean {
    return this.#backing.actualKind.startsWith("cuda:");
  }

  #hostView(): T {
    if (!this.#view) ownersOfViews.set(this.#view = this.#viewOver(this.#backing.host()), this);
    return this.#view;
  }

  #viewOver({ buffer, byteOffset }: HostBytes): T {
    return new this.#element.array(buffer, byteOffset + this.#byteOffset, this.length) as T;
  }

  #copyOut(address: number, length: number): T {
    const copy = new this.type(length);
    if (length > 0) cudaCopy(addressOfArray(copy), address, copy.byteLength);
    return copy;
  }
}

function addressOfArray(array: TypedArray): number {
  return hasLibc() ? addressOf(array) : 0;
}

function checkType(action: string, type: unknown): ElementType {
  const element = elementTypeNamedBy(type);
  if (element) return element;
  throw new TypeError(
    `Cannot ${action}: the type is ${describe(type)}; pass a constructor such as Float64Array`,
  );
}

function checkKind<K extends MemoryKind>(action: string, kind: K, known: readonly K[]): K {
  if (known.includes(kind)) return kind;
  throw new TypeError(
    `Cannot ${action}: the kind is ${describe(kind)}; pass one of ${known.join(", ")}`,
  );
}

function checkPointer(action: string, pointer: Deno.PointerObject, element: ElementType): void {
  if (!ffiAllowed()) {
    throw new MpiError(
      "UNSUPPORTED",
      `Cannot ${action}: addresses are not permitted; pass --allow-ffi, with no path list`,
    );
  }
  if (typeof pointer !== "object" || pointer === null || Object.getPrototypeOf(pointer) !== null) {
    throw new TypeError(
      `Cannot ${action}: the pointer is ${describe(pointer)}; pass a Deno.PointerObject`,
    );
  }
  const address = Deno.UnsafePointer.value(pointer);
  if (address % BigInt(element.bytes) === 0n) return;
  throw new RangeError(
    `Cannot ${action}: the address 0x${address.toString(16)} is not aligned for ` +
      `${element.name}; pass a multiple of ${element.bytes}`,
  );
}

/** A negative index counts from the end. */
function clampIndex(name: string, index: number, length: number): number {
  if (typeof index !== "number" || Math.trunc(index) !== index) {
    const message = `Cannot take a subarray: ${name} is ${describe(index)}; pass an integer`;
    throw typeof index === "number" ? new RangeError(message) : new TypeError(message);
  }
  return index < 0 ? Math.max(0, length + index) : Math.min(index, length);
}
