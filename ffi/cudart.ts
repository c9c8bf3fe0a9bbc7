import { guardAgainstExit } from "./cudart_exit.ts";
import { cudartCandidates, keepLoaded } from "./cudart_search.ts";
import { type Loaded, openLibrary } from "./loader.ts";

// Addresses and handles are "usize"; "buffer" marks what the call reads or fills in our memory.
const DIM3 = { struct: ["u32", "u32", "u32"] } as const;

/** The part of the runtime API that is used. Each has the same ABI in CUDA 12 and 13. */
export const CUDART_SYMBOLS = {
  cudaRuntimeGetVersion: { parameters: ["buffer"], result: "i32" },
  cudaDriverGetVersion: { parameters: ["buffer"], result: "i32" },
  cudaGetErrorName: { parameters: ["i32"], result: "pointer" },
  cudaGetErrorString: { parameters: ["i32"], result: "pointer" },
  cudaGetLastError: { parameters: [], result: "i32" },

  cudaGetDeviceCount: { parameters: ["buffer"], result: "i32" },
  cudaSetDevice: { parameters: ["i32"], result: "i32" },
  cudaDeviceSynchronize: { parameters: [], result: "i32" },
  cudaDeviceGetAttribute: { parameters: ["buffer", "i32", /* device */ "i32"], result: "i32" },
  cudaDeviceCanAccessPeer: { parameters: ["buffer", "i32", /* peer */ "i32"], result: "i32" },
  cudaDeviceEnablePeerAccess: { parameters: [/* peer */ "i32", "u32"], result: "i32" },

  cudaPointerGetAttributes: { parameters: ["buffer", "usize"], result: "i32" },
  cudaMalloc: { parameters: ["buffer", "usize"], result: "i32" },
  cudaMallocManaged: { parameters: ["buffer", "usize", /* flags */ "u32"], result: "i32" },
  cudaHostAlloc: { parameters: ["buffer", "usize", /* flags */ "u32"], result: "i32" },
  cudaFree: { parameters: ["usize"], result: "i32" },
  cudaFreeHost: { parameters: ["usize"], result: "i32" },
  cudaMemcpyAsync: {
    parameters: [/* to */ "usize", "usize", /* bytes */ "usize", "i32", /* stream */ "usize"],
    result: "i32",
  },
  cudaMemcpy2DAsync: {
    // deno-fmt-ignore
    parameters: [
      /* to, pitch */ "usize", "usize", /* from, pitch */ "usize", "usize",
      /* width, height */ "usize", "usize", "i32", /* stream */ "usize",
    ],
    result: "i32",
  },
  cudaMemcpyPeerAsync: {
    parameters: [/* to */ "usize", "i32", /* from */ "usize", "i32", "usize", /* stream */ "usize"],
    result: "i32",
  },

  cudaStreamCreateWithFlags: { parameters: ["buffer", "u32"], result: "i32" },
  cudaStreamDestroy: { parameters: ["usize"], result: "i32" },
  cudaStreamSynchronize: { parameters: ["usize"], result: "i32" },
  cudaStreamQuery: { parameters: ["usize"], result: "i32" },
  cudaEventCreateWithFlags: { parameters: ["buffer", "u32"], result: "i32" },
  cudaEventDestroy: { parameters: ["usize"], result: "i32" },
  cudaEventRecord: { parameters: ["usize", /* stream */ "usize"], result: "i32" },
  cudaEventQuery: { parameters: ["usize"], result: "i32" },
  cudaEventSynchronize: { parameters: ["usize"], result: "i32" },

  cudaFuncGetAttributes: { parameters: ["buffer", "usize"], result: "i32" },
  cudaFuncSetAttribute: { parameters: ["usize", "i32", /* value */ "i32"], result: "i32" },
  cudaLaunchKernel: {
    parameters: ["usize", DIM3, DIM3, /* args */ "buffer", /* shared */ "usize", "usize"],
    result: "i32",
  },
  // From 12.8 on.
  cudaLibraryLoadData: {
    parameters: [
      "buffer",
      "buffer",
      /* JIT */ "buffer",
      "buffer",
      "u32",
      "buffer",
      "buffer",
      "u32",
    ],
    result: "i32",
    optional: true,
  },
  cudaLibraryGetKernel: {
    parameters: ["buffer", "usize", "buffer"],
    result: "i32",
    optional: true,
  },
  cudaLibraryUnload: { parameters: ["usize"], result: "i32", optional: true },
  // From 12.5 on.
  cudaGetDriverEntryPointByVersion: {
    parameters: [/* name */ "buffer", "buffer", /* version */ "u32", "u64", /* status */ "buffer"],
    result: "i32",
    optional: true,
  },
  // Deprecated in 13.
  cudaGetDriverEntryPoint: {
    parameters: [/* name */ "buffer", "buffer", /* flags */ "u64", /* status */ "buffer"],
    result: "i32",
    optional: true,
  },
} as const satisfies Deno.ForeignLibraryInterface;

/** The driver's functions that load and launch PTX where the runtime is older than 12.8. */
export const DRIVER_SYMBOLS = {
  cuGetErrorName: { parameters: ["i32", "buffer"], result: "i32" },
  cuModuleLoadDataEx: {
    parameters: ["buffer", /* PTX */ "buffer", /* options */ "u32", "buffer", "buffer"],
    result: "i32",
  },
  cuModuleGetFunction: { parameters: ["buffer", "usize", /* name */ "buffer"], result: "i32" },
  cuModuleUnload: { parameters: ["usize"], result: "i32" },
  cuFuncGetAttribute: { parameters: ["buffer", "i32", "usize"], result: "i32" },
  cuFuncSetAttribute: { parameters: ["usize", "i32", /* value */ "i32"], result: "i32" },
  cuLaunchKernel: {
    // deno-fmt-ignore
    parameters: [
      "usize", /* grid */ "u32", "u32", "u32", /* block */ "u32", "u32", "u32",
      /* shared */ "u32", /* stream */ "usize", /* args */ "buffer", /* extra */ "buffer",
    ],
    result: "i32",
  },
} as const satisfies Deno.ForeignLibraryInterface;

export type Cudart = Deno.DynamicLibrary<typeof CUDART_SYMBOLS>["symbols"];
export type Driver = Deno.DynamicLibrary<typeof DRIVER_SYMBOLS>["symbols"];

/** Values of the headers' enums and macros, under the headers' names. */
export const CUDA = {
  cudaErrorMemoryAllocation: 2,
  cudaErrorNoDevice: 100,
  cudaErrorSymbolNotFound: 500,
  cudaErrorNotReady: 600,
  cudaErrorPeerAccessAlreadyEnabled: 704,
  cudaErrorTooManyPeers: 711,
  cudaMemoryTypeHost: 1,
  cudaMemoryTypeDevice: 2,
  cudaMemoryTypeManaged: 3,
  cudaMemcpyDefault: 4,
  cudaStreamNonBlocking: 1,
  cudaEventDisableTiming: 2,
  cudaHostAllocPortable: 1,
  cudaHostAllocMapped: 2,
  cudaMemAttachGlobal: 1,
  cudaDevAttrMaxSharedMemoryPerBlock: 8,
  cudaDevAttrConcurrentManagedAccess: 89,
  cudaDevAttrMaxSharedMemoryPerBlockOptin: 97,
  cudaFuncAttributeMaxDynamicSharedMemorySize: 8,
  cudaFuncAttributePreferredSharedMemoryCarveout: 9,
  cudaSharedmemCarveoutMaxShared: 100,
  cudaJitErrorLogBuffer: 5,
  cudaJitErrorLogBufferSizeBytes: 6,
  CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: 0,
  CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: 1,
} as const;

/** Room for the structs that calls fill. The first grew from 24 to 88 bytes in CUDA 13. */
export const STRUCT_BYTES = { cudaPointerAttributes: 128, cudaFuncAttributes: 256 } as const;

/** Errors that leave the process's CUDA context unusable. The driver numbers them alike. */
// deno-fmt-ignore
export const STICKY_ERRORS: readonly number[] = [
  226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911,
];

/** Opens a libcudart that is not among those `tried`, for the life of the process. */
export function openCudart(tried: readonly string[]): Loaded<typeof CUDART_SYMBOLS> {
  const untried = cudartCandidates().filter((path) => !tried.includes(path));
  const loaded = openLibrary("libcudart", untried, CUDART_SYMBOLS);
  if (!loaded.library) return loaded;
  const { library, path } = loaded;
  keepLoaded(path);
  const symbols = guardAgainstExit(library.symbols);
  return { library: { symbols, close: () => library.close() }, path };
}

/** Makes callable functions of the driver's entry points, whose addresses `find` gives. */
export function bindDriver(find: (name: string) => bigint): Driver {
  const entries = Object.entries(DRIVER_SYMBOLS).map(([name, signature]) => {
    const pointer = Deno.UnsafePointer.create(find(name)) as Deno.PointerObject<never>;
    const target = new Deno.UnsafeFnPointer<Deno.ForeignFunction>(pointer, signature);
    return [name, target.call.bind(target)];
  });
  return guardAgainstExit(Object.fromEntries(entries));
}

/** The text as C expects it. */
export function cString(text: string): Uint8Array<ArrayBuffer> {
  return new TextEncoder().encode(`${text}\0`);
}

/** The text that a C function returned. */
export function readCString(pointer: Deno.PointerValue): string {
  return pointer ? Deno.UnsafePointerView.getCString(pointer) : "";
}
