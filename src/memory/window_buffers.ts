// The memory of windows. Between threads it is not cached: it must start as zeros, and a view of a
// closed window keeps its bytes. Only the collector can tell when the last view has gone.

import { platform } from "../../ffi/libc.ts";
import { makeHostSource } from "./allocators.ts";
import { collectGarbage } from "./collector.ts";
import { allocatorConfig } from "./config.ts";
import { hugePageStatus } from "./huge_pages.ts";

/** A smaller buffer comes from malloc, since a process has few mappings. */
const MAPPED_BYTES = 2 ** 20;
/** V8 does not count shared buffers, so it is asked to collect after this many bytes of them. */
const UNCOLLECTED_BYTES = 256 * 2 ** 20;

let uncollected = 0;

/** Zeroed bytes, with huge pages if there are enough. Undefined if the system has no room. */
export function allocateWindowBuffer(
  bytes: number,
): { buffer: SharedArrayBuffer; byteOffset: number } | undefined {
  if (bytes < MAPPED_BYTES) return { buffer: new SharedArrayBuffer(bytes), byteOffset: 0 };
  const source = makeHostSource();
  if (bytes > source.capacityBytes) return undefined;
  return source.allocate(bytes)?.host as ReturnType<typeof allocateWindowBuffer>;
}

/** Asks for huge pages in memory that libmpi has allocated, before its first write. */
export function adviseWindow(address: number, bytes: number): void {
  if (bytes < MAPPED_BYTES || !allocatorConfig().hugePages) return;
  const { available, pageBytes } = hugePageStatus();
  const start = Math.ceil(address / pageBytes), end = Math.floor((address + bytes) / pageBytes);
  if (available && end > start) {
    platform.adviseHugePages?.(start * pageBytes, (end - start) * pageBytes, true);
  }
}

/** For when this thread takes or lets go of a window. An earlier one may have been dropped unclosed. */
export function noteWindowBytes(bytes: number): void {
  if ((uncollected += bytes) < UNCOLLECTED_BYTES) return;
  uncollected = 0;
  collectGarbage();
}
