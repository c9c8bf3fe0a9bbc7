import { CUDA, type Cudart, openCudart, readCString } from "../../ffi/cudart.ts";
import { hasLibc } from "../../ffi/libc.ts";
import { MpiError } from "../core/errors.ts";

/** Whether CUDA can be used in this process. */
export interface CudaStatus {
  /** True if libcudart, a driver and at least one device are there. */
  available: boolean;
  /** What is missing: the permission, the library, the driver or a device. */
  reason?: string;
  /** 1000 × major + 10 × minor, if libcudart was loaded. */
  runtimeVersion?: number;
  /** The number of devices that this process sees. */
  deviceCount: number;
}

/** A usable libcudart. */
export interface Runtime {
  readonly api: Cudart;
  readonly runtimeVersion: number;
  readonly driverVersion: number;
  readonly deviceCount: number;
}

let status: CudaStatus | undefined;
let runtime: Runtime | undefined;

function versionName(version: number): string {
  return `${Math.floor(version / 1000)}.${Math.floor(version % 1000 / 10)}`;
}

/** An error's name, number and description. */
export function errorText(api: Cudart, code: number): string {
  const name = readCString(api.cudaGetErrorName(code));
  return `${name} (${code}: ${readCString(api.cudaGetErrorString(code))})`;
}

/** `tooNew` are the runtimes that the driver has refused so far. */
function probe(tooNew: string[] = []): CudaStatus {
  const loaded = openCudart(tooNew);
  if (!loaded.library) {
    const advice = loaded.missing === "library"
      ? "; install the CUDA 12 or 13 runtime, or set MPI4DENO_LIBCUDART to its path"
      : "";
    return { available: false, reason: loaded.reason + advice, deviceCount: 0 };
  }
  const api = loaded.library.symbols;
  // A call that fails leaves its output untouched.
  const outputs = new Int32Array(3);
  api.cudaRuntimeGetVersion(outputs.subarray(0));
  api.cudaDriverGetVersion(outputs.subarray(1));
  const code = api.cudaGetDeviceCount(outputs.subarray(2));
  if (code !== 0) api.cudaGetLastError();
  const [runtimeVersion = 0, driverVersion = 0, deviceCount = 0] = outputs;
  const unavailable = (reason: string) => ({
    available: false,
    reason,
    runtimeVersion,
    deviceCount: 0,
  });

  const version = `CUDA ${versionName(runtimeVersion)}`;
  if (runtimeVersion < 12000) {
    return unavailable(`${loaded.path} is ${version}; 12 or 13 is needed`);
  }
  if (driverVersion === 0) return unavailable("no NVIDIA driver is installed");
  if (code !== 0 && Math.floor(driverVersion / 1000) < Math.floor(runtimeVersion / 1000)) {
    const older = probe([...tooNew, loaded.path]);
    if (older.available) return older;
    return unavailable(
      `the NVIDIA driver supports CUDA ${
        versionName(driverVersion)
      }, too old for ${loaded.path}, ` +
        `which is ${version}; update it, or set MPI4DENO_LIBCUDART to an older runtime`,
    );
  }
  if (code === CUDA.cudaErrorNoDevice || (code === 0 && deviceCount === 0)) {
    return unavailable("no CUDA device is visible to this process");
  }
  if (code !== 0) return unavailable(`cudaGetDeviceCount returned ${errorText(api, code)}`);
  if (!hasLibc()) return unavailable("CUDA is not supported on this operating system");
  runtime = { api, runtimeVersion, driverVersion, deviceCount };
  return { available: true, runtimeVersion, deviceCount };
}

/** Loads libcudart on the first call and reports what it found. Never throws. */
export function cudaStatus(): CudaStatus {
  return { ...(status ??= probe()) };
}

/** The runtime, or a CUDA error that says why there is none. `action` completes "Cannot ...". */
export function requireRuntime(action: string): Runtime {
  status ??= probe();
  if (runtime) return runtime;
  throw new MpiError("CUDA", `Cannot ${action}: CUDA is not available, since ${status.reason}`);
}
