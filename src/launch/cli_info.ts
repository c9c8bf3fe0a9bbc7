import { hasLibc, loadLibc, platform } from "../../ffi/libc.ts";
import { cudaStatus } from "../device/status.ts";
import { hugePageStatus } from "../memory/huge_pages.ts";
import { jobHeapBytes } from "../runtime/job_heap.ts";
import { MAX_PAGES, MAX_RANKS, PAGE_BYTES } from "../runtime/layout.ts";
import { libmpiStatus } from "../backends/libmpi/find_library.ts";

const CORES = navigator.hardwareConcurrency;

function ffi(): string {
  const libc = loadLibc();
  if (libc.library) return `available: large messages take a single copy, through ${libc.path}`;
  return `not available: ${libc.reason}; large messages take two copies`;
}

function waiting(): string {
  if (!hasLibc()) return "ranks cannot yield without FFI, so they sleep sooner";
  if (platform.openScheduler().leaveCores) {
    return "ranks spin, yield, and leave a core that they share";
  }
  return `ranks spin and yield, but only ${platform.name} moves them between cores`;
}

/** Of a job with a rank for each core. */
function heap(): string {
  const ranks = Math.min(CORES, MAX_RANKS), ffi = hasLibc();
  try {
    const bytes = jobHeapBytes(ranks, ffi);
    const size = `${Math.round(bytes / 2 ** 20)} MiB for ${ranks} rank${ranks === 1 ? "" : "s"}`;
    if (platform.commits && !ffi) return `${size}, all committed at once, for want of FFI`;
    const isFull = bytes === MAX_PAGES * PAGE_BYTES;
    return `${size}, ${isFull ? "taken as it is used" : "cut down by a limit such as ulimit -d"}`;
  } catch (error) {
    return `not available: ${(error as Error).message}`;
  }
}

function hugePages(): string {
  const { available, reason, mode, pageBytes } = hugePageStatus();
  if (!available) return `not available: ${reason}`;
  return `available: ${pageBytes / 2 ** 20} MiB pages, in the kernel's mode "${mode}"`;
}

function cuda(): string {
  const { available, reason, runtimeVersion = 0, deviceCount } = cudaStatus();
  if (!available) return `not available: ${reason}`;
  const version = `${Math.floor(runtimeVersion / 1000)}.${Math.floor(runtimeVersion % 1000 / 10)}`;
  return `available: runtime ${version}, ${deviceCount} device${deviceCount === 1 ? "" : "s"}`;
}

function libmpi(): string {
  const { available, detail } = libmpiStatus();
  return `${available ? "available" : "not available"}: ${detail}`;
}

/** The text of `mpi4deno info`. */
export function describeMachine(version: string): string {
  return Object.entries({
    "mpi4deno": version,
    "Deno": `${Deno.version.deno} on ${Deno.build.target}`,
    "Cores": CORES,
    "FFI": ffi(),
    "Waiting": waiting(),
    "Heap": heap(),
    "Huge pages": hugePages(),
    "CUDA": cuda(),
    "libmpi": libmpi(),
  }).map(([name, text]) => `${name.padEnd(12)}${text}`).join("\n");
}
