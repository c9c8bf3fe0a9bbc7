import { CUDA } from "../../ffi/cudart.ts";
import { addressOf } from "../../ffi/libc.ts";
import { elementTypeOf, type TypedArray } from "../core/element_types.ts";
import { checkInteger, describe, MpiError } from "../core/errors.ts";
import { checkOptions } from "../core/options.ts";
import { currentDevice, type Device } from "../device/device.ts";
import { loadEntry } from "../device/loader.ts";
import type { Dim3, Entry } from "../device/module.ts";
import { type Parameter, parametersOf } from "../device/ptx_parameters.ts";
import { addressOfMemory, checkLive, type Data, Memory } from "../memory/memory.ts";

/** How to run a {@linkcode Kernel}. */
export interface KernelLaunchOptions {
  /** The number of blocks, in one to three dimensions. */
  grid: number | readonly number[];
  /** The number of threads in a block, in one to three dimensions. */
  block: number | readonly number[];
  /** Dynamic shared memory for each block. Default: 0. */
  sharedBytes?: number;
  /**
   * One for each parameter. A `Memory` is passed as a pointer, a one-element typed array by value,
   * and a struct as a typed array of its size.
   */
  args: readonly Data[];
}

/** A kernel that `cuda.loadKernel` has loaded. It runs on whichever device is `cuda.device`. */
export interface Kernel {
  /** Dynamic shared memory per block on this device: without the opt-in, and with it. */
  readonly sharedMemory: { defaultBytes: number; optInBytes: number };
  /** Queues the kernel on `cuda.stream`, opting in to more shared memory if it needs to. */
  launch(options: KernelLaunchOptions): void;
}

const LAUNCH_OPTIONS = ["grid", "block", "sharedBytes", "args"];

// The same on every device that CUDA 12 supports.
const MAX_GRID = [2 ** 31 - 1, 65535, 65535];
const MAX_BLOCK = [1024, 1024, 64];

/** A kernel's shared memory on one device. */
interface SharedMemory {
  readonly defaultBytes: number;
  readonly optInBytes: number;
  optedIn: boolean;
}

const sharedMemories = new WeakMap<Entry, SharedMemory>();

function sharedMemoryOf(entry: Entry, device: Device): SharedMemory {
  let shared = sharedMemories.get(entry);
  if (shared) return shared;
  const left = (limit: number) => Math.max(0, device.attribute(limit) - entry.staticSharedBytes);
  const defaultBytes = left(CUDA.cudaDevAttrMaxSharedMemoryPerBlock);
  const optInBytes = Math.max(defaultBytes, left(CUDA.cudaDevAttrMaxSharedMemoryPerBlockOptin));
  sharedMemories.set(entry, shared = { defaultBytes, optInBytes, optedIn: false });
  return shared;
}

/** The cap belongs to the kernel, not the launch: anything below the most could lower it. */
function optIn(entry: Entry, shared: SharedMemory): void {
  entry.setAttribute(CUDA.cudaFuncAttributeMaxDynamicSharedMemorySize, shared.optInBytes);
  entry.setAttribute(
    CUDA.cudaFuncAttributePreferredSharedMemoryCarveout,
    CUDA.cudaSharedmemCarveoutMaxShared,
  );
  shared.optedIn = true;
}

function toDim3(action: string, name: string, value: unknown, limits: number[]): Dim3 {
  const sizes: unknown[] = Array.isArray(value) ? value : [value];
  if (sizes.length < 1 || sizes.length > 3) {
    throw new RangeError(`Cannot ${action}: ${name} has ${sizes.length} dimensions; pass 1 to 3`);
  }
  return Uint32Array.from(limits, (limit, axis) => {
    const label = sizes === value ? `${name}[${axis}]` : name;
    return axis < sizes.length ? checkInteger(action, label, sizes[axis], 1, limit) : 1;
  });
}

function pointerTo(action: string, name: string, memory: Memory, device: Device): TypedArray {
  checkLive(memory, action);
  const { kind } = memory;
  if (kind !== undefined && !kind.startsWith("cuda:")) {
    throw new MpiError(
      "MEMORY_KIND",
      `Cannot ${action}: ${name} is ${kind} memory, which the device cannot reach; ` +
        "copy it to cuda:device memory",
    );
  }
  if (kind === "cuda:device" && !device.connect(memory.device!)) {
    throw new MpiError(
      "MEMORY_KIND",
      `Cannot ${action}: ${name} is on device ${memory.device}, which device ${device.index} ` +
        "cannot reach; copy it to this device",
    );
  }
  return BigUint64Array.of(BigInt(addressOfMemory(memory)));
}

function checkByValue(action: string, name: string, arg: unknown, parameter?: Parameter): void {
  if (!elementTypeOf(arg)) {
    throw new TypeError(
      `Cannot ${action}: ${name} is ${describe(arg)}; pass a Memory, or a one-element typed ` +
        "array such as Int32Array.of(1)",
    );
  }
  const { length } = arg as TypedArray;
  if (length === 1 || parameter?.aggregate) return;
  throw new TypeError(
    `Cannot ${action}: ${name} is ${describe(arg)} of ${length} elements; pass one element by ` +
      "value, or a Memory for a pointer",
  );
}

class LoadedKernel implements Kernel {
  readonly #ptx: string;
  readonly #name: string;
  readonly #action: string;
  readonly #parameters: Parameter[] | undefined;
  readonly #entries = new WeakMap<Device, Entry>();
  /** An address keeps nothing alive, so the values stay here while CUDA reads them. */
  #values: TypedArray[] = [];

  constructor(ptx: string, name: string) {
    this.#ptx = ptx;
    this.#name = name;
    this.#action = `launch kernel ${name}`;
    this.#entryOn(currentDevice(`load kernel ${name}`));
    this.#parameters = parametersOf(ptx, name);
  }

  get sharedMemory(): Kernel["sharedMemory"] {
    const device = currentDevice(this.#action);
    const { defaultBytes, optInBytes } = sharedMemoryOf(this.#entryOn(device), device);
    return { defaultBytes, optInBytes };
  }

  launch(options: KernelLaunchOptions): void {
    const action = this.#action;
    checkOptions(action, options, LAUNCH_OPTIONS);
    if (!Array.isArray(options?.args)) {
      throw new TypeError(
        `Cannot ${action}: args is ${describe(options?.args)}; pass { grid, block, args: [...] }`,
      );
    }
    const device = currentDevice(action);
    const entry = this.#entryOn(device);
    const grid = toDim3(action, "grid", options.grid, MAX_GRID);
    const block = toDim3(action, "block", options.block, MAX_BLOCK);
    const threads = block.reduce((product, size) => product * size);
    if (threads > entry.maxThreadsPerBlock) {
      throw new RangeError(
        `Cannot ${action}: a block has ${threads} threads, and device ${device.index} runs at ` +
          `most ${entry.maxThreadsPerBlock} of this kernel; pass a smaller block`,
      );
    }
    const sharedBytes = checkInteger(action, "sharedBytes", options.sharedBytes ?? 0, 0);
    const shared = sharedMemoryOf(entry, device);
    if (sharedBytes > shared.optInBytes) {
      throw new RangeError(
        `Cannot ${action}: sharedBytes is ${sharedBytes}, and device ${device.index} allows this ` +
          `kernel ${shared.optInBytes}; ask for less, or keep the data in global memory`,
      );
    }
    this.#values = this.#valuesOf(options.args, device);

    device.activate();
    if (sharedBytes > shared.defaultBytes && !shared.optedIn) optIn(entry, shared);
    const addresses = BigUint64Array.from(this.#values, (value) => BigInt(addressOf(value)));
    entry.launch(grid, block, sharedBytes, device.stream, addresses);
  }

  #entryOn(device: Device): Entry {
    if (!this.#entries.has(device)) {
      this.#entries.set(device, loadEntry(device, this.#ptx, this.#name));
    }
    return this.#entries.get(device)!;
  }

  #valuesOf(args: readonly Data[], device: Device): TypedArray[] {
    const [action, parameters] = [this.#action, this.#parameters];
    if (parameters && args.length !== parameters.length) {
      throw new TypeError(
        `Cannot ${action}: args has ${args.length} entries, and the kernel has ` +
          `${parameters.length} parameters; pass one for each`,
      );
    }
    return Array.from(args, (arg, i) => {
      const [name, parameter] = [`args[${i}]`, parameters?.[i]];
      if (!(arg instanceof Memory)) checkByValue(action, name, arg, parameter);
      const value = arg instanceof Memory ? pointerTo(action, name, arg, device) : arg;
      if (!parameter || parameter.bytes === value.byteLength) return value;
      throw new TypeError(
        `Cannot ${action}: ${name} is ${describe(arg)}, passed as ${value.byteLength} bytes, and ` +
          `the parameter has ${parameter.bytes}; pass a value of the parameter's type`,
      );
    });
  }
}

/** Compiles `ptx` for this rank's device and finds one kernel in it. */
export function loadKernel(ptx: string, name: string): Kernel {
  for (const [label, value] of [["the PTX", ptx], ["the name", name]]) {
    if (typeof value === "string" && value !== "" && !value.includes("\0")) continue;
    throw new TypeError(
      `Cannot load a kernel: ${label} is ${describe(value)}; pass text that is not empty`,
    );
  }
  return new LoadedKernel(ptx, name);
}
