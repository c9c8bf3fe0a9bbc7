// A fault of MPICH 5.0 that cannot be worked around from here, so the user is told how to. Over
// UCX, an MPI_Irecv from any source takes a short message that has already come, and never ends.
// Probing first does not prevent it, since a probe that finds nothing takes in more messages.

import { launcherVariable } from "../../../ffi/mpi/environment.ts";
import { rankState } from "../../runtime/rank_state.ts";
import { libmpi } from "./library.ts";

let atRisk = false;

export function assessWildcardRisk(isOneHost: boolean): void {
  atRisk = !isOneHost && libmpi.version.startsWith("MPICH 5.0.") &&
    libmpi.find("ucp_worker_create") !== null &&
    launcherVariable("MPIR_CVAR_CH4_NETMOD") !== "ofi" &&
    launcherVariable("UCX_RNDV_THRESH") !== "0";
}

/** Called when a receive from any source is posted. It warns once. */
export function warnOfWildcardRisk(): void {
  if (!atRisk) return;
  atRisk = false;
  console.warn(
    `mpi4deno: warning: rank ${rankState.rank} began a receive with no source, which ${libmpi.version} ` +
      "may never finish if its message comes from another host; name the source, or set UCX_RNDV_THRESH=0",
  );
}
