// A rank's part in the mpi back end, whoever else is in the job.

import { rankState } from "../../runtime/rank_state.ts";
import type { RankBackend } from "../backend.ts";
import { LEAVE } from "./blocking.ts";
import { releasePageType } from "./datatypes.ts";
import { job, MPI, placeIn } from "./library.ts";
import { blocking } from "./library_comm.ts";
import { watchSharedArgs } from "./shared_args.ts";
import { freeAllWindows } from "./windows/reclaim.ts";

export async function joinJob(): Promise<RankBackend> {
  const { rank, size } = placeIn(MPI.COMM_WORLD);
  rankState.rank = rank;
  rankState.localRank = job.localRank;
  const { backend } =
    await (job.duplicates ? import("./checked/rank.ts") : import("./raw/rank.ts"));
  let checkArgs: (() => void) | undefined;
  return {
    soundings: backend.soundings,
    joinWorld: backend.joinWorld,
    beginCall(shared): void {
      checkArgs = size > 1 && shared.length > 0 ? watchSharedArgs(shared) : undefined;
    },
    endCall(last): void {
      checkArgs?.();
      backend.endCall(last);
    },
    leave(): void {
      blocking.enter(LEAVE);
      freeAllWindows();
      backend.leave!();
      releasePageType();
      blocking.leave();
      Atomics.store(job.left, 0, 1);
      Atomics.notify(job.left, 0);
    },
  };
}
