// Launches the kernels of reduce.cu, whose `Fold` is laid out here.
import { addressOf } from "../../../ffi/libc.ts";
import type { ElementType } from "../../core/element_types.ts";
import { MpiError } from "../../core/errors.ts";
import type { Reduction } from "../../core/reductions.ts";
import type { Device } from "../device.ts";
import type { Entry, Module } from "../module.ts";
import { joinSharedModule } from "../shared_module.ts";
import type { Stream } from "../stream.ts";
import { BROTLI_PTX } from "./reduce_ptx_generated.ts";

/** The most sources, and the most targets, of one fold. */
export const MAX_OPERANDS = 128;

const MODES = ["total", "inclusive", "exclusive"] as const;

/** One reduction of `count` elements, all of which the stream's device can reach. */
export interface Fold {
  readonly type: ElementType;
  /** A built-in one. */
  readonly reduction: Reduction;
  /** "total" writes the result to every target. The scans write one target for each source. */
  readonly mode: typeof MODES[number];
  readonly count: number;
  /** In rank order. */
  readonly sources: readonly number[];
  /** Each may be the source of the same index, or for "total" any source. */
  readonly targets: readonly number[];
}

const VECTOR_BYTES = 16;
const THREADS = 256;
/** Enough to fill any device many times over. Past that, each thread takes several vectors. */
const MAX_BLOCKS = 2 ** 16;
const HEADER_WORDS = 5;

let ptx: string | undefined;

/** The text of the kernels. */
export function reductionPtx(): string {
  // Importing node:zlib would cost every rank milliseconds, with or without a device.
  return ptx ??= process.getBuiltinModule("node:zlib")
    .brotliDecompressSync(Uint8Array.fromBase64(BROTLI_PTX)).toString();
}

/** Folds buffers of any element type on one device. */
class Reducer {
  readonly #device: Device;
  readonly #entries: Entry[] = [];
  readonly #words = new BigUint64Array(HEADER_WORDS + 2 * MAX_OPERANDS);
  readonly #settings = new Int32Array(this.#words.buffer, 24, 4);
  readonly #args = BigUint64Array.of(BigInt(addressOf(this.#words)));
  readonly #grid = Uint32Array.of(1, 1, 1);
  readonly #block = Uint32Array.of(THREADS, 1, 1);
  #module: Module | undefined;
  #problem: string | undefined;

  constructor(device: Device) {
    this.#device = device;
  }

  /** Why the type's kernel cannot be used, if it cannot. One failure stands for all types. */
  problem(type: ElementType): string | undefined {
    try {
      if (this.#problem === undefined) this.#load(type);
    } catch (error) {
      if (!(error instanceof MpiError)) throw error;
      this.#problem = error.message;
    }
    return this.#problem;
  }

  #load(type: ElementType): Entry {
    return this.#entries[type.code] ??= this.#find(`reduce${type.name}`);
  }

  #find(name: string): Entry {
    this.#device.activate();
    this.#module ??= joinSharedModule(this.#device, reductionPtx, `load kernel ${name}`);
    return this.#module.entry(name);
  }

  /** Queues the fold on `stream`, one of this device's. */
  launch(stream: Stream, { type, reduction, mode, count, sources, targets }: Fold): void {
    if (count === 0) return;
    const entry = this.#load(type);
    const skew = sources[0]! % VECTOR_BYTES;
    const alike = (address: number) => address % VECTOR_BYTES === skew;
    const head = Math.min(count, (VECTOR_BYTES - skew) % VECTOR_BYTES / type.bytes);
    const perVector = VECTOR_BYTES / type.bytes;
    const vectors = sources.every(alike) && targets.every(alike)
      ? Math.floor((count - head) / perVector)
      : 0;

    const words = this.#words;
    words.set([BigInt(count), BigInt(head), BigInt(vectors)]);
    this.#settings.set([reduction.code, MODES.indexOf(mode), sources.length, targets.length]);
    sources.forEach((address, i) => words[HEADER_WORDS + i] = BigInt(address));
    targets.forEach((address, i) => words[HEADER_WORDS + MAX_OPERANDS + i] = BigInt(address));
    const steps = Math.max(vectors, count - vectors * perVector);
    this.#grid[0] = Math.min(MAX_BLOCKS, Math.ceil(steps / THREADS));
    this.#device.activate();
    entry.launch(this.#grid, this.#block, 0, stream, this.#args);
  }
}

const reducers = new WeakMap<Device, Reducer>();

/** The reduction kernels on a device. */
export function reducerOn(device: Device): Reducer {
  if (!reducers.has(device)) reducers.set(device, new Reducer(device));
  return reducers.get(device)!;
}
