// What the launcher and its ranks' threads say to each other.

import type { MessagePort } from "node:worker_threads";
import type { BackendName } from "../backends/backend.ts";
import type { ThreadSetup } from "../runtime/rank_state.ts";
import type { PackedError } from "./packed_error.ts";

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
  /** Without FFI: where relays arrive. Unlike the parent's port, it can be read while blocked. */
  readonly mail?: MessagePort;
  readonly trace: SharedArrayBuffer | undefined;
  /** What the back end's two halves tell each other. */
  readonly handover?: unknown;
}

/**
 * A list of a user's values, alone in a Set. Deno searches each message for ports, at 0.4 µs for every element
 * of every array, but does not look inside a Set.
 */
export type Sealed = Set<readonly unknown[]>;

export const seal = (values: readonly unknown[]): Sealed => new Set([values]);
export const unseal = ([values]: Sealed): readonly unknown[] => values!;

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
  | { type: "halt" }
  | { type: "close"; failed: boolean };

export type Report =
  | Relay
  | { type: "loaded"; functions: string[] }
  /** It also speaks for `others` ranks, which returned undefined and send nothing. */
  | { type: "returned"; value: Sealed; others: number }
  /** Only the first failure of a call is reported. */
  | { type: "failed"; rank: number; error: PackedError; shared: boolean }
  | { type: "halted" };
