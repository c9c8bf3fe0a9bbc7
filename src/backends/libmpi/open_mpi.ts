// Two things that only Open MPI 4 and 5 need, and that it shows only through exported variables.

import { OPEN_MPI } from "../../../ffi/mpi/abis.ts";
import { viewAt } from "../../../ffi/mpi/memory.ts";
import { abi, libmpi } from "./library.ts";

function variable(name: string, bytes: number): Uint8Array | undefined {
  const pointer = libmpi.find(name);
  return pointer ? viewAt(Deno.UnsafePointer.value(pointer), bytes) : undefined;
}

/** True under the standard ABI too. */
export const isOpenMpi = (): boolean => libmpi.version.startsWith("Open MPI");

/** Whether a message that is too long would be written past the end of a posted receive. */
export function overrunsTargets(): boolean {
  // The record of the chosen transport has its name within these bytes. UCX truncates properly.
  const chosen = variable("mca_pml_base_selected_component", 128);
  return !chosen || !new TextDecoder("latin1").decode(chosen).includes("\0ucx\0");
}

/** Below every user's tag and above those of Open MPI's collectives. No wildcard matches it. */
export const PRIVATE_TAG = -3;

/** Whether `withPrivateTag` works. */
export const hasPrivateTag = (): boolean => abi === OPEN_MPI;

/** Runs calls that use PRIVATE_TAG, which the library's check of arguments would refuse. */
export function withPrivateTag<T>(calls: () => T): T {
  const checking = variable("ompi_mpi_param_check", 1) ?? new Uint8Array(1);
  const before = checking[0]!;
  checking[0] = 0;
  try {
    return calls();
  } finally {
    checking[0] = before;
  }
}
