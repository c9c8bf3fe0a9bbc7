import { currentDevice, setDevice } from "../device/device.ts";
import { type CudaStatus, cudaStatus } from "../device/status.ts";
import { type Kernel, type KernelLaunchOptions, loadKernel } from "./kernel.ts";

export type { CudaStatus, Kernel, KernelLaunchOptions };

/** The type of {@linkcode cuda}. Without CUDA, everything but `status` throws a CUDA error. */
export interface Cuda {
  /** Never throws. `reason` tells a missing permission, library, driver and device apart. */
  status(): CudaStatus;
  /** This rank's device. It starts as the rank's index on its host, modulo the device count. */
  readonly device: number;
  /** Waits for the work on `stream`, then makes another device this rank's. */
  setDevice(device: number): void;
  /** This rank's `cudaStream_t` on its device, on which its kernels and copies run. */
  readonly stream: Deno.PointerValue;
  /** Waits for the work on `stream`. */
  synchronize(): void;
  /**
   * Compiles PTX and returns the kernel of that name.
   *
   * @throws {MpiError} CUDA, with the compiler's log for bad PTX, or if there is no such kernel.
   */
  loadKernel(ptx: string, name: string): Kernel;
}

/**
 * This rank's CUDA device. libcudart is loaded by the first use.
 *
 * @example Device memory where there is a device
 * ```ts
 * import { assertEquals } from "@std/assert";
 * import { cuda, Memory } from "@mpi4deno/mpi4deno";
 *
 * const kind = cuda.status().available ? "cuda:device" : "mpi:alloc_mem";
 * using block = Memory.alloc(Int32Array, 2, { kind }).copyFrom(Int32Array.of(1, 2));
 * assertEquals(block.toArray(), Int32Array.of(1, 2));
 * ```
 */
export const cuda: Cuda = {
  status: cudaStatus,
  get device() {
    return currentDevice("get the CUDA device").index;
  },
  setDevice,
  get stream() {
    return Deno.UnsafePointer.create(currentDevice("get the CUDA stream").stream.handle);
  },
  synchronize() {
    currentDevice("wait for the device").streamInUse?.synchronize();
  },
  loadKernel,
};
