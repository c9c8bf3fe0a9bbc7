import { CUDA, type Cudart } from "../../ffi/cudart.ts";
import {
  currentDevice,
  type Device,
  drainAllRanks,
  drainDevices,
  releaseAtRankEnd,
  streamInUse,
} from "../device/device.ts";
import { check } from "../device/errors.ts";
import { hasConcurrentManagedAccess, substitutes } from "../device/managed.ts";
import type { Chunk, ChunkSource, Fence } from "./chunk_source.ts";
import { park, takeParked, unpark } from "./parking.ts";
import { machineBytes } from "./system_limits.ts";

export type CudaKind = "cuda:host" | "cuda:device" | "cuda:managed";

type Allocate = (api: Cudart, out: BigUint64Array<ArrayBuffer>, bytes: bigint) => number;

const CALLS: Record<CudaKind, { name: string; allocate: Allocate }> = {
  "cuda:device": { name: "cudaMalloc", allocate: (api, out, bytes) => api.cudaMalloc(out, bytes) },
  "cuda:managed": {
    name: "cudaMallocManaged",
    allocate: (api, out, bytes) => api.cudaMallocManaged(out, bytes, CUDA.cudaMemAttachGlobal),
  },
  "cuda:host": {
    name: "cudaHostAlloc",
    allocate: (api, out, bytes) =>
      api.cudaHostAlloc(out, bytes, CUDA.cudaHostAllocPortable | CUDA.cudaHostAllocMapped),
  },
};

/** Chunks of one CUDA kind, which CUDA aligns itself. Those left at the rank's end are released. */
export class CudaSource implements ChunkSource {
  readonly #kind: CudaKind;
  /** What CUDA is asked for. */
  readonly #madeOf: CudaKind;
  readonly #device: Device;
  readonly #chunks = new Set<Chunk>();
  readonly fence: (() => Fence | undefined) | undefined;
  readonly capacityBytes: number;

  /** With `fenced`, a freed block is not reused until the rank's stream has done with it. */
  constructor(kind: CudaKind, device: Device, fenced: boolean) {
    this.#kind = kind;
    this.#madeOf = kind === "cuda:managed" && !hasConcurrentManagedAccess() ? "cuda:host" : kind;
    this.#device = device;
    this.fence = fenced ? fenceOnStream : undefined;
    this.capacityBytes = this.#madeOf === "cuda:host" ? machineBytes() : Infinity;
    releaseAtRankEnd(() => this.#chunks.forEach((chunk) => unpark(chunk) && this.#free(chunk)));
  }

  /** The other kinds have views on the host, which only their own rank can empty. */
  park(chunk: Chunk): void {
    if (this.#kind === "cuda:device") park(chunk);
  }

  unpark(chunk: Chunk): boolean {
    return unpark(chunk) || !this.#chunks.delete(chunk);
  }

  releaseParked(): boolean {
    const { api, index } = this.#device;
    const addresses = this.#madeOf === "cuda:host" ? [] : takeParked(index);
    // A block is freed without waiting for its rank's stream, which may still be using it.
    if (addresses.length > 0) drainAllRanks([index]);
    for (const address of addresses) check("release memory", "cudaFree", api.cudaFree(address));
    return addresses.length > 0;
  }

  allocate(bytes: number): Chunk | undefined {
    const [kind, device] = [this.#kind, this.#device];
    const out = new BigUint64Array(1);
    // Pinned memory serves every device, so it is made on whichever is the rank's now.
    (kind === "cuda:host" ? currentDevice("allocate pinned memory") : device).activate();
    const { name, allocate } = CALLS[this.#madeOf];
    const code = allocate(device.api, out, BigInt(bytes));
    if (code === CUDA.cudaErrorMemoryAllocation) return void device.api.cudaGetLastError();
    check(`allocate ${bytes} bytes of ${kind} memory`, name, code);
    const pointer = Deno.UnsafePointer.create(out[0]!)!;
    const chunk: Chunk = {
      bytes,
      hugePageBytes: 0,
      address: Number(out[0]),
      device: kind === "cuda:host" ? undefined : device.index,
      host: kind === "cuda:device"
        ? undefined
        : { buffer: Deno.UnsafePointerView.getArrayBuffer(pointer, bytes), byteOffset: 0 },
    };
    this.#chunks.add(chunk);
    if (this.#madeOf !== kind) substitutes.add(chunk);
    return chunk;
  }

  release(chunk: Chunk): void {
    // Freeing usually waits for the device too, but is not promised to.
    drainDevices();
    const call = this.#madeOf === "cuda:host" ? "cudaFreeHost" : "cudaFree";
    check(`release ${chunk.bytes} bytes of ${this.#kind} memory`, call, this.#free(chunk));
    this.#chunks.delete(chunk);
  }

  #free(chunk: Chunk): number {
    const buffer = chunk.host?.buffer as ArrayBuffer | undefined;
    // Stale views become empty, where they would otherwise point at unmapped pages.
    if (buffer?.detached === false) buffer.transfer(0);
    const { api } = this.#device;
    const address = BigInt(chunk.address);
    substitutes.delete(chunk);
    return this.#madeOf === "cuda:host" ? api.cudaFreeHost(address) : api.cudaFree(address);
  }
}

function fenceOnStream(): Fence | undefined {
  const stream = streamInUse();
  try {
    const marker = stream?.markIfBusy();
    return marker && { passed: () => marker.reached(), wait: () => marker.wait() };
  } catch {
    // Freeing never throws, and waiting now protects the block as well.
    return void stream?.drain();
  }
}
