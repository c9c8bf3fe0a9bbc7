import { cString, fromCString, onFirstUse } from "../loader.ts";
import type { Platform, Scheduler } from "./platform.ts";

const LIBC_NAMES = ["libc.so.6", "libc.so"];

const scheduling = onFirstUse(LIBC_NAMES, {
  sched_yield: { parameters: [], result: "void" },
  // The low half of a long, which is all that a difference needs.
  clock: { parameters: [], result: "i32" },
  sched_getcpu: { parameters: [], result: "i32" },
  // A thread (0 for the caller), a size, and a cpu_set_t*.
  sched_getaffinity: { parameters: ["i32", "usize", "buffer"], result: "i32" },
  sched_setaffinity: { parameters: ["i32", "usize", "buffer"], result: "i32" },
  // For calls that glibc has no function for: a number, a thread, a struct and two integers.
  syscall: { parameters: ["isize", "isize", "buffer", "usize", "usize"], result: "i32" },
});

const CPU_SET_BYTES = 128n, SCHED_ATTR_BYTES = 48n;
/** The numbers of sched_setattr and sched_getattr. */
const SCHEDULING_CALLS = { x86_64: [314n, 315n], aarch64: [274n, 275n] } as const;

function openScheduler(): Scheduler {
  const libc = scheduling()!;
  return {
    yieldCore: libc.sched_yield,
    processTime: libc.clock,
    currentCore: libc.sched_getcpu,
    leaveCores(cores) {
      const allowed = new Uint8Array(Number(CPU_SET_BYTES));
      libc.sched_getaffinity(0, CPU_SET_BYTES, allowed);
      const free = allowed.slice();
      for (const core of cores) if (core >= 0) free[core >> 3]! &= ~(1 << (core & 7));
      if (libc.sched_setaffinity(0, CPU_SET_BYTES, free) !== 0) return false;
      libc.sched_setaffinity(0, CPU_SET_BYTES, allowed);
      return true;
    },
    // Linux 6.12 and later run a thread with short slices sooner when it wakes.
    setTimeSlice(nanoseconds) {
      const [set, get] = SCHEDULING_CALLS[Deno.build.arch], POLICY = 1, RUNTIME = 6;
      const attributes = new Uint32Array(Number(SCHED_ATTR_BYTES) / 4);
      if (libc.syscall(get, 0n, attributes, SCHED_ATTR_BYTES, 0n) !== 0) return;
      if (attributes[POLICY] !== 0) return;
      attributes[RUNTIME] = nanoseconds;
      libc.syscall(set, 0n, attributes, 0n, 0n);
    },
  };
}

const paging = onFirstUse(LIBC_NAMES, {
  madvise: { parameters: [/* void* */ "usize", "usize", /* advice */ "i32"], result: "i32" },
});
const MADV_DONTNEED = 4, MADV_HUGEPAGE = 14, MADV_NOHUGEPAGE = 15;

function madvise(address: number, bytes: number, advice: number): boolean {
  return paging()?.madvise(BigInt(address), BigInt(bytes), advice) === 0;
}

// Deno keeps /proc from a process that has --allow-ffi but not -A.
const files = onFirstUse(LIBC_NAMES, {
  open: { parameters: ["buffer", "i32"], result: "i32" },
  close: { parameters: ["i32"], result: "i32" },
  read: { parameters: ["i32", "buffer", "usize"], result: "isize" },
  readlink: { parameters: ["buffer", "buffer", "usize"], result: "isize" },
});

function describeProcess(pid: number): { program: string; parent: number } | undefined {
  const libc = files(), descriptor = libc?.open(cString(`/proc/${pid}/status`), 0) ?? -1;
  if (!libc || descriptor < 0) return undefined;
  const [status, path] = [new Uint8Array(4096), new Uint8Array(4096)];
  libc.read(descriptor, status, BigInt(status.length));
  libc.close(descriptor);
  libc.readlink(cString(`/proc/${pid}/exe`), path, BigInt(path.length));
  const field = (name: string) => RegExp(`^${name}:\\s*(.*)`, "m").exec(fromCString(status))?.[1];
  return { program: fromCString(path) || (field("Name") ?? ""), parent: Number(field("PPid")) };
}

export const LINUX: Platform = {
  name: "Linux",
  libcNames: LIBC_NAMES,
  tickMs: 4,
  SIGUSR1: 10,
  threadDataBytes: (Deno.build.arch === "x86_64" ? 512 : 256) * 2 ** 20,
  openScheduler,
  discardPages: (address, bytes) => void madvise(address, bytes, MADV_DONTNEED),
  adviseHugePages: (address, bytes, wanted) =>
    madvise(address, bytes, wanted ? MADV_HUGEPAGE : MADV_NOHUGEPAGE),
  mpi: {
    fileName: (stem, version) => version === undefined ? `${stem}.so` : `${stem}.so.${version}`,
    directories: [],
    RTLD_GLOBAL: 0x100,
    MAP_PRIVATE_ANONYMOUS_NORESERVE: 0x4022,
    describeProcess,
  },
};
