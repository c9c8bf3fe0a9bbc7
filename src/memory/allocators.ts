// The calling thread's allocators, one for each kind, made on first use.
import type { AllocatedKind } from "../core/memory_kinds.ts";
import { Allocator, type AllocatorStats, emptyStats } from "./allocator.ts";
import { allocatorConfig } from "./config.ts";
import { cudaAllocator, cudaAllocatorsInUse } from "./cuda_kinds.ts";
import { HostSource } from "./host_source.ts";
import { hugePageStatus } from "./huge_pages.ts";

export const HOST_KIND = "mpi:alloc_mem";

let host: Allocator | undefined;

/** A source of host chunks, with huge pages if the settings and the system allow them. */
export function makeHostSource(): HostSource {
  const advised = allocatorConfig().hugePages && hugePageStatus().available;
  return new HostSource(advised ? hugePageStatus().pageBytes : Infinity);
}

function makeHostAllocator(): Allocator {
  return new Allocator(HOST_KIND, makeHostSource(), allocatorConfig());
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
