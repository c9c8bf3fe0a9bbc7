import type { Handle } from "../../../ffi/mpi/library.ts";
import type { Call } from "../../calls/call.ts";
import type { CollectiveOrder } from "../../calls/order.ts";
import type { Steps } from "../../runtime/steps.ts";

/** One communicator of libmpi, as its collectives need it. */
export interface LibraryComm {
  readonly rank: number;
  readonly size: number;
  readonly comm: Handle;
  readonly order: CollectiveOrder;
  /** A number for the next gatherv, which no earlier one on this handle has had. */
  nextGatherv(): number;
  /** Makes `sendPart` and `recvPart` usable. Collective the first time. */
  openParts(call: Call): Steps;
}
