// CUDA buffers in messages. Their addresses reach libmpi only through `lend`.

import { addressOf } from "../../../ffi/libc.ts";
import { launcherVariable } from "../../../ffi/mpi/environment.ts";
import { viewAt } from "../../../ffi/mpi/memory.ts";
import type { DeviceBuffer } from "../../core/buffers.ts";
import type { TypedArray } from "../../core/element_types.ts";
import { isOpenMpi, libmpi, mpi } from "./library.ts";

let cudaAware: boolean | undefined;

/** Open MPI 4 answers for its build, and goes by this flag when it moves data. */
function isSwitchedOff(): boolean {
  if (!isOpenMpi()) return false;
  if (/^(0|false|no|disabled)$/i.test(launcherVariable("OMPI_MCA_opal_cuda_support") ?? "")) {
    return true;
  }
  const flag = /^Open MPI [1-4]\./.test(libmpi.version) && libmpi.find("opal_cuda_support");
  return !!flag && !new Deno.UnsafePointerView(flag).getBool();
}

/** Whether the library says that it takes CUDA pointers, and the user lets it. */
export function takesDevicePointers(): boolean {
  return cudaAware ??= launcherVariable("MPI4DENO_STAGE_CUDA") !== "1" &&
    mpi.MPIX_Query_cuda_support?.() === 1 && !isSwitchedOff();
}

/** The buffer's own address, as an array that only libmpi may touch, if it takes such addresses. */
export function lend(buffer: DeviceBuffer): TypedArray | undefined {
  if (!takesDevicePointers()) return undefined;
  buffer.settle();
  const { type, length, address } = buffer;
  return new type.array(viewAt(address, length * type.bytes).buffer, 0, length);
}

export function stageIn(buffer: DeviceBuffer, copy: TypedArray, bytes: number): void {
  if (bytes > 0) buffer.write(0, addressOf(copy), bytes, false);
}
