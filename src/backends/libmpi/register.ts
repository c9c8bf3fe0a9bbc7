// The launcher's key-value store, in which each of our ranks signs before MPI starts. Starting
// waits for every process, so afterwards a missing name means a rank of another kind.

import { MAX_PORT_NAME } from "../../../ffi/mpi/abis.ts";
import { launcherVariable } from "../../../ffi/mpi/environment.ts";
import { cString } from "../../../ffi/mpi/linker.ts";
import { converse } from "../../../ffi/mpi/system.ts";
import type { Register } from "./handover.ts";
import type { Launcher } from "./launcher.ts";
import { isOpenMpi, made, MPI, mpi, Slot } from "./library.ts";

const keyOf = (rank: number | string) => `mpi4deno-${rank}`;

function signWithHydra(): Register | undefined {
  const descriptor = Number(launcherVariable("PMI_FD")), rank = launcherVariable("PMI_RANK");
  const version = launcherVariable("MPIR_CVAR_PMI_VERSION") ?? "1";
  if (!(descriptor > 2) || rank === undefined || version !== "1") return undefined;
  if (!converse(descriptor, "cmd=init pmi_version=1 pmi_subversion=1").includes("rc=0")) return;
  const job = /kvsname=(\S+)/.exec(converse(descriptor, "cmd=get_my_kvsname"))?.[1];
  const put = job && converse(descriptor, `cmd=put kvsname=${job} key=${keyOf(rank)} value=1`);
  return put?.includes("rc=0") ? { job: job!, descriptor } : undefined;
}

let session: Slot | undefined;

/** A session lets a name be published before MPI_Init. Open MPI 4 has none. */
function signWithOpenMpi(): Register | undefined {
  const job = launcherVariable("PMIX_NAMESPACE"), rank = launcherVariable("PMIX_RANK");
  if (!mpi.MPI_Session_init || !job || !rank) return undefined;
  const opened = new Slot(2);
  mpi.MPI_Info_create(made.pointer);
  for (const key of ["thread_level", "mpi_thread_support_level"]) {
    mpi.MPI_Info_set(made.handle, cString(key), cString("MPI_THREAD_SERIALIZED"));
  }
  const code = mpi.MPI_Session_init(made.handle, MPI.ERRORS_RETURN, opened.pointer);
  mpi.MPI_Info_free(made.pointer);
  if (code !== 0) return undefined;
  session = opened;
  const service = cString(`${job}-${keyOf(rank)}`);
  return mpi.MPI_Publish_name(service, MPI.INFO_NULL, cString("1")) === 0 ? { job } : undefined;
}

/** Signs, if this launcher and library have a way to. MPI must not have started. */
export function sign(launcher: Launcher | undefined): Register | undefined {
  if (launcher?.size === 1) return undefined;
  if (isOpenMpi()) return launcher?.name === "Open MPI" ? signWithOpenMpi() : undefined;
  return launcher?.name === "Hydra" ? signWithHydra() : undefined;
}

/** Lets go of what signing needed, once MPI has started. */
export function endSigning(): void {
  if (session) mpi.MPI_Session_finalize!(session.pointer);
  session = undefined;
}

export function hasSigned({ job, descriptor }: Register, rank: number): boolean {
  if (descriptor !== undefined) {
    return converse(descriptor, `cmd=get kvsname=${job} key=${keyOf(rank)}`).includes("rc=0");
  }
  const port = new Uint8Array(MAX_PORT_NAME);
  return mpi.MPI_Lookup_name(cString(`${job}-${keyOf(rank)}`), MPI.INFO_NULL, port) === 0;
}
