// The calling thread's allocators, one for each kind, made on first use.
import type { AllocatedKind } from "../core/memory_kinds.ts";
import { Allocator, type AllocatorStats, emptyStats } from "./allocator.ts";
import { allocatorConfig } from "./config.ts";
import { cudaAllocator, cudaAllocatorsInUse } from "./cuda_kinds.ts";
import { HostSource } from "./host_source.ts";
import { hugePageStatus } from "./huge_pages.ts";

export const HOST_KIND = "mpi:alloc_mem";

let host: Allocator | undefined;

function makeHostAllocator(): Allocator {
  const config = allocatorConfig();
  const advised = config.hugePages && hugePageStatus().available;
  const source = new HostSource(advised ? hugePageStatus().pageBytes : Infinity);
  return new Allocator(HOST_KIND, source, config);
}

export function allocatorFor(kind: AllocatedKind): Allocator {
  return kind === HOST_KIND ? host ??= makeHostAllocator() : cudaAllocator(kind);
}

/** The allocators made so far, for one kind or for all. */
export function allocatorsInUse(kind?: AllocatedKind): Allocator[] {
  const hosts = host ? [host] : [];
  if (kind === undefined) return [...hosts, ...cudaAllocatorsInUse()];
  return kind === HOST_KIND ? hosts : cudaAllocatorsInUse(kind);
}

/** A kind's statistics, summed over the devices that this thread has used. */
export function statsFor(kind: AllocatedKind): AllocatorStats {
  const total = emptyStats();
  for (const allocator of allocatorsInUse(kind)) {
    const stats = allocator.stats();
    for (const key of Object.keys(total) as (keyof AllocatorStats)[]) total[key] += stats[key];
  }
  return total;
}
