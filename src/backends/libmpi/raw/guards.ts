// A receive that is posted before its message is given a second piece, far from its target, for
// whatever does not fit. Open MPI's ob1 needs that: it reads a whole message into a target of one
// piece, however short. MPICH needs it to learn how long the message was.

import type { Handle } from "../../../../ffi/mpi/library.ts";
import { committed, release } from "../datatypes.ts";
import { made, MPI, mpi } from "../library.ts";
import { type Reserve, returnReserve, takeReserve } from "./reserve.ts";

const PIECE_BYTES = 2 ** 30;
/** A datatype takes 0.7 µs to make, and programs receive into the same few buffers. */
const CACHED_GUARDS = 64;

/** Stands in for an empty target, which has no address. */
export const EMPTY_TARGET: Uint8Array<ArrayBuffer> = new Uint8Array(1);

const guards = new Map<number, { bytes: number; datatype: Handle }>();
let overflow: Reserve | undefined;

/** The datatype of `bytes` bytes at `address`, followed by room that does not matter. */
export function guardFor(address: number, bytes: number): Handle {
  const cached = guards.get(address);
  if (cached?.bytes === bytes) return cached.datatype;
  if (cached) release(cached.datatype);
  else if (guards.size === CACHED_GUARDS) forgetGuards();
  const lengths: number[] = [], offsets: number[] = [];
  for (let offset = 0; offset < bytes; offset += PIECE_BYTES) {
    lengths.push(Math.min(bytes - offset, PIECE_BYTES));
    offsets.push(offset);
  }
  overflow ??= takeReserve();
  // The gap keeps the pieces apart even if the target ends where the reserve begins.
  lengths.push(Math.min(overflow.bytes - 1, PIECE_BYTES));
  offsets.push(Number(overflow.address) + 1 - address);
  const datatype = committed(mpi.MPI_Type_create_hindexed(
    lengths.length,
    Int32Array.from(lengths),
    BigInt64Array.from(offsets, BigInt),
    MPI.BYTE,
    made.pointer,
  ));
  guards.set(address, { bytes, datatype });
  return datatype;
}

function forgetGuards(): void {
  for (const { datatype } of guards.values()) release(datatype);
  guards.clear();
}

export function releaseGuards(): void {
  forgetGuards();
  if (overflow) returnReserve(overflow, Infinity);
  overflow = undefined;
}
