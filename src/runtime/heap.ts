// This thread's view of the job's shared heap. It is a WebAssembly memory, so that the reduction
// kernels can read what other ranks have posted without a copy.
//
// Hot modules copy what they use into constants of their own (`const { words } = heap`): V8 folds
// those into optimized code, but reloads and checks an import at every use.

import { addressOf, hasLibc } from "../../ffi/libc.ts";
import { Control, createHeap, MAX_PAGES, MIN_PAGES, PAGE_BYTES } from "./control.ts";
import { setup } from "./rank_state.ts";
import { ATOMICS } from "./wasm/binaries.generated.ts";

const memory = setup.memory ?? createHeap(MIN_PAGES);

/**
 * Runs an embedded module on the heap. Deno checks the bounds of every access in code, and a large
 * allreduce takes 20% less time if the size cannot change. So each module asks for exactly MAX_PAGES, as two
 * three-byte numbers, and a smaller heap writes its own size over them.
 */
export function instantiate<Exports>(base64: string): Exports {
  const binary = Uint8Array.fromBase64(base64), pages = memory.buffer.byteLength / PAGE_BYTES;
  const encoded = (size: number) => [size & 127 | 128, size >> 7 & 127 | 128, size >> 14];
  const declared = [...encoded(MAX_PAGES), ...encoded(MAX_PAGES)];
  const limits = binary.findIndex((_, at) => declared.every((byte, i) => binary[at + i] === byte));
  binary.set([...encoded(pages), ...encoded(pages)], limits);
  const module = new WebAssembly.Module(binary);
  return new WebAssembly.Instance(module, { job: { heap: memory } }).exports as Exports;
}

interface AtomicWords {
  load(offset: number): number;
  store(offset: number, value: number): void;
  storeThenLoad(offset: number, value: number, loaded: number): number;
  /** These three return the word's earlier value. */
  add(offset: number, value: number): number;
  exchange(offset: number, value: number): number;
  compareExchange(offset: number, expected: number, value: number): number;
  spinWhile(offset: number, old: number, times: number): number;
}

const words = new Int32Array(memory.buffer);

export const heap = {
  ...instantiate<AtomicWords>(ATOMICS),
  buffer: memory.buffer as ArrayBufferLike,
  words,
  doubles: new Float64Array(memory.buffer),
  /** Where the heap starts in the process, with FFI. */
  address: setup.ffi && hasLibc() ? addressOf(words) : 0,
};

export const control: Control = new Control(memory, setup.threads);
