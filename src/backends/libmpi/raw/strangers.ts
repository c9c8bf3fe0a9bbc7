// Which communicators of a shared job have ranks that are not ours.

import type { Handle } from "../../../../ffi/mpi/library.ts";
import { job, MPI } from "../library.ts";
import { worldRanksOf } from "../library_comm.ts";
import { hasSigned } from "../register.ts";

const signatures = new Map<number, boolean>();

/** False also where there is no way to tell. */
export function findStrangers(comm: Handle, size: number): boolean {
  const { register } = job;
  if (!register || comm === MPI.COMM_WORLD) return register !== undefined;
  return worldRanksOf(comm, size).some((rank) => {
    if (!signatures.has(rank)) signatures.set(rank, hasSigned(register, rank));
    return !signatures.get(rank);
  });
}
