// Communicators of libmpi: making and freeing them, and what its collectives need of one.

import type { Handle } from "../../../ffi/mpi/library.ts";
import { cString } from "../../../ffi/mpi/linker.ts";
import type { Call } from "../../calls/call.ts";
import type { Derivation } from "../../calls/channel.ts";
import { DUP, SPLIT_SHARED } from "../../calls/operations.ts";
import type { CollectiveOrder } from "../../calls/order.ts";
import { NONE, packWord } from "../../calls/signature.ts";
import { UINT8 } from "../../core/element_types.ts";
import { ASSERTED_KEY } from "../../core/memory_kinds.ts";
import { jobStopped } from "../../runtime/job.ts";
import type { Steps } from "../../runtime/steps.ts";
import { Blocking } from "./blocking.ts";
import { check, job, made, MAX_INFO_VALUE, MPI, mpi } from "./library.ts";

/** Every call of libmpi that can wait for another rank is made between `enter` and `leave`. */
export const blocking: Blocking = new Blocking(job.blocking);

export interface LibraryComm {
  readonly rank: number;
  readonly size: number;
  readonly comm: Handle;
  readonly order: CollectiveOrder;
  /** Whether some of its ranks are known not to be ours. */
  hasStrangers(): boolean;
  /** A number for the next gatherv, which no earlier one on this handle has had. */
  nextGatherv?(): number;
  /** Makes `sendPart` and `recvPart` usable, where they are not. Collective the first time. */
  openParts?(call: Call): Steps;
}

/** An info with the assertion, widened by the host memory that scalars and staged data are in. */
export function infoAsserting(kinds: string | undefined): Handle {
  check(mpi.MPI_Info_create(made.pointer), "make an info");
  const info = made.handle;
  if (kinds === undefined) return info;
  const entries = kinds.split(",").map((entry) => entry.trim()).filter(Boolean);
  const value = [...new Set([...entries, "system"])].join();
  if (value.length > MAX_INFO_VALUE) return info;
  check(mpi.MPI_Info_set(info, cString(ASSERTED_KEY), cString(value)), `pass on ${ASSERTED_KEY}`);
  return info;
}

export function freeInfo(info: Handle): void {
  made.handle = info;
  mpi.MPI_Info_free(made.pointer);
}

function groupOf(comm: Handle): Handle {
  check(mpi.MPI_Comm_group(comm, made.pointer), "get a communicator's group");
  return made.handle;
}

function freeGroups(...groups: Handle[]): void {
  for (made.handle of groups) mpi.MPI_Group_free(made.pointer);
}

/** The world's numbers for the first `count` ranks of a communicator. */
export function worldRanksOf(comm: Handle, count: number): Int32Array {
  const own = groupOf(comm), world = groupOf(MPI.COMM_WORLD);
  const ranks = new Int32Array(count).map((_, rank) => rank), found = new Int32Array(count);
  check(mpi.MPI_Group_translate_ranks(own, count, ranks, world, found), "list a group");
  freeGroups(own, world);
  return found;
}

/** Open MPI sends with it among the user's messages, so it is the last that every library has. */
export const SUBSET_TAG = 32767;

/** Returns libmpi's error code, and leaves the new communicator in `made`. */
function createGroup(comm: Handle, ranks: readonly number[]): number {
  const all = groupOf(comm);
  check(mpi.MPI_Group_incl(all, ranks.length, Int32Array.from(ranks), made.pointer), "subset");
  const chosen = made.handle,
    code = mpi.MPI_Comm_create_group(comm, chosen, SUBSET_TAG, made.pointer);
  const created = made.handle;
  freeGroups(all, chosen);
  made.handle = created;
  return code;
}

/** Collective. Giving a split its info is collective too, so it needs all ranks to be ours. */
export function deriveComm(
  comm: Handle,
  { name, color, key, whole, among, policy }: Derivation,
  isAllOurs: boolean,
): Handle | undefined {
  const info = infoAsserting(policy.info.get(ASSERTED_KEY));
  blocking.enter(packWord(name, true, UINT8, NONE, NONE));
  try {
    // Unlike MPI_Comm_dup, this passes on no assertion of the parent's.
    const code = whole
      ? mpi.MPI_Comm_dup_with_info(comm, info, made.pointer)
      : among
      ? createGroup(comm, among)
      : name === SPLIT_SHARED
      ? mpi.MPI_Comm_split_type(comm, MPI.COMM_TYPE_SHARED, key | 0, MPI.INFO_NULL, made.pointer)
      : mpi.MPI_Comm_split(comm, (color ?? MPI.UNDEFINED) | 0, key | 0, made.pointer);
    check(code, name.name);
    if (color === undefined) return undefined;
    const derived = made.handle;
    if (!whole && isAllOurs) check(mpi.MPI_Comm_set_info(derived, info), name.name);
    return derived;
  } finally {
    freeInfo(info);
    blocking.leave();
  }
}

/** Collective, on a communicator that has just been made, so that no rank is long in coming. */
export function holdsForAny(comm: Handle, holds: boolean): boolean {
  const any = new Int32Array(1);
  blocking.enter(packWord(DUP, true, UINT8, NONE, NONE));
  const code = mpi.MPI_Allreduce(Int32Array.of(+holds), any, 1, MPI.INT32_T, MPI.MAX, comm);
  blocking.leave();
  check(code, "make a communicator");
  return any[0] === 1;
}

/** Once a job has failed, the launching thread may be in MPI_Abort. */
export function freeComm(comm: Handle): void {
  if (jobStopped() && !blocking.isInside) return;
  made.handle = comm;
  mpi.MPI_Comm_free(made.pointer);
}
