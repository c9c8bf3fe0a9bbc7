// A window's calls as libmpi's one-sided calls.

import type { Handle } from "../../../../ffi/mpi/library.ts";
import { isSameElement, rowWords, updated } from "../../../calls/window_memory.ts";
import type { Element, Update, WindowMemory, WindowShape } from "../../../calls/window_memory.ts";
import { copyElements, copyOf } from "../../../core/element_types.ts";
import type { ElementType, TypedArray } from "../../../core/element_types.ts";
import { foldInto } from "../../../runtime/folds.ts";
import { failJob } from "../../../runtime/job.ts";
import { ownIo } from "../../../runtime/own_io.ts";
import { pending } from "../../../runtime/pending.ts";
import { isWatching, progress, watch } from "../../../runtime/progress.ts";
import { DONE, PlainTask, type Task } from "../../../runtime/task.ts";
import { idle } from "../../../runtime/wait.ts";
import { ACCESS } from "../blocking.ts";
import { comparesUnsigned, operationOf } from "../collectives/fixed.ts";
import { datatypeOf, MAX_COUNT } from "../datatypes.ts";
import * as lib from "../library.ts";
import { blocking } from "../library_comm.ts";
import { track, Transfer } from "../requests.ts";
import type { Allocation } from "./allocation.ts";
import { type Reclaimable, reclaimWindows } from "./reclaim.ts";

const { libmpi, libraryError, MPI, mpi, raw, request, Slot } = lib;

/** The most bytes in one call, and in one that holds a guard. */
const CALL_BYTES = 2 ** 30, GUARDED_BYTES = 2 ** 18;

/** The operands and the result of an atomic call. */
const [operand, comparand, result] = [new Slot(2), new Slot(2), new Slot(2)];

/** A 64-bit argument stays on V8's fast path only as a bigint read from an array. */
const wide = new BigInt64Array(1), halves = new Uint32Array(wide.buffer);

function displacement(offset: number): bigint {
  halves[0] = offset;
  halves[1] = offset / 2 ** 32;
  return wide[0]!;
}

/**
 * Whether the library's atomics are right for all calls on a type. MPI promises atomicity only among
 * calls with one operation: MPICH applies all under one mutex, but Open MPI loses updates between
 * hosts. There is no compare-and-swap for floats, and some libraries saturate small integers.
 */
const hasAtomics = ({ family, bytes }: ElementType) =>
  libmpi.version.startsWith("MPICH ") && bytes >= 4 &&
  (family === "signed" || (family === "unsigned" && comparesUnsigned()));

/** The elements of one part that calls have touched since it was flushed. */
interface Unflushed {
  start: number;
  end: number;
  areAtomic: boolean;
}

export class LibraryWindow implements WindowMemory, Reclaimable {
  readonly component: WindowMemory["component"];
  readonly isDirect = false;
  readonly size: number;
  readonly #rank: number;
  readonly #type: ElementType;
  readonly #datatype: Handle;
  readonly #elements: Allocation;
  readonly #rows: Allocation;
  readonly #buffer: ArrayBuffer;
  readonly #hasAtomics: boolean;
  readonly #step: number;
  readonly #cells: readonly [operand: TypedArray, comparand: TypedArray, result: TypedArray];
  readonly #unflushed = new Map<number, Unflushed>();
  /** The buffer of the latest transfer. Its address alone would not keep it from the collector. */
  #inUse: TypedArray | undefined;
  #isLetGo = false;

  constructor(
    rank: number,
    type: ElementType,
    elements: Allocation,
    rows: Allocation,
    readonly parts: readonly (TypedArray | undefined)[],
    readonly array: TypedArray | undefined,
  ) {
    this.size = parts.length;
    this.#rank = rank;
    this.#type = type;
    this.#datatype = datatypeOf(type);
    this.#elements = elements;
    this.#rows = rows;
    this.#buffer = parts[rank]!.buffer as ArrayBuffer;
    this.#hasAtomics = hasAtomics(type);
    this.#step = Math.min(MAX_COUNT, CALL_BYTES / type.bytes);
    const cell = ({ ints }: lib.Slot) => new type.array(ints.buffer, 0, 1);
    this.#cells = [cell(operand), cell(comparand), cell(result)];
    const atomics = this.#hasAtomics ? "its own atomics" : "get and put under a guard for atomics";
    this.component = {
      name: "mpi",
      reason: `the one-sided calls of ${libmpi.version}, with ${atomics}`,
    };
  }

  advance(): void {
    if (isWatching()) return void progress();
    const { answer, status } = lib;
    mpi.MPI_Iprobe(MPI.ANY_SOURCE, MPI.ANY_TAG, MPI.COMM_SELF, answer.pointer, status.pointer);
  }

  put(data: TypedArray, count: number, rank: number, offset: number): void {
    const from = this.#isAliased(data, rank) ? copyOf(data, this.#type) : data;
    this.#order(rank, offset, count, false);
    this.#transfer(mpi.MPI_Put, from, count, rank, offset);
    this.#finishWrite(rank);
  }

  get(into: TypedArray, count: number, rank: number, offset: number): void {
    const to = this.#isAliased(into, rank) ? new this.#type.array(count) : into;
    this.#awaitEarlier(rank, offset, count, false);
    this.#transfer(mpi.MPI_Get, to, count, rank, offset);
    this.#await(rank, mpi.MPI_Win_flush_local, this.#elements);
    if (to !== into) copyElements(into, to);
  }

  startGet(into: TypedArray, count: number, rank: number, offset: number): Task<void> {
    if (count > this.#step || this.#isAliased(into, rank)) {
      this.get(into, count, rank, offset);
      return DONE;
    }
    this.#order(rank, offset, count, false);
    const type = this.#datatype, at = displacement(offset), { handle } = this.#elements;
    const code = mpi.MPI_Rget(
      raw(into),
      count,
      type,
      rank | 0,
      at,
      count,
      type,
      handle,
      request.pointer,
    );
    const subject = { describe: () => `window.iget(rank ${rank}, offset ${offset})` };
    return track(code, new Transfer(subject, [into, this.parts[this.#rank]]));
  }

  accumulate(data: TypedArray, count: number, update: Update, rank: number, offset: number): void {
    if (!this.#hasAtomics) {
      for (let done = 0, step = GUARDED_BYTES / this.#type.bytes; done < count; done += step) {
        const piece = data.subarray(done, done + step);
        this.#underGuard(rank, offset + done, piece.length, (elements) => {
          if (update === "replace") copyElements(elements, piece);
          else foldInto(update, this.#type, elements, piece);
        });
      }
      return;
    }
    const op = update === "replace" ? MPI.REPLACE : operationOf(update);
    const accumulate: typeof mpi.MPI_Put = (from, count, type, rank, at, _count, _type, window) =>
      mpi.MPI_Accumulate(from, count, type, rank, at, count, type, op, window);
    this.#order(rank, offset, count, true);
    this.#transfer(accumulate, data, count, rank, offset);
    this.#finishWrite(rank);
  }

  fetchAndOp(value: Element, update: Update, rank: number, offset: number): Element {
    if (!this.#hasAtomics) {
      return this.#changeElement(rank, offset, (old) => updated(old, value, update, this.#type));
    }
    const op = update === "replace" ? MPI.REPLACE : operationOf(update);
    this.#awaitEarlier(rank, offset, 1, true);
    this.#cells[0][0] = value;
    const at = displacement(offset), { handle } = this.#elements;
    blocking.enter(ACCESS, rank);
    this.#leave(
      mpi.MPI_Fetch_and_op(
        operand.pointer,
        result.pointer,
        this.#datatype,
        rank | 0,
        at,
        op,
        handle,
      ),
    );
    this.flush(rank);
    return this.#cells[2][0]!;
  }

  compareExchange(expected: Element, value: Element, rank: number, offset: number): Element {
    if (!this.#hasAtomics) {
      return this.#changeElement(rank, offset, (old) => isSameElement(old, expected) ? value : old);
    }
    this.#awaitEarlier(rank, offset, 1, true);
    this.#cells[0][0] = value;
    this.#cells[1][0] = expected;
    this.#compareAndSwap(this.#elements, this.#datatype, rank, offset);
    this.flush(rank);
    return this.#cells[2][0]!;
  }

  flush(rank?: number): void {
    if (rank === undefined) { for (const target of this.#unflushed.keys()) this.flush(target); }
    // A flush also serves other ranks' calls, for which a rank may be looking at its own part.
    rank ??= this.#rank;
    this.#await(rank, mpi.MPI_Win_flush, this.#elements);
    this.#unflushed.delete(rank);
    this.#leave(mpi.MPI_Win_sync(this.#elements.handle));
  }

  swapWord(rank: number, word: number, expected: number, value: number): number {
    operand.ints[0] = value;
    comparand.ints[0] = expected;
    this.#compareAndSwap(this.#rows, MPI.INT32_T, rank, word);
    this.#await(rank, mpi.MPI_Win_flush, this.#rows);
    return result.ints[0]!;
  }

  /** A rank that waits for a lock keeps looking. */
  wakeRanks(): void {}

  letGo(): void {
    this.#isLetGo = true;
  }

  reclaim(exchange: WindowShape["exchange"]): void {
    reclaimWindows(exchange);
  }

  /** Emptying a view does not stop a read or write that Deno has begun on it. */
  get isUnused(): boolean {
    return this.#isLetGo && this.#canBeEmptied() && !ownIo.isUnderWay();
  }

  /** A buffer that the user has transferred lives on out of reach. */
  #canBeEmptied(): boolean {
    const isHeld = (view: ArrayBufferView) => view.buffer === this.#buffer;
    return !this.#buffer.detached && !pending.some(({ task }) => task.buffers().some(isHeld));
  }

  free(): void {
    if (this.#canBeEmptied()) this.#buffer.transfer(0);
    this.#elements.free();
    this.#rows.free();
  }

  /** Ends a call of libmpi. Other ranks may depend on one that has failed. */
  #leave(code: number): void {
    blocking.leave();
    if (code !== 0) throw failJob(libraryError(code, "access a window"));
  }

  #await(rank: number, flush: typeof mpi.MPI_Win_flush, { handle }: Allocation): void {
    blocking.enter(ACCESS, rank);
    this.#leave(flush(rank | 0, handle));
    if (this.#inUse) this.#inUse = undefined;
  }

  /** MPI forbids a call's buffer to overlap its target. */
  #isAliased(array: TypedArray, rank: number): boolean {
    return this.parts[rank] !== undefined && array.buffer === this.#buffer;
  }

  /** MPI orders only atomic calls, so any other waits for the earlier ones on its elements. */
  #awaitEarlier(rank: number, offset: number, count: number, isAtomic: boolean): void {
    const earlier = this.#unflushed.get(rank);
    if (!earlier || (isAtomic && earlier.areAtomic)) return;
    if (offset < earlier.end && earlier.start < offset + count) this.flush(rank);
  }

  /** The same for a call that is not complete when it returns. */
  #order(rank: number, offset: number, count: number, isAtomic: boolean): void {
    this.#awaitEarlier(rank, offset, count, isAtomic);
    const { start = offset, end = 0, areAtomic = true } = this.#unflushed.get(rank) ?? {};
    this.#unflushed.set(rank, {
      start: Math.min(start, offset),
      end: Math.max(end, offset + count),
      areAtomic: areAtomic && isAtomic,
    });
  }

  /** A write to a part that this rank can index is there when it returns, as on threads. */
  #finishWrite(rank: number): void {
    if (this.parts[rank]) this.flush(rank);
    else this.#await(rank, mpi.MPI_Win_flush_local, this.#elements);
  }

  #transfer(
    call: typeof mpi.MPI_Put,
    array: TypedArray,
    count: number,
    rank: number,
    offset: number,
  ): void {
    const type = this.#datatype, step = this.#step, { handle } = this.#elements;
    this.#inUse = array;
    blocking.enter(ACCESS, rank);
    let code = 0;
    for (let done = 0; done < count && code === 0; done += step) {
      const piece = raw(done === 0 ? array : array.subarray(done));
      const length = Math.min(step, count - done) | 0;
      code = call(piece, length, type, rank | 0, displacement(offset + done), length, type, handle);
    }
    this.#leave(code);
  }

  #compareAndSwap({ handle }: Allocation, type: Handle, rank: number, offset: number): void {
    const at = displacement(offset);
    blocking.enter(ACCESS, rank);
    const [value, expected] = [operand.pointer, comparand.pointer];
    this.#leave(
      mpi.MPI_Compare_and_swap(value, expected, result.pointer, type, rank | 0, at, handle),
    );
  }

  /** Reads, changes and writes some elements, while no other rank does that to their part. */
  #underGuard(
    rank: number,
    offset: number,
    count: number,
    change: (elements: TypedArray) => void,
  ): void {
    const guard = rowWords(this.size), elements = new this.#type.array(count);
    if (this.swapWord(rank, guard, 0, 1) !== 0) {
      const subject = new PlainTask(`an atomic call on rank ${rank}'s part of a window`);
      const stopWatching = watch(() => false);
      try {
        for (let round = 0; this.swapWord(rank, guard, 0, 1) !== 0;) round = idle(round, subject);
      } finally {
        stopWatching();
      }
    }
    this.get(elements, count, rank, offset);
    change(elements);
    this.#transfer(mpi.MPI_Put, elements, count, rank, offset);
    this.flush(rank);
    this.swapWord(rank, guard, 1, 0);
  }

  #changeElement(rank: number, offset: number, next: (old: Element) => Element): Element {
    let old!: Element;
    this.#underGuard(rank, offset, 1, (elements) => elements[0] = next(old = elements[0]!));
    return old;
  }
}
