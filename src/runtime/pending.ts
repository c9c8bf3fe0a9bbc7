// This rank's unfinished requests, which every library call advances.

import * as job from "./job.ts";
import * as advancing from "./progress.ts";
import type { Task } from "./task.ts";

const { throwIfStopped } = job;
const { progress } = advancing;

/** What makes requests, and is told when the last of them ends. */
export interface Owner {
  requests: number;
  onIdle(): void;
}

/** Turns a task's value into the request's, when it ends. `release` runs even if it failed. */
export interface Completion<V = unknown, T = unknown> {
  finish(value: V): T;
  release?(): void;
}

/** Lists the unfinished requests, which keeps their buffers alive. Each knows its place here. */
export const pending: { readonly task: Task; place: number }[] = [];

export const activity = {
  /** How many of the pending requests are receives. */
  receives: 0,
  combining: false,
  /** Library calls since the last that advanced the requests. */
  calls: 0,
};

/** Runs a user's reduction, which is called in the middle of the library's own work. */
export function withoutCommunication<T>(combine: () => T): T {
  activity.combining = true;
  try {
    return combine();
  } finally {
    activity.combining = false;
    // It may have taken so long that the heap now serves another call.
    throwIfDismissed();
  }
}

function throwIfDismissed(): void {
  if (job.isDismissed()) throw job.stopError();
}

/** Progress from there would enter the call that is running `combine` a second time. */
export function refuseInCombine(): never {
  throw new TypeError("Cannot communicate inside combine; only compute there");
}

/** Progress may look at every request, so past this many a call makes only its share of one. */
const REQUESTS_PER_CALL = 64;

/** Starts a library call: fails if the job has stopped, and advances pending requests. */
export function enterLibrary(): void {
  if (activity.combining) refuseInCombine();
  if (pending.length === 0 || ++activity.calls * REQUESTS_PER_CALL < pending.length) {
    return throwIfStopped();
  }
  activity.calls = 0;
  progress();
}

const described = new WeakSet<Task>();

/** Describes the pending requests that no earlier call has described. */
export function newlyPendingRequests(): string[] {
  const tasks = pending.map(({ task }) => task).filter((task) => !described.has(task));
  for (const task of tasks) described.add(task);
  return tasks.map((task) => task.describe());
}

/** Fails every pending request, in a job that has stopped. */
export function rejectPendingRequests(error: unknown): void {
  for (const { task } of [...pending]) task.reject(error);
}
