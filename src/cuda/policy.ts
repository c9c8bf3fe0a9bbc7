import { addressOf } from "../../ffi/libc.ts";
import { type Located, onHost } from "../core/buffers.ts";
import { type ElementType, type TypedArray, UINT8 } from "../core/element_types.ts";
import { describe, MpiError } from "../core/errors.ts";
import type { Info, InfoInit } from "../core/info.ts";
import { type AllocatedKind, type BufferClass, decideKinds } from "../core/memory_kinds.ts";
import type { Stats } from "../core/reports.ts";
import { currentDevice, streamInUse } from "../device/device.ts";
import { isSubstitute } from "../device/managed.ts";
import { locate, type Location } from "../device/pointers.ts";
import { isOutOfReach } from "../memory/cuda_kinds.ts";
import { addressOfMemory, checkLive, type Data, foundKindOf } from "../memory/memory.ts";
import { hostViewOf, Memory } from "../memory/memory.ts";
import { failJob } from "../runtime/job.ts";
import { rankState } from "../runtime/rank_state.ts";
import { CudaBuffer, EVERY_DEVICE } from "./cuda_buffer.ts";

const isArray = ArrayBuffer.isView as unknown as (data: Data) => data is TypedArray;
const addressOfData = (data: Data) => isArray(data) ? addressOf(data) : addressOfMemory(data);

/** Views of pinned memory, which the host uses like any other but whose results keep its kind. */
const pinnedViews = new WeakMap<TypedArray, AllocatedKind>();

/** The kind to allocate, for memory like that which was found. */
export function kindOf(located: Located): AllocatedKind {
  if (onHost(located)) return pinnedViews.get(located) ?? "mpi:alloc_mem";
  return (located as CudaBuffer).device === EVERY_DEVICE ? "cuda:managed" : "cuda:device";
}

/** Other ranks may be waiting for a call that CUDA has kept this rank from making. */
function stopOnCudaError(error: unknown): unknown {
  return error instanceof MpiError && error.code === "CUDA" ? failJob(error) : error;
}

/** What one communicator or file does about the kinds of its buffers, decided once at creation. */
export class MemoryPolicy {
  /** The object's hints. Hand out copies only. */
  readonly info: Info;
  readonly buffers: BufferClass;
  /** Where the kinds in force came from, for `explain()`. */
  readonly reason: string;
  readonly stats: Stats = { pointerChecks: 0, stagedBytes: 0 };
  readonly #provided: string;
  readonly #kinds: ReadonlySet<string>;

  /** `provided` is the world's `mpi_memory_alloc_kinds`. */
  constructor(provided: string, hints?: InfoInit) {
    const { info, kinds, buffers, reason } = decideKinds(provided, hints);
    this.info = info;
    this.buffers = buffers;
    this.reason = reason;
    this.#provided = provided;
    this.#kinds = kinds;
  }

  /** The policy of an object made from this one, which starts again from the world's kinds. */
  derive(hints?: InfoInit): MemoryPolicy {
    return new MemoryPolicy(this.#provided, hints);
  }

  /** Finds out where a buffer is, or refuses it. Call it once per call for each buffer. */
  locate(action: string, data: Data, type: ElementType): Located {
    if (!isArray(data)) checkLive(data, action);
    try {
      const location = this.#find(action, data);
      if (!location || location.kind === "system") return isArray(data) ? data : hostViewOf(data);
      if (!this.#kinds.has(location.kind)) throw this.#refusal(action, `${location.kind} memory`);
      return this.#open(data, type, location);
    } catch (error) {
      throw stopOnCudaError(error);
    }
  }

  /** A new result of the same kind as `model`, which was found at `where`. It needs no check. */
  allocateLike(model: Data, where: Located, type: ElementType, length: number): [Data, Located] {
    if (isArray(model)) {
      const array = new type.array(length);
      return [array, array];
    }
    try {
      const memory = Memory.alloc(type.array, length, { kind: kindOf(where) });
      if (onHost(where)) return [memory, hostViewOf(memory)];
      const buffer = this.#openNew(memory, type);
      if (buffer instanceof CudaBuffer) buffer.allocation = memory;
      return [memory, buffer];
    } catch (error) {
      throw stopOnCudaError(error);
    }
  }

  /** Copies from another rank's device address to host memory, and returns when it is there. */
  copyFromDevice(toAddress: number, fromAddress: number, bytes: number): void {
    const source = new CudaBuffer(UINT8, bytes, fromAddress, EVERY_DEVICE, this.stats, undefined);
    source.read(0, toAddress, bytes);
    source.finish();
  }

  /** Lets a copy from another rank's device go directly, where the hardware allows it. */
  connect(device: number): void {
    if (device !== EVERY_DEVICE) currentDevice("receive from a device").connect(device);
  }

  /** The pointer check, and every way round it. Undefined stands for ordinary host memory. */
  #find(action: string, data: Data): Location | undefined {
    const kind = isArray(data) ? undefined : data.kind;
    if (this.buffers === "device") {
      if (isArray(data)) throw this.#refusal(action, describe(data));
      if (kind && kind !== "cuda:device") throw this.#refusal(action, `${kind} memory`);
      return { kind: "cuda:device", device: data.device ?? currentDevice(action).index };
    }
    if (kind === "system" || kind === "mpi:alloc_mem") return undefined;
    if (kind) return { kind, device: (data as Memory).device ?? EVERY_DEVICE };
    if (this.buffers === "host") {
      // The host would crash on device memory, so a wrapped pointer is not taken on trust.
      if (isArray(data)) return undefined;
      const found = foundKindOf(data);
      if (found === "system" || !isOutOfReach(found, addressOfMemory(data))) return undefined;
      return { kind: found, device: EVERY_DEVICE } as Location;
    }
    const address = addressOfData(data);
    if (address === 0) return undefined;
    this.stats.pointerChecks++;
    return locate(address);
  }

  /** Orders the use of CUDA memory after the work that is on `cuda.stream` now. */
  #open(data: Data, type: ElementType, { kind, device }: Location): Located {
    const stream = data.length === 0 ? undefined : streamInUse();
    if (kind === "cuda:host" || (kind === "cuda:managed" && isSubstitute(addressOfData(data)))) {
      stream?.synchronize();
      if (isArray(data)) return data;
      pinnedViews.set(hostViewOf(data), kind);
      return hostViewOf(data);
    }
    const where = kind === "cuda:managed" ? EVERY_DEVICE : device!;
    const earlier = stream?.markIfBusy();
    return new CudaBuffer(type, data.length, addressOfData(data), where, this.stats, earlier);
  }

  #openNew(memory: Memory, type: ElementType): Located {
    try {
      return this.#open(memory, type, { kind: memory.kind, device: memory.device } as Location);
    } catch (error) {
      memory.free();
      throw error;
    }
  }

  #refusal(action: string, found: string): MpiError {
    const advice = this.buffers === "device"
      ? 'pass a Memory of kind "cuda:device", or assert more kinds'
      : "name its kind in launch's memoryAllocKinds, and in any assertion";
    return new MpiError(
      "MEMORY_KIND",
      `Cannot ${action}: the buffer is ${found}, but ${this.reason}; ${advice}`,
      { rank: rankState.rank },
    );
  }
}
