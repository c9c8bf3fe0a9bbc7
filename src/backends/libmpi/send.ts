import type { Handle } from "../../../ffi/mpi/library.ts";
import type { DeviceBuffer } from "../../core/buffers.ts";
import type { ElementType, TypedArray } from "../../core/element_types.ts";
import { withCount } from "./datatypes.ts";
import { mpi, raw, request } from "./library.ts";
import { Transfer } from "./requests.ts";

export const isSynchronous = (mode: unknown): boolean => mode === "ssend" || mode === "issend";

/** A send that may wait for its receive. */
export class Send extends Transfer {
  readonly #device: DeviceBuffer | undefined;

  constructor(description: () => string, held: TypedArray, device: DeviceBuffer | undefined) {
    super({ describe: description }, held);
    this.#device = device;
  }

  override ended(code: number): void {
    this.#device?.finish();
    super.ended(code);
  }
}

/** Starts a send into the `request` slot, and returns libmpi's error code. */
export function startSend(
  data: TypedArray,
  length: number,
  type: ElementType,
  dest: number,
  tag: number,
  comm: Handle,
  synchronous = false,
): number {
  const start = synchronous ? mpi.MPI_Issend : mpi.MPI_Isend;
  return withCount(length, type, (count, datatype) => {
    return start(raw(data), count, datatype, dest | 0, tag, comm, request.pointer);
  });
}
