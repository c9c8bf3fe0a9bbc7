import { loadLibc } from "../../ffi/libc.ts";
import { cudaStatus } from "../device/status.ts";
import { hugePageStatus } from "../memory/huge_pages.ts";
import { libmpiStatus } from "../backends/libmpi/find_library.ts";

function ffi(): string {
  const libc = loadLibc();
  if (libc.library) return `available: large messages take a single copy, through ${libc.path}`;
  return `not available: ${libc.reason}; messages go through shared memory`;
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
    "Cores": navigator.hardwareConcurrency,
    "FFI": ffi(),
    "Huge pages": hugePages(),
    "CUDA": cuda(),
    "libmpi": libmpi(),
  }).map(([name, text]) => `${name.padEnd(12)}${text}`).join("\n");
}
