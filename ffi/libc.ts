import { ffiAllowed, type Loaded, openLibrary } from "./loader.ts";
import { LINUX } from "./platforms/linux.ts";
import { MACOS } from "./platforms/macos.ts";
import type { Platform, Scheduler } from "./platforms/platform.ts";
import { WINDOWS } from "./platforms/windows.ts";

const { os, target } = Deno.build;

/** This operating system. */
export const platform: Platform = os === "windows" ? WINDOWS : os === "darwin" ? MACOS : LINUX;

export const LIBC_NAMES: readonly string[] = platform.libcNames;

const SYMBOLS = {
  copy: { name: "memmove", parameters: ["usize", "usize", "usize"], result: "void" },
  // Returns its first argument: 30 ns, against 440 ns through Deno.UnsafePointer.
  addressOf: { name: "memset", parameters: ["buffer", "usize", "usize"], result: "usize" },
} as const satisfies Deno.ForeignLibraryInterface;

let loaded: Loaded<typeof SYMBOLS> | undefined;
let libc: Deno.DynamicLibrary<typeof SYMBOLS>["symbols"];
let scheduler: Scheduler;

/** Opens the C library on first use. */
export function loadLibc(): Loaded<typeof SYMBOLS> {
  if (loaded) return loaded;
  loaded = openLibrary("libc", LIBC_NAMES, SYMBOLS);
  if (loaded.library) [libc, scheduler] = [loaded.library.symbols, platform.openScheduler()];
  return loaded;
}

/** Whether a new thread could open it. It leaves none open, which a test's sanitizers ask for. */
export function canLoadLibc(): boolean {
  // Deno's own builds cannot start on a system that lacks it.
  if (/linux-gnu|apple-darwin|windows-msvc/.test(target)) return ffiAllowed();
  const { library } = openLibrary("libc", LIBC_NAMES, SYMBOLS);
  library?.close();
  return library !== undefined;
}

/** Whether the functions below can be called. Call this before any of them. */
export function hasLibc(): boolean {
  return loadLibc().library !== undefined;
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
 * On AMD, glibc copies from 2 KiB to at most 1 MiB with `rep movsb`. On Zen 3 that falls from 50 GB/s
 * to under 3 if the target is just past the source modulo a page, and not by a multiple of 32.
 */
const PLAIN_COPY_BYTES = 2048, LONG_COPY_BYTES = 2 ** 20;
const meetsSlowCopy = (distance: number) => (distance & 0xf00) === 0 && (distance & 31) !== 0;

/** Copies bytes between two addresses, which may overlap. */
export function copyBytes(to: number, from: number, bytes: number): void {
  const inPieces = meetsSlowCopy(to - from) && bytes < LONG_COPY_BYTES &&
    Math.abs(to - from) >= bytes;
  const step = inPieces ? PLAIN_COPY_BYTES : bytes;
  for (let done = 0; done < bytes; done += step) {
    stage(0, to + done);
    stage(1, from + done);
    stage(2, Math.min(step, bytes - done));
    libc.copy(wide[0]!, wide[1]!, wide[2]!);
  }
}

// These are as `Scheduler` describes them.

export function yieldCore(): void {
  scheduler.yieldCore();
}

export function processTime(): number {
  return scheduler.processTime();
}

export function currentCore(): number {
  return scheduler.currentCore();
}

export function leaveCores(cores: readonly number[]): boolean {
  return scheduler.leaveCores?.(cores) ?? false;
}

export function setTimeSlice(nanoseconds: number): void {
  scheduler.setTimeSlice?.(nanoseconds);
}
