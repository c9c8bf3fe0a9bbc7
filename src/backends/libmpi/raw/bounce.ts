// A blocking receive into a short target lands in a reserve that no message can overrun, and is
// copied from there. Measuring the message first, as other receives do, takes Open MPI 0.5 µs longer.

import type { Handle } from "../../../../ffi/mpi/library.ts";
import type { ElementType, TypedArray } from "../../../core/element_types.ts";
import { filledPart, type Received } from "../../../calls/channel.ts";
import { PAGE_BYTES, pageType } from "../datatypes.ts";
import * as lib from "../library.ts";
import { envelope, refusalOf } from "./receive.ts";
import { grantsFullReserve, type Reserve, returnReserve, takeReserve } from "./reserve.ts";

const { abi, answer, check, isOpenMpi, MPI, mpi, native, raw, status } = lib;
const { source: SOURCE, tag: TAG } = abi.status;

/** Targets shorter than this are worth it. None is under MPICH, which is faster if it measures first. */
export const BOUNCED_BYTES: number = isOpenMpi() && grantsFullReserve() ? 1024 : 0;

let reserve: Reserve | undefined;

/** `source` and `tag` are as libmpi spells them. */
export function receiveBounced(
  target: TypedArray,
  type: ElementType,
  capacity: number,
  source: number,
  tag: number,
  comm: Handle,
): Received {
  const { pointer, bytes: room } = reserve ??= takeReserve(), { ints } = status;
  const pages = room / PAGE_BYTES | 0;
  check(mpi.recvToPointer(pointer, pages, pageType(), source, tag, comm, status.pointer), "recv");
  mpi.MPI_Get_count(status.pointer, MPI.BYTE, answer.pointer);
  // Negative if an int cannot hold it.
  const bytes = answer.ints[0]!, count = bytes >>> type.shift;
  if (count > capacity || count * type.bytes !== bytes) {
    releaseBounce();
    throw refusalOf(envelope(), type, capacity);
  }
  native.copyOut(raw(target), pointer, bytes);
  return {
    data: filledPart(target, capacity, count),
    source: ints[SOURCE]!,
    tag: ints[TAG]!,
    count,
  };
}

/** Gives back the reserve, with whatever pages a long message has touched. */
export function releaseBounce(): void {
  if (reserve) returnReserve(reserve, Infinity);
  reserve = undefined;
}
