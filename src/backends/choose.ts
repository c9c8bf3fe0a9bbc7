// The only place that knows which back ends there are. libmpi's is loaded only by a job that uses it.

import { setup } from "../runtime/rank_state.ts";
import type { BackendName, LauncherBackend, Peers, RankBackend } from "./backend.ts";
import { detectLauncher } from "./libmpi/launcher.ts";
import type { Handover } from "./libmpi/handover.ts";
import { threadsBackend } from "./threads/rank.ts";

/** A launch from inside a rank starts threads, under a launcher too. */
export function defaultBackend(): BackendName {
  return !setup.memory && detectLauncher() ? "mpi" : "threads";
}

/** How many threads of this process are ranks, given how many ranks were asked for. */
export function threadsFor(name: BackendName, ranks: () => number): number {
  return name === "mpi" ? 1 : ranks();
}

const THREADS: LauncherBackend = {
  place: undefined,
  requestedKinds: undefined,
  admit: (_isPool, start) => Promise.resolve(start(undefined)),
};

export async function openBackend(name: BackendName, peers: Peers): Promise<LauncherBackend> {
  return name === "mpi" ? (await import("./libmpi/process.ts")).MpiProcess.open(peers) : THREADS;
}

export async function joinBackend(name: BackendName, handover: unknown): Promise<RankBackend> {
  if (name === "threads") return threadsBackend;
  // First, so that the other modules can hold the library's functions as constants.
  (await import("./libmpi/library.ts")).joinLibrary(handover as Handover);
  return (await import("./libmpi/rank.ts")).joinJob();
}
