import { bindDriver, cString, CUDA, type Driver, readCString } from "../../ffi/cudart.ts";
import { MpiError } from "../core/errors.ts";
import type { Device } from "./device.ts";
import { check, cudaError } from "./errors.ts";
import { type Entry, JitLog, type Module, unknownKernel } from "./module.ts";
import { requireRuntime } from "./status.ts";

/** The CUDA version whose signatures the bindings have. */
const DRIVER_ABI = 12000;
const BY_VERSION_SINCE = 12050;

let bound: Driver | undefined;

function driverOf(action: string): Driver {
  const { api, runtimeVersion } = requireRuntime(action);
  return bound ??= bindDriver((name) => {
    const out = new BigUint64Array(1);
    const [symbol, status] = [cString(name), new Int32Array(1)];
    // Left to itself a runtime asks for its own version, which an older driver may refuse.
    const code = runtimeVersion < BY_VERSION_SINCE
      ? undefined
      : api.cudaGetDriverEntryPointByVersion?.(symbol, out, DRIVER_ABI, 0n, status);
    if (code !== undefined) check(action, "cudaGetDriverEntryPointByVersion", code);
    else {
      const older = api.cudaGetDriverEntryPoint!(symbol, out, 0n, status);
      check(action, "cudaGetDriverEntryPoint", older);
    }
    // A function that is missing is reported as a success.
    if (out[0]) return out[0];
    throw new MpiError("CUDA", `Cannot ${action}: the driver has no ${name}; update the driver`);
  });
}

/** PTX loaded through the driver's calls, which every CUDA 12 runtime can hand out. */
export class DriverModule implements Module {
  readonly handle: bigint;
  readonly #driver: Driver;
  readonly #ptx: () => string;
  readonly #device: Device;

  /** With `handle`, it is one that has been loaded already. */
  constructor(
    device: Device,
    ptx: () => string,
    action: string,
    handle?: bigint,
    log = new JitLog(),
  ) {
    this.#driver = driverOf(action);
    this.#ptx = ptx;
    this.#device = device;
    this.handle = handle ?? this.#load(action, log);
  }

  #load(action: string, log: JitLog): bigint {
    const out = new BigUint64Array(1), text = cString(this.#ptx());
    const { options, values } = log;
    const code = this.#driver.cuModuleLoadDataEx(out, text, options.length, options, values);
    this.#check(action, "cuModuleLoadDataEx", code, log.detail());
    return out[0]!;
  }

  entry(name: string): Entry {
    const driver = this.#driver;
    const action = `load kernel ${name}`;
    const out = new BigUint64Array(1);
    const code = driver.cuModuleGetFunction(out, this.handle, cString(name));
    if (code === CUDA.cudaErrorSymbolNotFound) throw unknownKernel(this.#ptx(), name);
    this.#check(action, "cuModuleGetFunction", code);
    const kernel = out[0]!;
    const read = (attribute: number) => {
      const value = new Int32Array(1);
      this.#check(
        action,
        "cuFuncGetAttribute",
        driver.cuFuncGetAttribute(value, attribute, kernel),
      );
      return value[0]!;
    };
    return {
      staticSharedBytes: read(CUDA.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
      maxThreadsPerBlock: read(CUDA.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
      setAttribute: (attribute, value) => {
        const code = driver.cuFuncSetAttribute(kernel, attribute, value);
        this.#check(`configure kernel ${name}`, "cuFuncSetAttribute", code);
      },
      launch: (grid, block, sharedBytes, { handle }, args) => {
        const sizes = [grid[0]!, grid[1]!, grid[2]!, block[0]!, block[1]!, block[2]!] as const;
        const code = driver.cuLaunchKernel(kernel, ...sizes, sharedBytes, handle, args, null);
        if (code !== 0) this.#check(`launch kernel ${name}`, "cuLaunchKernel", code);
      },
    };
  }

  unload(): void {
    // A module is unloaded from the current context.
    this.#device.api.cudaSetDevice(this.#device.index);
    this.#driver.cuModuleUnload(this.handle);
  }

  #check(action: string, call: string, code: number, detail?: string): void {
    if (code === 0) return;
    const out = new BigUint64Array(1);
    this.#driver.cuGetErrorName(code, out);
    const name = readCString(Deno.UnsafePointer.create(out[0]!)) || "an unknown error";
    throw cudaError(action, call, code, { text: `${name} (${code})`, detail });
  }
}

/** What the compiler says about PTX that has failed to load, as `JitLog.detail` gives it. */
export function compilerLogOf(device: Device, ptx: () => string): string {
  const log = new JitLog();
  try {
    new DriverModule(device, ptx, "compile PTX", undefined, log).unload();
  } catch {
    // The caller has the error already.
  }
  return log.detail();
}
