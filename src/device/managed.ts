// On Windows and WSL2, the host crashes if it touches managed memory while any kernel runs. A rank
// can wait for its own kernels, but another may launch one at any time. So there "cuda:managed" is
// made of pinned memory, which both sides may use at once.
import { CUDA } from "../../ffi/cudart.ts";
import { check } from "./errors.ts";
import { requireRuntime } from "./status.ts";

const ACTION = "use managed memory";

let concurrent: boolean | undefined;

/** Whether the host may touch managed memory while kernels run, on whichever device. */
export function hasConcurrentManagedAccess(): boolean {
  if (concurrent !== undefined) return concurrent;
  const { api, deviceCount } = requireRuntime(ACTION);
  const values = new Int32Array(deviceCount), attribute = CUDA.cudaDevAttrConcurrentManagedAccess;
  for (let device = 0; device < deviceCount; device++) {
    const code = api.cudaDeviceGetAttribute(values.subarray(device), attribute, device);
    check(ACTION, "cudaDeviceGetAttribute", code);
  }
  return concurrent = !values.includes(0);
}

/** This rank's chunks of pinned memory that stand for managed memory. */
export const substitutes = new Set<{ readonly address: number; readonly bytes: number }>();

export function isSubstitute(address: number): boolean {
  for (const chunk of substitutes) {
    if (address >= chunk.address && address < chunk.address + chunk.bytes) return true;
  }
  return false;
}

/** Whether the host must keep away from this managed memory, which is then another library's. */
export function isClosedToHost(address: number): boolean {
  return !hasConcurrentManagedAccess() && !isSubstitute(address);
}
