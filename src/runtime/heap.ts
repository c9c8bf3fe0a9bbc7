// This thread's view of the job's shared heap. It is a WebAssembly memory, so that the SIMD
// folds can read what other ranks have posted without a copy.
//
// Hot modules copy what they use into constants of their own (`const { words } = heap`): V8 folds
// those into optimized code, but reloads and checks an import at every use.

import { addressOf, hasLibc } from "../../ffi/libc.ts";
import { Control, createHeap, MIN_PAGES } from "./control.ts";
import { MAX_PAGES, PAGE_BYTES, threadRecord } from "./layout.ts";
import { setup } from "./rank_state.ts";
import { ATOMICS } from "./wasm/binaries.generated.ts";

const memory = setup.memory ?? createHeap(MIN_PAGES);

const PAGES = memory.buffer.byteLength / PAGE_BYTES;

/**
 * Deno checks the bounds of every access in code, and a large allreduce takes 20% less time if the
 * size cannot change. So each module asks for exactly MAX_PAGES, as two three-byte numbers, and a
 * smaller heap writes its own size over them.
 */
function declareSize(binary: Uint8Array): void {
  const encoded = (size: number) => [size & 127 | 128, size >> 7 & 127 | 128, size >> 14];
  const declared = [...encoded(MAX_PAGES), ...encoded(MAX_PAGES)];
  const limits = binary.findIndex((_, at) => declared.every((byte, i) => binary[at + i] === byte));
  binary.set([...encoded(PAGES), ...encoded(PAGES)], limits);
}

/** Runs an embedded module on the heap. V8 compiles it once for all threads. */
export function instantiate<Exports>(
  base64: string,
  imports?: Record<string, number | WebAssembly.Table | ((...parameters: number[]) => unknown)>,
): Exports {
  const binary = Uint8Array.fromBase64(base64), { thread } = setup;
  if (PAGES !== MAX_PAGES) declareSize(binary);
  const job = { heap: memory, thread, record: threadRecord(thread), ...imports };
  return new WebAssembly.Instance(new WebAssembly.Module(binary), { job }).exports as Exports;
}

interface Operations {
  load(offset: number): number;
  store(offset: number, value: number): void;
  storeThenLoad(offset: number, value: number, loaded: number): number;
  /** These three return the word's earlier value. */
  add(offset: number, value: number): number;
  exchange(offset: number, value: number): number;
  compareExchange(offset: number, expected: number, value: number): number;
  copyShort(to: number, from: number, bytes: number): number;
}

const words = new Int32Array(memory.buffer);

export const heap = {
  ...instantiate<Operations>(ATOMICS),
  buffer: memory.buffer as ArrayBufferLike,
  words,
  doubles: new Float64Array(memory.buffer),
  /** Where the heap starts in the process, with FFI. */
  address: setup.ffi && hasLibc() ? addressOf(words) : 0,
};

export const control: Control = new Control(memory, setup.threads);
