// What the two ways of loading PTX have in common.
import { CUDA } from "../../ffi/cudart.ts";
import { addressOf } from "../../ffi/libc.ts";
import { describe, MpiError } from "../core/errors.ts";
import type { Stream } from "./stream.ts";

/** Three sizes: x, y and z. */
export type Dim3 = Uint32Array<ArrayBuffer>;

/** A kernel of a loaded module, on one device. That device must be active for each call. */
export interface Entry {
  readonly staticSharedBytes: number;
  readonly maxThreadsPerBlock: number;
  setAttribute(attribute: number, value: number): void;
  /** `args` holds the address of each argument's value. The values are copied before it returns. */
  launch(
    grid: Dim3,
    block: Dim3,
    sharedBytes: number,
    stream: Stream,
    args: BigUint64Array<ArrayBuffer>,
  ): void;
}

/** PTX, loaded for one device. */
export interface Module {
  /** By this, another thread can use it too. */
  readonly handle: bigint;
  entry(name: string): Entry;
  /** Never throws. */
  unload(): void;
}

const LOG_BYTES = 8192;

/** The options that make the driver's compiler log its errors, and that log. */
export class JitLog {
  readonly #text = new Uint8Array(LOG_BYTES);
  readonly options = Int32Array.of(CUDA.cudaJitErrorLogBuffer, CUDA.cudaJitErrorLogBufferSizeBytes);
  readonly values = BigUint64Array.of(BigInt(addressOf(this.#text)), BigInt(LOG_BYTES - 1));

  /** The end of an error message; empty if nothing was logged. */
  detail(): string {
    const log = new TextDecoder().decode(this.#text.subarray(0, this.#text.indexOf(0))).trim();
    return log && `; the compiler's log is:\n${log}`;
  }
}

/** The error for a name that is not among the PTX's kernels. */
export function unknownKernel(ptx: string, name: string): MpiError {
  const names = Array.from(ptx.matchAll(/\.entry\s+([\w$]+)/g), (match) => match[1]);
  return new MpiError(
    "CUDA",
    `Cannot load kernel ${describe(name)}: the PTX has no kernel of that name; it has ` +
      `${names.join(", ") || "none"}; declaring a kernel extern "C" keeps its name plain`,
  );
}
