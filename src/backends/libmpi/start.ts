// Starting MPI, once in a process, with the library that belongs to the launcher.

import { defaultVariable, launcherVariable } from "../../../ffi/mpi/environment.ts";
import { GlobalLibrary } from "../../../ffi/mpi/linker.ts";
import { MpiError } from "../../core/errors.ts";
import type { Register } from "./handover.ts";
import { claimRank, type Launcher } from "./launcher.ts";
import { answer, check, isOpenMpi, libmpi, MPI, mpi, placeIn } from "./library.ts";
import { endSigning, sign } from "./register.ts";

function strangerError(launcher: Launcher, finding: string): MpiError {
  const advice = launcher.name === "Slurm"
    ? "give srun the --mpi option that this library needs (pmix or pmi2), or set $MPI4DENO_LIBMPI to another"
    : "set $MPI4DENO_LIBMPI to the library that belongs to this launcher";
  const started = launcher.size === undefined ? "this process" : `${launcher.size} ranks`;
  return new MpiError(
    "MPI",
    `Cannot launch: ${launcher.name} started ${started}, but ${libmpi.path} (${libmpi.version}) ${finding}; ${advice}`,
  );
}

/** A library that does not understand its launcher makes each process a world of its own. */
function isWholeJob({ name, size }: Launcher, found: number): boolean {
  if (size === undefined) return found > 1;
  // Slurm counts only one part of a heterogeneous step.
  return name === "Slurm" ? found >= size : found === size;
}

/** Sets what cures the known faults of libraries, unless the user has. */
function applyRemedies(launcher: Launcher | undefined): void {
  // PMIx's default store must be mapped at one address, where V8 now and then has memory already.
  defaultVariable("PMIX_MCA_gds", "hash");
  // Between hosts, an MPI_Irecv from any source takes a short message that has come, and never ends.
  if (libmpi.version.startsWith("MPICH 5.0.") && launcher?.localSize !== launcher?.size) {
    defaultVariable("UCX_RNDV_THRESH", "0");
  }
  // Where UCX is of no use, its one-sided component prints an error for every window that is made.
  const needsNoUcx = launcher?.localSize === launcher?.size ||
    launcherVariable("OMPI_MCA_pml") === "ob1";
  if (libmpi.version.startsWith("Open MPI 5.") && needsNoUcx) {
    defaultVariable("OMPI_MCA_osc", "^ucx");
  }
  // Cray's MPI_Init aborts without the library that its compiler wrappers would have linked.
  if (launcherVariable("MPICH_GPU_SUPPORT_ENABLED") === "1" && /CRAY/i.test(libmpi.version)) {
    new GlobalLibrary("libmpi_gtl_cuda.so");
  }
}

/** Returns where this rank has signed, if it could. */
export function startMpi(launcher: Launcher | undefined): Register | undefined {
  mpi.MPI_Initialized(answer.pointer);
  if (answer.ints[0]) {
    throw new MpiError(
      "UNSUPPORTED",
      `Cannot launch: another thread or library has started ${libmpi.path}; launch from one thread only, or pass backend: "threads"`,
    );
  }
  // Such a library would end the process without a word of which it is.
  if (launcher?.name === "Open MPI" && !isOpenMpi() && !libmpi.find("PMIx_Init")) {
    throw strangerError(launcher, "does not speak PMIx");
  }
  applyRemedies(launcher);
  const register = sign(launcher);
  check(mpi.MPI_Init_thread(null, null, MPI.THREAD_SERIALIZED, answer.pointer), "start MPI");
  const granted = answer.ints[0]!;
  for (const comm of [MPI.COMM_WORLD, MPI.COMM_SELF]) {
    check(mpi.MPI_Comm_set_errhandler(comm, MPI.ERRORS_RETURN), "start MPI");
  }
  endSigning();
  const { size } = placeIn(MPI.COMM_WORLD);
  if (launcher && !isWholeJob(launcher, size)) {
    mpi.MPI_Finalize();
    throw strangerError(launcher, `sees ${size}`);
  }
  if (granted < MPI.THREAD_SERIALIZED) {
    mpi.MPI_Finalize();
    throw new MpiError(
      "UNSUPPORTED",
      `Cannot launch: ${libmpi.path} (${libmpi.version}) does not grant MPI_THREAD_SERIALIZED; use a build with thread support`,
    );
  }
  claimRank();
  return register;
}
