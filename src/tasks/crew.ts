// What the scheduler needs of whoever runs a pool's threads, and what it is told in return.

import type { MpiError } from "../core/errors.ts";
import type { TaskLink } from "./shared.ts";

export interface Crew {
  /** Why no task can start for now, if every rank is overdue from a failed call. */
  readonly stalled: MpiError | undefined;
  /** Why the pool has ended, if it has. */
  readonly ended: MpiError | undefined;
  /** The failure of a call, or between calls, that the caller is told of in another way. */
  readonly failure: MpiError | undefined;
  listener: CrewListener | undefined;
  /** Returns a function's place among the module's exports, or throws if it has none. */
  checkExport(action: string, name: string): number;
  /** Has a thread take tasks, once it has loaded the module. */
  serve(thread: number, link: TaskLink): void;
  /** Gives a thread up. The listener hears of it before this returns. */
  lose(thread: number, error: MpiError): void;
}

export interface CrewListener {
  /** Whether any task has yet to settle. */
  readonly busy: boolean;
  /** A thread has been given up. Unless `onEnd` follows, a new one is loading in its place. */
  onLost(thread: number, error: MpiError): void;
  /** The pool has ended. It may be said more than once. */
  onEnd(error: MpiError): void;
}
