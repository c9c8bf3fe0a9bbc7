import { cString, CUDA, STRUCT_BYTES } from "../../ffi/cudart.ts";
import type { Device } from "./device.ts";
import { compilerLogOf } from "./driver_module.ts";
import { check, cudaError } from "./errors.ts";
import { type Entry, JitLog, type Module, unknownKernel } from "./module.ts";

/** PTX loaded through the runtime's own calls, which CUDA has from 12.8 on. */
export class LibraryModule implements Module {
  readonly #device: Device;
  readonly #ptx: string;
  // The driver keeps this log's address, since it compiles only when a kernel is first needed.
  readonly #log = new JitLog();
  readonly #handle: bigint;

  constructor(device: Device, ptx: string, action: string) {
    this.#device = device;
    this.#ptx = ptx;
    const out = new BigUint64Array(1);
    const { options, values } = this.#log;
    const load = device.api.cudaLibraryLoadData!;
    const code = load(out, cString(ptx), options, values, options.length, null, null, 0);
    this.#checkCompiled(action, "cudaLibraryLoadData", code);
    this.#handle = out[0]!;
  }

  entry(name: string): Entry {
    const { api } = this.#device;
    const action = `load kernel ${name}`;
    const out = new BigUint64Array(1);
    const code = api.cudaLibraryGetKernel!(out, this.#handle, cString(name));
    if (code === CUDA.cudaErrorSymbolNotFound) {
      api.cudaGetLastError();
      throw unknownKernel(this.#ptx, name);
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
    this.#device.api.cudaLibraryUnload!(this.#handle);
  }

  #checkCompiled(action: string, call: string, code: number): void {
    if (code === 0) return;
    // Nothing promises that a deferred compilation writes to the log; a module's always does.
    const detail = this.#log.detail() || compilerLogOf(this.#device, this.#ptx);
    throw cudaError(action, call, code, { detail });
  }
}
