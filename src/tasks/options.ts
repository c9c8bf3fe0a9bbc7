// The public shapes of tasks.

import type { Communicator } from "../comm/communicator.ts";
import type { ChunkOptions } from "../comm/options.ts";

/**
 * The parameters of a task's function: a plain export, which is given no communicator. In a pool
 * that was given no module type, they may be anything.
 */
export type TaskArgs<F> = F extends (...args: infer A) => unknown
  ? A extends [Communicator, ...infer Rest] ? unknown[] extends Rest ? unknown[] : A : A
  : never;

/** The input of a map or a stream. */
export type Items<T> = Iterable<T> | AsyncIterable<T>;

/** Options of a task. */
export interface TaskOptions {
  /** Rejects the task with ABORTED. One that has not started never does. */
  signal?: AbortSignal;
  /** Milliseconds that one task may run, from its start, before it rejects with TIMEOUT. */
  timeout?: number;
  /** How often a task is tried again after its rank was lost. Default 0. */
  retries?: number;
}

/** Options of a map or a stream. `timeout` and `retries` hold for each item. */
export interface MapOptions extends TaskOptions, ChunkOptions {}

/** A pool's counts of tasks. Each item of a map or a stream is one, and a `run` is none. */
export interface PoolStats {
  /** Accepted, or read from an input, and not yet started. */
  queued: number;
  /** Started and not yet settled. */
  running: number;
  /** Settled with a result. */
  completed: number;
  /** Thrown, aborted, timed out or lost with a rank. */
  failed: number;
  /** How many times a rank has been given a new thread. */
  replacedRanks: number;
}
