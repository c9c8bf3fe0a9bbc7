// Which communicators of a shared job have ranks that are not ours.

import type { Handle } from "../../../../ffi/mpi/library.ts";
import { check, job, made, MPI, mpi } from "../library.ts";
import { hasSigned } from "../register.ts";

const signatures = new Map<number, boolean>();

function worldRanksOf(comm: Handle, size: number): Int32Array {
  const [own, world] = [comm, MPI.COMM_WORLD].map((each) => {
    check(mpi.MPI_Comm_group(each, made.pointer), "get a communicator's group");
    return made.handle;
  }) as [Handle, Handle];
  const ranks = new Int32Array(size).map((_, rank) => rank), found = new Int32Array(size);
  check(mpi.MPI_Group_translate_ranks(own, size, ranks, world, found), "list a group");
  for (made.handle of [own, world]) mpi.MPI_Group_free(made.pointer);
  return found;
}

/** False also where there is no way to tell. */
export function findStrangers(comm: Handle, size: number): boolean {
  const { register } = job;
  if (!register || comm === MPI.COMM_WORLD) return register !== undefined;
  return worldRanksOf(comm, size).some((rank) => {
    if (!signatures.has(rank)) signatures.set(rank, hasSigned(register, rank));
    return !signatures.get(rank);
  });
}
