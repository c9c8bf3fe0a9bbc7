// This thread's view of the job's shared heap. It is a WebAssembly memory, so that the reduction
// kernels can read what other ranks have posted without a copy.
//
// Hot modules copy what they use into constants of their own (`const { words } = heap`): V8 folds
// those into optimized code, but reloads and checks an import at every use.

import { addressOf, hasLibc } from "../../ffi/libc.ts";
import { Control, createHeap, MIN_PAGES } from "./control.ts";
import { setup } from "./rank_state.ts";
import { ATOMICS } from "./wasm/binaries.generated.ts";

const memory = setup.memory ?? createHeap(MIN_PAGES);

/** Runs an embedded module on the heap. */
export function instantiate<Exports>(base64: string): Exports {
  const module = new WebAssembly.Module(Uint8Array.fromBase64(base64));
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
