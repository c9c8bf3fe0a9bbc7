// What every back end provides: one half for the thread that launches, and one for each rank.

import type { Channel } from "../calls/channel.ts";
import type { MpiError } from "../core/errors.ts";
import type { MemoryPolicy } from "../cuda/policy.ts";

export type BackendName = Channel["backend"];

/** A launch or pool, as its back end sees it. */
export interface Tenant {
  /** `stall` is the milliseconds after which a wait is warned of. */
  readonly setup: { readonly stall: number; readonly check: boolean };
  /** Whether its ranks are loading or in a call. */
  readonly busy: boolean;
  /** Set once it is closed. */
  readonly ended: unknown;
  /** The exit code that its ranks set before they ended in order, or 0. */
  readonly exitCode: number;
  /** Tells its ranks to end, before it returns. */
  close(): unknown;
}

/** Whether ranks in other languages may be in the job. Undefined leaves it to be found out. */
export type Peers = "ours" | "any" | undefined;

export interface LauncherBackend {
  /** This process's place in the world. Undefined if all ranks are its threads. */
  readonly place: { readonly rank: number; readonly size: number } | undefined;
  /** The memory kinds that were requested of whoever started this process. */
  readonly requestedKinds: string | undefined;
  /** Has `start` start the ranks, once they may. It passes `handover` on to `joinBackend`. */
  admit<T extends Tenant>(isPool: boolean, start: (handover: unknown) => T): Promise<T>;
  /** For a back end whose other ranks learn of a failure only if the process ends. */
  abort?(error: MpiError): never;
}

/** What the checker needs to find a deadlock among ranks that share no memory. */
export interface Soundings {
  /** Sends text to a rank of the world. It never waits, and counts as none of the job's traffic. */
  tell(dest: number, text: string): void;
  /** The next text that has come. */
  hear(): string | undefined;
  /** Undefined while this rank has work that will end with no further call by any rank. */
  read(): Reading | undefined;
}

export interface Reading {
  /** Over all ranks it adds up to 0 only if nothing is on its way. */
  readonly balance: number;
  /** It grows with everything that this rank sends or takes in. */
  readonly steps: number;
}

export interface RankBackend {
  /** Left out if the back end finds deadlocks by itself, or cannot be checked. */
  readonly soundings?: Soundings;
  /** Called again, after a reset, when a pool recovers. */
  joinWorld(policy: MemoryPolicy): Channel;
  /** Called before the rank's function, with the shared buffers in its arguments. */
  beginCall?(shared: readonly ArrayBufferView[]): void;
  /**
   * Called when the rank's function has returned. It drops the messages and receives that are left,
   * and throws if the call has failed after all.
   */
  endCall(last: boolean): void;
  /** Called before the thread ends, unless the job has failed. */
  leave?(): void;
}
