// Written from Apple's manual pages and headers. None of it has run on a Mac.

import { fromCString, onFirstUse } from "../loader.ts";
import type { Platform, Scheduler } from "./platform.ts";

const LIBC_NAMES = ["/usr/lib/libSystem.B.dylib", "libSystem.B.dylib"];

const scheduling = onFirstUse(LIBC_NAMES, {
  sched_yield: { parameters: [], result: "void" },
  // The low half of an unsigned long, which is all that a difference needs.
  clock: { parameters: [], result: "i32" },
  // From macOS 11 on. It fills in a size_t.
  pthread_cpu_number_np: { parameters: ["buffer"], result: "i32", optional: true },
});

function openScheduler(): Scheduler {
  const libc = scheduling()!, core = new Uint32Array(new ArrayBuffer(8));
  return {
    yieldCore: libc.sched_yield,
    processTime: libc.clock,
    currentCore: () => libc.pthread_cpu_number_np?.(core) === 0 ? core[0]! : -1,
  };
}

const paging = onFirstUse(LIBC_NAMES, {
  mmap: { parameters: ["usize", "usize", "i32", "i32", "i32", "i64"], result: "isize" },
});
const PROT_READ_WRITE = 0x3;
const MAP_PRIVATE = 0x2, MAP_FIXED = 0x10, MAP_NORESERVE = 0x40, MAP_ANON = 0x1000;

/** Here MADV_DONTNEED keeps the pages, and MADV_FREE does until memory is short. So they are replaced. */
function discardPages(address: number, bytes: number): void {
  const flags = MAP_PRIVATE | MAP_ANON | MAP_FIXED;
  paging()?.mmap(BigInt(address), BigInt(bytes), PROT_READ_WRITE, flags, -1, 0n);
}

const processes = onFirstUse(LIBC_NAMES, {
  proc_pidinfo: { parameters: ["i32", /* flavor */ "i32", "u64", "buffer", "i32"], result: "i32" },
  proc_pidpath: { parameters: ["i32", "buffer", "u32"], result: "i32" },
});
const PROC_PIDT_SHORTBSDINFO = 13, PROC_PIDPATHINFO_MAXSIZE = 4096;
/** Byte offsets in a struct proc_bsdshortinfo. */
const PARENT = 4, NAME = 16, NAME_END = 32, INFO_BYTES = 64;

function describeProcess(pid: number): { program: string; parent: number } | undefined {
  const libc = processes(), info = new Uint8Array(INFO_BYTES);
  if (libc?.proc_pidinfo(pid, PROC_PIDT_SHORTBSDINFO, 0n, info, INFO_BYTES) !== INFO_BYTES) return;
  const path = new Uint8Array(PROC_PIDPATHINFO_MAXSIZE);
  const hasPath = libc.proc_pidpath(pid, path, path.length) > 0;
  return {
    program: fromCString(hasPath ? path : info.subarray(NAME, NAME_END)),
    parent: new DataView(info.buffer).getUint32(PARENT, true),
  };
}

export const MACOS: Platform = {
  name: "macOS",
  libcNames: LIBC_NAMES,
  tickMs: 10,
  SIGUSR1: 30,
  openScheduler,
  discardPages,
  mpi: {
    fileName: (stem, version) =>
      version === undefined ? `${stem}.dylib` : `${stem}.${version}.dylib`,
    // Homebrew links only one MPI into lib/, and keeps each under opt/.
    directories: ["lib", "opt/open-mpi/lib", "opt/mpich/lib"].map((folder) =>
      `${Deno.build.arch === "aarch64" ? "/opt/homebrew" : "/usr/local"}/${folder}`
    ),
    RTLD_GLOBAL: 0x8,
    MAP_PRIVATE_ANONYMOUS_NORESERVE: MAP_PRIVATE | MAP_ANON | MAP_NORESERVE,
    describeProcess,
  },
};
