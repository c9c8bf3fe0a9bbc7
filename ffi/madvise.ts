import { LIBC_NAMES } from "./libc.ts";
import { type Loaded, openLibrary } from "./loader.ts";

const SYMBOLS = {
  madvise: { parameters: [/* void* */ "usize", "usize", /* advice */ "i32"], result: "i32" },
} as const satisfies Deno.ForeignLibraryInterface;

/** Drops the pages. On Linux, a private mapping reads as zeros afterwards. */
export const MADV_DONTNEED = 4;
/** Asks for transparent huge pages. Linux only. */
export const MADV_HUGEPAGE = 14;
/** Declines them, even where the system gives them unasked. Linux only. */
export const MADV_NOHUGEPAGE = 15;

let loaded: Loaded<typeof SYMBOLS> | undefined;

/** Opens the C library on first use. */
export function loadMadvise(): Loaded<typeof SYMBOLS> {
  return loaded ??= openLibrary("libc", LIBC_NAMES, SYMBOLS);
}

/** Whether the kernel took the advice. `address` is the start of a page. */
export function madvise(address: number, bytes: number, advice: number): boolean {
  return loadMadvise().library?.symbols.madvise(BigInt(address), BigInt(bytes), advice) === 0;
}
