import { LIBC_NAMES, platform } from "../libc.ts";
import { openLibrary } from "../loader.ts";

const SYMBOLS = {
  malloc: { parameters: ["usize"], result: "pointer" },
  free: { parameters: ["pointer"], result: "void" },
  // The length is a size_t. As a u32 it arrives widened, and the call stays on V8's fast path.
  copyIn: { name: "memcpy", parameters: ["pointer", "buffer", "u32"], result: "void" },
  copyOut: { name: "memcpy", parameters: ["buffer", "pointer", "u32"], result: "void" },
  mmap: { parameters: ["pointer", "usize", "i32", "i32", "i32", "i64"], result: "isize" },
  munmap: { parameters: ["pointer", "usize"], result: "i32" },
} as const satisfies Deno.ForeignLibraryInterface;

/** The C library's memory functions: for memory that outlives a thread, or is never touched. */
export type NativeMemory = Deno.DynamicLibrary<typeof SYMBOLS>["symbols"];

export function openNativeMemory(): NativeMemory {
  const loaded = openLibrary("libc", LIBC_NAMES, SYMBOLS);
  if (!loaded.library) throw new Error(loaded.reason);
  return loaded.library.symbols;
}

export const PROT_READ_WRITE = 0x3;
export const MAP_PRIVATE_ANONYMOUS_NORESERVE: number =
  platform.mpi?.MAP_PRIVATE_ANONYMOUS_NORESERVE ?? 0;

/** An array through which any address can be passed as a buffer. Making it touches nothing. */
export function viewAt(address: number | bigint, bytes = 1): Uint8Array<ArrayBuffer> {
  const pointer = Deno.UnsafePointer.create(BigInt.asUintN(64, BigInt(address)));
  if (!pointer || bytes === 0) return new Uint8Array(0);
  return new Uint8Array(Deno.UnsafePointerView.getArrayBuffer(pointer, bytes));
}
