// CUDA buffers in messages. Their addresses reach libmpi only through `lend`.

import { addressOf } from "../../../ffi/libc.ts";
import { viewAt } from "../../../ffi/mpi/memory.ts";
import type { DeviceBuffer } from "../../core/buffers.ts";
import type { TypedArray } from "../../core/element_types.ts";
import { mpi } from "./library.ts";

let cudaAware: boolean | undefined;

/** Whether the library says that it takes CUDA pointers. */
export function takesDevicePointers(): boolean {
  return cudaAware ??= mpi.MPIX_Query_cuda_support?.() === 1;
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
