// Sends that never wait. Libraries let even a small MPI_Send block, so the data is copied and sent
// without blocking. The copy is the C library's, because it may outlive the rank's thread.

import type { Handle } from "../../../../ffi/mpi/library.ts";
import { viewAt } from "../../../../ffi/mpi/memory.ts";
import { NEVER_WAITS_BYTES } from "../../../calls/channel.ts";
import type { TypedArray } from "../../../core/element_types.ts";
import { MpiError } from "../../../core/errors.ts";
import * as lib from "../library.ts";

const { answer, check, mpi, native, raw, request, status } = lib;

/** A test makes Open MPI go through all sends that are held up, so only so many may be in vain. */
const FRUITLESS_TESTS = 8;

/** A send that libmpi has not finished. */
export interface Parcel {
  readonly request: readonly [number, number];
  readonly block: Deno.PointerValue;
  /** Undefined for a message to oneself. */
  readonly dest: number | undefined;
  readonly tag: number;
}

/** One block per power of two. A send that ends at once, as most do, leaves it for the next. */
const spares: Deno.PointerValue[] = new Array(32).fill(null);
let parcels: Parcel[] = [];

function allocate(bytes: number): Deno.PointerValue {
  const block = native.malloc(BigInt(bytes));
  if (block) return block;
  const held = `${parcels.length} earlier messages have not been received`;
  throw new MpiError("OUT_OF_MEMORY", `Cannot copy a message of ${bytes} bytes: ${held}`);
}

/** Sends a copy of `data` to this rank itself. `transfer` starts the send from that copy. */
export function sendToSelf(
  data: TypedArray,
  bytes: number,
  transfer: (copy: Uint8Array<ArrayBuffer>) => number,
  tag: number,
): void {
  const block = allocate(bytes), copy = viewAt(Deno.UnsafePointer.value(block), bytes);
  copy.set(new Uint8Array(data.buffer, data.byteOffset, bytes));
  check(transfer(copy), "send");
  keep(block, undefined, tag);
}

/** Sends a copy of at most NEVER_WAITS_BYTES. */
export function sendSmall(
  data: TypedArray,
  count: number,
  bytes: number,
  datatype: Handle,
  dest: number,
  tag: number,
  comm: Handle,
  toSelf: boolean,
): void {
  const sizeClass = 32 - Math.clz32(bytes | 31);
  const block = spares[sizeClass] ??= allocate(Math.min(1 << sizeClass, NEVER_WAITS_BYTES));
  native.copyIn(block, raw(data), bytes);
  check(
    mpi.isendFromPointer(block, count, datatype, dest | 0, tag, comm, request.pointer),
    "send",
  );
  if (parcels.length < FRUITLESS_TESTS && hasEnded()) return;
  spares[sizeClass] = null;
  keep(block, toSelf ? undefined : dest, tag);
}

function hasEnded(): boolean {
  check(mpi.MPI_Test(request.pointer, answer.pointer, status.pointer), "send");
  return answer.ints[0] !== 0;
}

/** Sweeping costs one test per parcel, so it waits until their number has doubled. */
let sweepAt = 8;

function keep(block: Deno.PointerValue, dest: number | undefined, tag: number): void {
  parcels.push({ request: [request.ints[0]!, request.ints[1]!], block, dest, tag });
  if (parcels.length >= sweepAt) sweepOutbox(FRUITLESS_TESTS);
}

/** Lets libmpi advance, frees the sends that have ended, and returns the others. */
export function sweepOutbox(fruitless = Infinity): readonly Parcel[] {
  parcels = parcels.filter((parcel) => {
    if (fruitless === 0) return true;
    request.ints.set(parcel.request);
    if (!hasEnded()) return fruitless-- > 0;
    native.free(parcel.block);
    return false;
  });
  sweepAt = 2 * parcels.length + 8;
  return parcels;
}

/** Leaves the unfinished sends, and their copies, to libmpi. */
export function abandonOutbox(): void {
  for (const parcel of parcels.splice(0)) {
    request.ints.set(parcel.request);
    mpi.MPI_Request_free(request.pointer);
  }
  for (const block of spares) native.free(block);
  spares.fill(null);
}
