// A rank's part in a job that may have ranks in other languages. Neither joining nor leaving communicates.

import { after } from "../../../core/timers.ts";
import { jobStopped } from "../../../runtime/job.ts";
import { progress } from "../../../runtime/progress.ts";
import { rankState } from "../../../runtime/rank_state.ts";
import { releaseBounce } from "./bounce.ts";
import { openChannels, RawChannel } from "./channel.ts";
import { releaseGuards } from "./guards.ts";
import { isOpenMpi, job, nap } from "../library.ts";
import { abandonOutbox, sweepOutbox } from "./outbox.ts";
import { Receive } from "./receive.ts";
import { pendingTasks, poll } from "../requests.ts";
import { releaseReserves } from "./reserve.ts";
import { dropPendingReceives } from "../../../runtime/request.ts";
import type { RankBackend } from "../../backend.ts";

/** After this many ms, a rank that is waiting to leave says why. */
const PATIENCE = 3000;
/** Open MPI goes on sending inside MPI_Finalize, so after this many ms it is left to do so. */
const OPEN_MPI_PATIENCE = 200;

const world = RawChannel.world(job.serial);

export const backend: RankBackend = {
  joinWorld: () => world,
  endCall(last: boolean): void {
    dropPendingReceives();
    if (last) { for (const channel of openChannels) channel.order.drain(); }
    else keepSending();
  },
  leave,
};

/** The requests that other ranks may be waiting for. */
function owedTasks() {
  return pendingTasks().filter((task) => !(task instanceof Receive) || task.isPartOfCollective);
}

const owedParcels = () => sweepOutbox().filter(({ dest }) => dest !== undefined);

let cancelTimer: (() => void) | undefined;

/** libmpi sends only while it is called, so an idle pool calls it until nothing is owed. */
function keepSending(): void {
  cancelTimer?.();
  if (jobStopped()) return;
  progress();
  if (owedParcels().length + owedTasks().length === 0) return;
  cancelTimer = after(1, keepSending);
}

/** Finishes what libmpi would otherwise go on doing in this thread's memory. */
function leave(): void {
  cancelTimer?.();
  for (const task of pendingTasks()) if (task instanceof Receive) task.cancel();
  const start = performance.now();
  for (let warned = false;;) {
    const waited = performance.now() - start, tasks = pendingTasks();
    const parcels = isOpenMpi() && waited > OPEN_MPI_PATIENCE ? [] : owedParcels();
    if (tasks.length + parcels.length === 0) break;
    if (waited > PATIENCE && !warned) {
      const first = tasks[0]?.describe() ??
        `send(dest ${parcels[0]!.dest}, tag ${parcels[0]!.tag})`;
      const rest = tasks.length + parcels.length - 1, others = rest > 0 ? ` and ${rest} more` : "";
      console.warn(`mpi4deno: warning: rank ${rankState.rank} cannot end before ${first}${others}`);
      warned = true;
    }
    if (!(tasks.length > 0 && poll()) && waited > 1) nap(0.05);
  }
  abandonOutbox();
  for (const channel of openChannels) channel.free();
  releaseGuards();
  releaseBounce();
  releaseReserves();
}
