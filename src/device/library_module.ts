import { cString, CUDA, STRUCT_BYTES } from "../../ffi/cudart.ts";
import type { Device } from "./device.ts";
import { compilerLogOf } from "./driver_module.ts";
import { check, cudaError } from "./errors.ts";
import { type Entry, type Module, unknownKernel } from "./module.ts";

/** PTX loaded through the runtime's own calls, which CUDA has from 12.8 on. */
export class LibraryModule implements Module {
  readonly handle: bigint;
  readonly #device: Device;
  readonly #ptx: () => string;

  /** With `handle`, it is one that has been loaded already. */
  constructor(device: Device, ptx: () => string, action: string, handle?: bigint) {
    this.#device = device;
    this.#ptx = ptx;
    this.handle = handle ?? this.#load(action);
  }

  #load(action: string): bigint {
    const out = new BigUint64Array(1);
    // It gets no log, which would have to last until whichever thread first needs a kernel.
    const load = this.#device.api.cudaLibraryLoadData!;
    const code = load(out, cString(this.#ptx()), null, null, 0, null, null, 0);
    this.#checkCompiled(action, "cudaLibraryLoadData", code);
    return out[0]!;
  }

  entry(name: string): Entry {
    const { api } = this.#device;
    const action = `load kernel ${name}`;
    const out = new BigUint64Array(1);
    const code = api.cudaLibraryGetKernel!(out, this.handle, cString(name));
    if (code === CUDA.cudaErrorSymbolNotFound) {
      api.cudaGetLastError();
      throw unknownKernel(this.#ptx(), name);
    }
    this.#checkCompiled(action, "cudaLibraryGetKernel", code);
    const kernel = out[0]!;
    // This call needs the kernel on the device, so bad PTX fails here and not at some launch.
    const attributes = new Uint32Array(STRUCT_BYTES.cudaFuncAttributes / 4);
    const compiled = api.cudaFuncGetAttributes(attributes, kernel);
    this.#checkCompiled(action, "cudaFuncGetAttributes", compiled);
    return {
      staticSharedBytes: attributes[0]!,
      maxThreadsPerBlock: attributes[6]!,
      setAttribute(attribute, value) {
        const code = api.cudaFuncSetAttribute(kernel, attribute, value);
        check(`configure kernel ${name}`, "cudaFuncSetAttribute", code);
      },
      launch(grid, block, sharedBytes, { handle }, args) {
        const code = api.cudaLaunchKernel(kernel, grid, block, args, BigInt(sharedBytes), handle);
        if (code !== 0) check(`launch kernel ${name}`, "cudaLaunchKernel", code);
      },
    };
  }

  unload(): void {
    this.#device.api.cudaLibraryUnload!(this.handle);
  }

  #checkCompiled(action: string, call: string, code: number): void {
    if (code === 0) return;
    throw cudaError(action, call, code, { detail: compilerLogOf(this.#device, this.#ptx) });
  }
}
