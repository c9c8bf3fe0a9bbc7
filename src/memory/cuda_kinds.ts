// The one seam through which `Memory` reaches CUDA.
import { MpiError } from "../core/errors.ts";
import type { AllocatedKind, MemoryKind } from "../core/memory_kinds.ts";
import type { Allocator } from "./allocator.ts";

export type CudaKind = Exclude<AllocatedKind, "mpi:alloc_mem">;

function unsupported(action: string): MpiError {
  return new MpiError("UNSUPPORTED", `Cannot ${action}: CUDA memory is not supported`);
}

/** The allocator for a kind on this rank's current device, made on first use. */
export function cudaAllocator(kind: CudaKind): Allocator {
  throw unsupported(`allocate ${kind} memory`);
}

/** The allocators made so far, for one kind or for all. Never loads CUDA. */
export function cudaAllocatorsInUse(_kind?: CudaKind): Allocator[] {
  return [];
}

/** This rank's current device, which wrapped memory of a CUDA kind is on unless it says otherwise. */
export function defaultDevice(): number | undefined {
  return undefined;
}

/** Copies between disjoint ranges, one at least CUDA's, after the stream's work, and waits. */
export function cudaCopy(_to: number, _from: number, bytes: number): void {
  throw unsupported(`copy ${bytes} bytes`);
}

/** What kind of memory an address is in: "system" where CUDA cannot be used. */
export function lookUpKind(_address: number): MemoryKind {
  return "system";
}
