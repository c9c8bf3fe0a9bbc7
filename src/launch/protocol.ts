// What the launcher and its ranks' threads say to each other.

import type { MessagePort } from "node:worker_threads";
import type { BackendName } from "../backends/backend.ts";
import type { PackedError } from "../core/packed_error.ts";
import type { ThreadSetup } from "../runtime/rank_state.ts";
import type { TaskLink } from "../tasks/shared.ts";
import type { Sealed } from "../comm/parcel.ts";

/** A rank's `workerData.mpi4deno`. */
export interface RankSetup extends ThreadSetup {
  /** The entry module's URL, so that a second copy of the library in the thread stays idle. */
  readonly entry: string;
  readonly module: string;
  readonly backend: BackendName;
  /** The world's `mpi_memory_alloc_kinds`. */
  readonly provided: string;
  readonly allocConf: string | undefined;
  readonly tagOutput: boolean;
  readonly isPool: boolean;
  /** The launcher's `Deno.args`. */
  readonly programArgs: readonly string[];
  /** The modules that were loading, in the ranks above this one, when each started the next. */
  readonly loadingAbove: readonly string[];
  /** For orders and reports. `parentPort` is left to the user's code. */
  readonly port: MessagePort;
  /** Shared, and indexed by `Ending`. Unlike a report, it can be read as the process exits. */
  readonly ending: Int32Array;
  /** Shared. This thread's `Stage`. */
  readonly stage: Int32Array;
  /** Without FFI: where relays arrive. It has no listener, so it can be read while blocked. */
  readonly mail?: MessagePort;
  readonly trace: SharedArrayBuffer | undefined;
  /** What the back end's two halves tell each other. */
  readonly handover?: unknown;
}

/** The words that tell how far a job's threads have come in ending. */
export const enum Ending {
  /** 1 once the launcher has ordered them to close. */
  Ordered,
  /** The first exit code other than 0 that one of them had set. */
  ExitCode,
  Length,
}

/** Whether a thread has begun to end, and whether it has done all that its end calls for. */
export const enum Stage {
  Working,
  Begun,
  Done,
}

/** Hears a port's messages. `port.on` would search each one for ports, which costs 1 µs. */
export function listen<T>(port: MessagePort, hear: (message: T) => void): void {
  port.addEventListener("message", (event) => hear((event as MessageEvent<T>).data));
  port.start();
}

export interface RunOrder {
  type: "run";
  name: string;
  args: Sealed;
  /** The heap has been wiped since the last call, which failed. */
  reset: boolean;
  /** No call will follow. */
  last: boolean;
}

/** One rank's SharedArrayBuffer, on its way to thread `to`. */
export interface Relay {
  type: "relay";
  to: number;
  id: number;
  buffer: SharedArrayBuffer;
}

export type Order =
  | RunOrder
  /** Asks for "halted" once the rank's call has ended and it will leave the heap alone. */
  | { type: "halt"; callFailed: boolean }
  | { type: "serve"; link: TaskLink }
  /** Another thread has the rank, so this one is to end as soon as it can. */
  | { type: "dismiss" }
  | { type: "close"; failed: boolean };

export type Report =
  | Relay
  | { type: "loaded"; functions: string[] }
  /** It also speaks for `others` ranks, which returned undefined and send nothing. */
  | { type: "returned"; value: Sealed; others: number }
  /** Only the first failure of a call is reported. */
  | { type: "failed"; rank: number; error: PackedError; shared: boolean }
  /** The thread is ending between calls, after it has served tasks. */
  | { type: "lost"; error: PackedError }
  | { type: "reported"; rank: number; value: Sealed }
  | { type: "halted" };
