// What the library's transport allows, as far as it can be told from outside.

import { launcherVariable } from "../../../../ffi/mpi/environment.ts";
import { isOpenMpi, job } from "../library.ts";

/** Open MPI's ob1 writes a message that is too long past its target. No other layer does. */
function mayUseOb1(): boolean {
  const layers = launcherVariable("OMPI_MCA_pml");
  return !layers || layers.startsWith("^") !== layers.includes("ob1");
}

/** Two pieces would cost a network its direct transfers: too much to pay for a better message. */
export const GUARDS_TARGETS: boolean = isOpenMpi() ? mayUseOb1() : job.isOneHost;

/** Omni-Path refuses a receive of 4 GiB, and Slingshot maps all of one. Shared memory does neither. */
export const TAKES_HUGE_RECEIVES: boolean = job.isOneHost &&
  (!isOpenMpi() || launcherVariable("OMPI_MCA_pml") === "ob1");
