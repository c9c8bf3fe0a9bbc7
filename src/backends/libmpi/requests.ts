// The requests that libmpi is working on, all polled with one MPI_Testsome.

import { viewsAmong } from "../../core/buffers.ts";
import { watch } from "../../runtime/progress.ts";
import { Task } from "../../runtime/task.ts";
import {
  abi,
  answer,
  errorClass,
  libraryError,
  MPI,
  mpi,
  request,
  Slot,
  status,
} from "./library.ts";

/** A task that ends with one request of libmpi. */
export abstract class LibraryTask<T> extends Task<T> {
  /** Its index in the table of requests, or -1. */
  place = -1;

  /** Called with the request's error code, when the `status` slot describes it. */
  abstract ended(code: number): void;
}

/** A request that has no result. It holds whatever libmpi may touch until it ends. */
export class Transfer extends LibraryTask<void> {
  readonly #subject: { describe(): string };
  /** An array, or a list of things. */
  readonly held: unknown;

  constructor(subject: { describe(): string }, held: unknown) {
    super();
    this.#subject = subject;
    this.held = held;
  }

  describe(): string {
    return this.#subject.describe();
  }

  override buffers(): ArrayBufferView[] {
    return viewsAmong(...[this.held].flat());
  }

  ended(code: number): void {
    if (code === 0) this.resolve();
    else this.reject(libraryError(code, `complete ${this.describe()}`));
  }
}

const tasks: LibraryTask<unknown>[] = [];
let handles: Slot, indices: Slot, statuses: Slot;
let capacity = 0;
/** The size of a request, in ints. */
let width = 0;
let stopWatching: (() => void) | undefined;

function grow(): void {
  const old = capacity > 0 ? handles.ints : [];
  width = abi.handleType === "i32" ? 1 : 2;
  capacity = Math.max(2 * capacity, 16);
  handles = new Slot(capacity * width);
  handles.ints.set(old);
  indices = new Slot(capacity);
  statuses = new Slot(capacity * abi.status.size);
}

function copyHandle(to: Int32Array, toPlace: number, from: Int32Array, fromPlace: number): void {
  for (let i = 0; i < width; i++) to[toPlace * width + i] = from[fromPlace * width + i]!;
}

/** Ties a task to the request that a call, which returned `code`, has left in the `request` slot. */
export function track<T extends LibraryTask<unknown>>(code: number, task: T): T {
  if (code !== 0) throw libraryError(code, `start ${task.describe()}`);
  if (tasks.length === capacity) grow();
  task.place = tasks.push(task) - 1;
  copyHandle(handles.ints, task.place, request.ints, 0);
  stopWatching ??= watch(poll);
  return task;
}

function remove(task: LibraryTask<unknown>): void {
  const last = tasks.pop()!;
  if (last !== task) {
    copyHandle(handles.ints, task.place, handles.ints, last.place);
    tasks[last.place = task.place] = last;
  }
  task.place = -1;
  if (tasks.length > 0) return;
  stopWatching?.();
  stopWatching = undefined;
}

/**
 * libmpi moves a long message one fragment per poll and does not say so. A poll that took this many
 * milliseconds counts as progress, or the rank would nap between fragments.
 */
const BUSY_POLL = 0.004;
/** Reading the clock costs as much as a poll, so it is left alone while a wait is young. */
const UNTIMED_POLLS = 64;
let fruitlessPolls = 0;

/** Lets libmpi advance, ends the tasks whose requests have ended, and says whether any moved. */
export function poll(): boolean {
  const timed = ++fruitlessPolls > UNTIMED_POLLS && tasks.length <= 64;
  const start = timed ? performance.now() : 0;
  const code = mpi.MPI_Testsome(
    tasks.length,
    handles.pointer,
    answer.pointer,
    indices.pointer,
    statuses.pointer,
  );
  const count = answer.ints[0]!;
  if (code !== 0 && errorClass(code) !== MPI.ERR_IN_STATUS) throw libraryError(code, "communicate");
  if (count <= 0) return timed && performance.now() - start > BUSY_POLL;
  fruitlessPolls = 0;
  const ended: LibraryTask<unknown>[] = [], { ints } = statuses, { size, error } = abi.status;
  for (let i = 0; i < count; i++) ended.push(tasks[indices.ints[i]!]!);
  for (const task of ended) remove(task);
  for (let i = 0; i < count; i++) {
    for (let field = 0; field < size; field++) status.ints[field] = ints[i * size + field]!;
    ended[i]!.ended(code === 0 ? 0 : status.ints[error]!);
  }
  return true;
}

/** A withdrawal needs no other rank, but a network card may take this many milliseconds over it. */
const CANCEL_TIME = 20;

/** Withdraws a receive, and says whether it could. One that had been matched may end here. */
export function cancelReceive(task: LibraryTask<unknown>): boolean {
  if (task.place < 0) return false;
  copyHandle(request.ints, 0, handles.ints, task.place);
  mpi.MPI_Cancel(request.pointer);
  for (const deadline = performance.now() + CANCEL_TIME; performance.now() < deadline;) {
    const code = mpi.MPI_Test(request.pointer, answer.pointer, status.pointer);
    if (code === 0 && answer.ints[0] === 0) continue;
    remove(task);
    if (wasCancelled()) return true;
    task.ended(code);
    break;
  }
  return false;
}

/** Whether the request that the `status` slot describes was withdrawn. */
export function wasCancelled(): boolean {
  mpi.MPI_Test_cancelled(status.pointer, answer.pointer);
  return answer.ints[0] !== 0;
}

/** The requests that have not ended. */
export function pendingTasks(): Task[] {
  return [...tasks];
}
