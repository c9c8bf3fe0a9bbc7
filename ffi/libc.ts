import { type Loaded, openLibrary } from "./loader.ts";

/** Where the C library is, on the systems that have one under a known name. */
export const LIBC_NAMES: readonly string[] = Deno.build.os === "darwin"
  ? ["libSystem.B.dylib"]
  : ["libc.so.6", "libc.so"];

const SYMBOLS = {
  copy: { name: "memmove", parameters: ["usize", "usize", "usize"], result: "void" },
  // Returns its first argument: 30 ns, against 440 ns through Deno.UnsafePointer.
  addressOf: { name: "memset", parameters: ["buffer", "usize", "usize"], result: "usize" },
  sched_yield: { parameters: [], result: "void" },
  // The low half of a long, which is all that a difference needs.
  clock: { parameters: [], result: "i32" },
  // Linux only. The parameters are a thread (0 for the caller), a size, and a cpu_set_t*.
  sched_getcpu: { parameters: [], result: "i32", optional: true },
  sched_getaffinity: { parameters: ["i32", "usize", "buffer"], result: "i32", optional: true },
  sched_setaffinity: { parameters: ["i32", "usize", "buffer"], result: "i32", optional: true },
  // For calls that glibc has no function for: a number, a thread, a struct and two integers.
  syscall: {
    parameters: ["isize", "isize", "buffer", "usize", "usize"],
    result: "i32",
    optional: true,
  },
} as const satisfies Deno.ForeignLibraryInterface;

let loaded: Loaded<typeof SYMBOLS> | undefined;

/** Opens the C library on first use. */
export function loadLibc(): Loaded<typeof SYMBOLS> {
  return loaded ??= openLibrary("libc", LIBC_NAMES, SYMBOLS);
}

/** Whether a new thread could open it. It is closed again, which a test's sanitizers ask for. */
export function canLoadLibc(): boolean {
  const { library } = openLibrary("libc", LIBC_NAMES, SYMBOLS);
  library?.close();
  return library !== undefined;
}

const RLIMIT_DATA = 2;

/** The bytes of writable memory that `ulimit -d` allows this process. Infinity if it cannot be known. */
export function dataLimit(): number {
  const getrlimit = { parameters: ["i32", "buffer"], result: "i32" } as const;
  const { library } = openLibrary("libc", LIBC_NAMES, { getrlimit }),
    limits = new BigUint64Array(2);
  const isKnown = library?.symbols.getrlimit(RLIMIT_DATA, limits) === 0;
  library?.close();
  return isKnown ? Number(limits[0]) : Infinity;
}

let libc: Deno.DynamicLibrary<typeof SYMBOLS>["symbols"];

/** Whether the functions below can be called. Call this before any of them. */
export function hasLibc(): boolean {
  const { library } = loadLibc();
  if (library) libc = library.symbols;
  return library !== undefined;
}

// A 64-bit argument stays on V8's fast path only as a bigint read from an array: 10 ns a call,
// against 200 ns as a number. Addresses are numbers everywhere else, since they fit in 53 bits.
const wide = new BigUint64Array(4);
const halves = new Uint32Array(wide.buffer);

function stage(index: number, value: number): void {
  halves[2 * index] = value;
  halves[2 * index + 1] = value / 0x1_0000_0000;
}

/** The address of an array's first byte; 0 if its buffer is empty. It keeps nothing alive. */
export function addressOf(array: ArrayBufferView): number {
  wide[0] = libc.addressOf(array as Uint8Array<ArrayBuffer>, wide[3]!, wide[3]!);
  return halves[0]! + halves[1]! * 0x1_0000_0000;
}

/**
 * glibc copies from 2 KiB to half a MiB with `rep movsb`. On AMD's Zen 3 that falls from 50 GB/s to
 * under 3 if the target is just past the source modulo a page, and not by a multiple of 32.
 */
const PLAIN_COPY_BYTES = 2048;
const meetsSlowCopy = (distance: number) => (distance & 0xf00) === 0 && (distance & 31) !== 0;

/** Copies bytes between two addresses, which may overlap. */
export function copyBytes(to: number, from: number, bytes: number): void {
  const inPieces = meetsSlowCopy(to - from) && Math.abs(to - from) >= bytes;
  const step = inPieces ? PLAIN_COPY_BYTES : bytes;
  for (let done = 0; done < bytes; done += step) {
    stage(0, to + done);
    stage(1, from + done);
    stage(2, Math.min(step, bytes - done));
    libc.copy(wide[0]!, wide[1]!, wide[2]!);
  }
}

/** Offers this core to another thread. */
export function yieldCore(): void {
  libc.sched_yield();
}

/** The processor time of all this process's threads, in µs. It wraps. */
export function processTime(): number {
  return libc.clock();
}

/** The core that this thread is on, or -1 if the system does not say. */
export function currentCore(): number {
  return libc.sched_getcpu?.() ?? -1;
}

/** The numbers of sched_setattr and sched_getattr. */
const SCHEDULING_CALLS = { x86_64: [314n, 315n], aarch64: [274n, 275n] } as const;
const SCHED_ATTR_BYTES = 48;

/** Asks for time slices of that length. Linux 6.12 and later run such a thread sooner when it wakes. */
export function setTimeSlice(nanoseconds: number): void {
  if (Deno.build.os !== "linux") return;
  const [set, get] = SCHEDULING_CALLS[Deno.build.arch],
    attributes = new Uint32Array(SCHED_ATTR_BYTES / 4);
  const POLICY = 1, RUNTIME = 6;
  if (libc.syscall?.(get, 0n, attributes, BigInt(SCHED_ATTR_BYTES), 0n) !== 0) return;
  if (attributes[POLICY] !== 0) return;
  attributes[RUNTIME] = nanoseconds;
  libc.syscall(set, 0n, attributes, 0n, 0n);
}

const CPU_SET_BYTES = 128;

/** One bit for each core that this thread may run on. Empty if the system does not say. */
export function allowedCores(): Uint8Array<ArrayBuffer> {
  const mask = new Uint8Array(CPU_SET_BYTES);
  libc.sched_getaffinity?.(0, BigInt(CPU_SET_BYTES), mask);
  return mask;
}

/** Moves this thread to one of the cores in `mask` and keeps it there. False if it cannot. */
export function setAllowedCores(mask: Uint8Array<ArrayBuffer>): boolean {
  return libc.sched_setaffinity?.(0, BigInt(CPU_SET_BYTES), mask) === 0;
}
