// The one seam through which `Memory` reaches CUDA.
import { isCudaLoaded } from "../../ffi/cudart_search.ts";
import type { MemoryKind } from "../core/memory_kinds.ts";
import { currentDevice, type Device, streamInUse } from "../device/device.ts";
import { isClosedToHost } from "../device/managed.ts";
import { locate } from "../device/pointers.ts";
import { cudaStatus } from "../device/status.ts";
import { Allocator } from "./allocator.ts";
import { allocatorConfig } from "./config.ts";
import { type CudaKind, CudaSource } from "./cuda_source.ts";

export type { CudaKind };

/** The library's own blocks are cached apart, outside the user's statistics and limit. */
type Owner = "user" | "library";

const allocators: { kind: CudaKind; owner: Owner; device?: Device; allocator: Allocator }[] = [];

function allocatorOf(kind: CudaKind, owner: Owner, current: Device): Allocator {
  const device = kind === "cuda:host" ? undefined : current;
  for (const made of allocators) {
    if (made.kind === kind && made.owner === owner && made.device === device) return made.allocator;
  }
  // A device block's next user comes after the stream's work anyway; one that the host can write
  // to must wait for that work. The library frees its blocks only when they are idle.
  const source = new CudaSource(kind, current, owner === "user" && kind !== "cuda:device");
  const config = allocatorConfig();
  const limitBytes = owner === "user" ? config.limitBytes : Infinity;
  const allocator = new Allocator(kind, source, { ...config, limitBytes });
  allocators.push({ kind, owner, device, allocator });
  return allocator;
}

/** The allocator for a kind on this rank's current device, made on first use. */
export function cudaAllocator(kind: CudaKind): Allocator {
  return allocatorOf(kind, "user", currentDevice(`allocate ${kind} memory`));
}

/** The allocator for staging and scratch. A block must be idle when it is freed. */
export function scratchAllocator(kind: CudaKind, device: Device): Allocator {
  return allocatorOf(kind, "library", device);
}

/** The user's allocators so far for one kind, or every allocator so far. Never loads CUDA. */
export function cudaAllocatorsInUse(kind?: CudaKind): Allocator[] {
  return allocators
    .filter((made) => kind === undefined || (made.kind === kind && made.owner === "user"))
    .map((made) => made.allocator);
}

/** This rank's current device, which wrapped memory of a CUDA kind is on unless it says otherwise. */
export function defaultDevice(): number | undefined {
  return cudaStatus().available ? currentDevice("wrap memory").index : undefined;
}

/** Copies between disjoint ranges, one at least CUDA's, after the stream's work, and waits. */
export function cudaCopy(to: number, from: number, bytes: number): void {
  const { stream } = currentDevice(`copy ${bytes} bytes`);
  // CUDA may copy between two host ranges at once, ahead of a kernel that is writing one of them.
  stream.synchronize();
  try {
    stream.copy(to, from, bytes);
    stream.synchronize();
  } catch (error) {
    stream.drain();
    throw error;
  }
}

/** Waits for the work on `cuda.stream`. Never loads CUDA. */
export function waitForStream(): void {
  streamInUse()?.synchronize();
}

/** Whether the host would crash on memory of this kind at this address. */
export function isOutOfReach(kind: MemoryKind, address: number): boolean {
  return kind === "cuda:device" || (kind === "cuda:managed" && isClosedToHost(address));
}

/** What kind of memory an address is in: "system" if nothing in the process has loaded CUDA. */
export function lookUpKind(address: number): MemoryKind {
  return isCudaLoaded() && cudaStatus().available ? locate(address).kind : "system";
}
