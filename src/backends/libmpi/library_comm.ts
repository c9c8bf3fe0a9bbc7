// Communicators of libmpi: making and freeing them, and what its collectives need of one.

import type { Handle } from "../../../ffi/mpi/library.ts";
import { cString } from "../../../ffi/mpi/linker.ts";
import type { Call } from "../../calls/call.ts";
import type { Derivation } from "../../calls/channel.ts";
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
function infoAsserting(kinds: string | undefined): Handle {
  check(mpi.MPI_Info_create(made.pointer), "make an info");
  const info = made.handle;
  if (kinds === undefined) return info;
  const entries = kinds.split(",").map((entry) => entry.trim()).filter(Boolean);
  const value = [...new Set([...entries, "system"])].join();
  if (value.length > MAX_INFO_VALUE) return info;
  check(mpi.MPI_Info_set(info, cString(ASSERTED_KEY), cString(value)), `pass on ${ASSERTED_KEY}`);
  return info;
}

/** Collective. Giving a split its info is collective too, so it needs all ranks to be ours. */
export function deriveComm(
  comm: Handle,
  { name, color, key, whole, policy }: Derivation,
  isAllOurs: boolean,
): Handle | undefined {
  const info = infoAsserting(policy.info.get(ASSERTED_KEY));
  blocking.enter(packWord(name, true, UINT8, NONE, NONE));
  try {
    // Unlike MPI_Comm_dup, this passes on no assertion of the parent's.
    const code = whole
      ? mpi.MPI_Comm_dup_with_info(comm, info, made.pointer)
      : mpi.MPI_Comm_split(comm, (color ?? MPI.UNDEFINED) | 0, key | 0, made.pointer);
    check(code, name.name);
    if (color === undefined) return undefined;
    const derived = made.handle;
    if (!whole && isAllOurs) check(mpi.MPI_Comm_set_info(derived, info), name.name);
    return derived;
  } finally {
    made.handle = info;
    mpi.MPI_Info_free(made.pointer);
    blocking.leave();
  }
}

/** Once a job has failed, the launching thread may be in MPI_Abort. */
export function freeComm(comm: Handle): void {
  if (jobStopped() && !blocking.isInside) return;
  made.handle = comm;
  mpi.MPI_Comm_free(made.pointer);
}
