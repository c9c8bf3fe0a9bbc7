// The commonest calls, each as the one call of libmpi that `runFixed` would make. Every nanosecond
// here is added to C's time.

import { addressOf } from "../../../../ffi/libc.ts";
import type { Handle } from "../../../../ffi/mpi/library.ts";
import type { ElementType, TypedArray } from "../../../core/element_types.ts";
import type { Reduction } from "../../../core/reductions.ts";
import type { MpiChannel } from "../channel.ts";
import * as datatypes from "../datatypes.ts";
import * as lib from "../library.ts";
import type { CollectiveOrder } from "../order.ts";
import type { Shortcuts } from "../../../calls/call.ts";
import { operationOf } from "./fixed.ts";

const { datatypeOf, MAX_COUNT } = datatypes;
const { libraryError, mpi, native, raw, Slot } = lib;

/** Up to here, copying the input takes half the time of testing whether it overlaps the output. */
const COPIED_BYTES = 512;
const copy = new Slot(COPIED_BYTES / 4);

function copyOf(input: TypedArray, bytes: number): Deno.PointerValue {
  native.copyIn(copy.pointer, raw(input), bytes);
  return copy.pointer;
}

function overlap(input: TypedArray, bytes: number, output: TypedArray, outputBytes: number) {
  const offset = addressOf(input) - addressOf(output);
  return offset < outputBytes && -offset < bytes;
}

function ran(code: number, name: string): true {
  if (code !== 0) throw libraryError(code, `complete ${name}`);
  return true;
}

export class LibraryShortcuts implements Shortcuts {
  readonly #comm: Handle;
  readonly #size: number;
  readonly #order: CollectiveOrder;
  readonly #reduces: (reduction: Reduction, type: ElementType) => boolean;

  /** `reduces` says whether libmpi gives the promised result. */
  constructor(channel: MpiChannel, reduces: (reduction: Reduction, type: ElementType) => boolean) {
    this.#comm = channel.comm;
    this.#size = channel.size;
    this.#order = channel.order;
    this.#reduces = reduces;
  }

  barrier(): boolean {
    this.#order.drain();
    return ran(mpi.MPI_Barrier(this.#comm), "barrier");
  }

  bcast(data: TypedArray, type: ElementType, length: number, root: number): boolean {
    if (length > MAX_COUNT) return false;
    this.#order.drain();
    return ran(mpi.MPI_Bcast(raw(data), length, datatypeOf(type), root, this.#comm), "bcast");
  }

  allreduce(
    input: TypedArray,
    output: TypedArray,
    type: ElementType,
    length: number,
    _index: number,
    reduction: Reduction,
  ): boolean {
    const bytes = length * type.bytes, copied = bytes <= COPIED_BYTES;
    if (length > MAX_COUNT || !this.#reduces(reduction, type)) return false;
    if (!copied && overlap(input, bytes, output, bytes)) return false;
    this.#order.drain();
    const to = raw(output),
      each = datatypeOf(type),
      how = operationOf(reduction),
      comm = this.#comm;
    const code = copied
      ? mpi.allreduceFromPointer(copyOf(input, bytes), to, length, each, how, comm)
      : mpi.MPI_Allreduce(raw(input), to, length, each, how, comm);
    return ran(code, "allreduce");
  }

  allgather(input: TypedArray, output: TypedArray, type: ElementType, length: number): boolean {
    const bytes = length * type.bytes, copied = bytes <= COPIED_BYTES;
    if (length * this.#size > MAX_COUNT) return false;
    if (!copied && overlap(input, bytes, output, bytes * this.#size)) return false;
    this.#order.drain();
    const to = raw(output), each = datatypeOf(type), comm = this.#comm;
    const code = copied
      ? mpi.allgatherFromPointer(copyOf(input, bytes), length, each, to, length, each, comm)
      : mpi.MPI_Allgather(raw(input), length, each, to, length, each, comm);
    return ran(code, "allgather");
  }

  alltoall(input: TypedArray, output: TypedArray, type: ElementType, length: number): boolean {
    const bytes = length * type.bytes, copied = bytes <= COPIED_BYTES;
    if (length > MAX_COUNT || (!copied && overlap(input, bytes, output, bytes))) return false;
    this.#order.drain();
    const to = raw(output), each = datatypeOf(type), comm = this.#comm;
    const block = length / this.#size | 0;
    const code = copied
      ? mpi.alltoallFromPointer(copyOf(input, bytes), block, each, to, block, each, comm)
      : mpi.MPI_Alltoall(raw(input), block, each, to, block, each, comm);
    return ran(code, "alltoall");
  }
}
