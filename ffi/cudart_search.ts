// Where each system keeps CUDA's runtime, and how it tells what a process has loaded.
import { type Loaded, openLibrary, readEnv } from "./loader.ts";

/** The runtime's major versions, best first. */
const VERSIONS = [13, 12];
const ROOT_VARIABLES = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"];

interface System {
  readonly driver: string;
  runtime(version: number): string;
  /** Below the root of a toolkit or a conda environment. */
  readonly subfolders: readonly string[];
  readonly usualFolders: readonly string[];
  /** Whether a library is loaded already. With `pin`, it then stays for the life of the process. */
  find(name: Uint8Array<ArrayBuffer>, pin: boolean): boolean;
}

const DLOPEN = { dlopen: { parameters: ["buffer", "i32"], result: "usize" } } as const;
const RTLD_LAZY = 1, RTLD_NOLOAD = 4, RTLD_NODELETE = 0x1000;
let libdl: Loaded<typeof DLOPEN> | undefined;

const LINUX: System = {
  driver: "libcuda.so.1",
  runtime: (version) => `libcudart.so.${version}`,
  subfolders: ["/lib64/", "/lib/"],
  usualFolders: ["/usr/local/cuda/lib64/", "/opt/cuda/lib64/"],
  find(name, pin) {
    libdl ??= openLibrary("libdl", ["libc.so.6", "libdl.so.2"], DLOPEN);
    return !!libdl.library?.symbols.dlopen(
      name,
      RTLD_LAZY | RTLD_NOLOAD | (pin ? RTLD_NODELETE : 0),
    );
  },
};

const MODULES = {
  GetModuleHandleExA: { parameters: ["u32", "buffer", /* HMODULE* */ "buffer"], result: "i32" },
} as const;
const HANDLE_PIN = 1, HANDLE_UNCHANGED_REFCOUNT = 2;
let kernel32: Loaded<typeof MODULES> | undefined;

const WINDOWS: System = {
  driver: "nvcuda.dll",
  runtime: (version) => `cudart64_${version}.dll`,
  // CUDA 13 moved its DLLs to x64.
  subfolders: ["\\bin\\x64\\", "\\bin\\", "\\Library\\bin\\x64\\", "\\Library\\bin\\"],
  usualFolders: [],
  find(name, pin) {
    kernel32 ??= openLibrary("kernel32", ["kernel32.dll"], MODULES);
    const flags = pin ? HANDLE_PIN : HANDLE_UNCHANGED_REFCOUNT;
    return !!kernel32.library?.symbols.GetModuleHandleExA(flags, name, new BigUint64Array(1));
  },
};

const systemOf = (os: string) => os === "windows" ? WINDOWS : LINUX;
const find = (name: string, pin: boolean) =>
  systemOf(Deno.build.os).find(new TextEncoder().encode(`${name}\0`), pin);

/** The names and paths to try, in order. */
export function cudartCandidates(os: string = Deno.build.os, env = readEnv): string[] {
  const named = env("MPI4DENO_LIBCUDART");
  if (named) return [named];
  const { runtime, subfolders, usualFolders } = systemOf(os);
  const roots = new Set(ROOT_VARIABLES.map((variable) => env(variable)).filter(Boolean));
  const below = [...roots].flatMap((root) => subfolders.map((subfolder) => root + subfolder));
  return ["", ...below, ...usualFolders]
    .flatMap((folder) => VERSIONS.map((version) => folder + runtime(version)));
}

/** Whether anything in the process has loaded CUDA's runtime or driver. It loads neither. */
export function isCudaLoaded(): boolean {
  return find(systemOf(Deno.build.os).driver, false) || find(cudartCandidates()[0]!, false);
}

/**
 * A worker's exit closes its handle, and the last one would unmap code that the driver's threads and
 * exit handlers still use.
 */
export function keepLoaded(path: string): void {
  find(path, true);
}
