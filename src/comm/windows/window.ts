// The public face of a window. Each call checks its arguments, and hands host arrays to the back end.

import { Call } from "../../calls/call.ts";
import { BARRIER, CLOSE_WINDOW, FENCE, type Operation } from "../../calls/operations.ts";
import { NONE } from "../../calls/signature.ts";
import type { Element, Update, WindowMemory, WindowShape } from "../../calls/window_memory.ts";
import * as types from "../../core/element_types.ts";
import type { ElementType, TypedArray } from "../../core/element_types.ts";
import { checkInteger, describe, MpiError } from "../../core/errors.ts";
import { Info } from "../../core/info.ts";
import { checkOptions } from "../../core/options.ts";
import * as reductions from "../../core/reductions.ts";
import type { BuiltinOp } from "../../core/reductions.ts";
import type { Explanation, Stats } from "../../core/reports.ts";
import { type Part, selectionIn } from "../../memory/region.ts";
import { rankState } from "../../runtime/rank_state.ts";
import { createRequest, endedRequest, type MpiRequest } from "../../runtime/request.ts";
import { PROC_NULL } from "../arguments.ts";
import { runOwn } from "../collectives.ts";
import type { Context } from "../context.ts";
import { isSteady } from "../holds.ts";
import { checkElement, refuseRange, refuseType, refuseUpdate } from "./arguments.ts";
import { Locks } from "./locks.ts";
import type { OpenedWindow } from "./open.ts";
import { moveInPieces } from "./pieces.ts";

const { copyOf, elementTypeOf, lengthOf, UINT8 } = types;
const { REDUCTIONS_BY_NAME } = reductions;
const { isInteger } = Number;

/** Gives the memory of a window that is open. */
let memoryOf: (window: MpiWindow, action: string) => WindowMemory;

/**
 * Memory that other ranks read and write without its owner's help. Offsets count elements. Calls are
 * done with the caller's buffer when they return.
 *
 * @example Each rank writes its number into the next one's part
 * ```ts
 * using win = comm.allocWindow(Int32Array, 1);
 * win.put(Int32Array.of(comm.rank), (comm.rank + 1) % comm.size);
 * win.fence();
 * console.log(win.local[0]);
 * ```
 */
export class MpiWindow<T extends TypedArray = TypedArray> implements Disposable {
  readonly #team: Context;
  readonly #memory: WindowMemory;
  readonly #shape: WindowShape;
  readonly #type: ElementType;
  readonly #lengths: readonly number[];
  readonly #locks: Locks;
  /** Rounds a scalar to the element type. */
  readonly #cell: TypedArray;
  /** Fences reuse one record, as blocking collectives do. */
  #barrier: Call | undefined;
  #isClosed = false;

  static {
    memoryOf = (window, action) => (window.#checkOpen(action), window.#memory);
  }

  /** Use `allocWindow`. @ignore */
  constructor({ team, shape, memory }: OpenedWindow) {
    this.#team = team;
    this.#memory = memory;
    this.#shape = shape;
    this.#type = shape.type;
    this.#lengths = shape.lengths;
    this.#locks = new Locks(team, memory);
    this.#cell = new shape.type.array(1);
  }

  /** This rank's part. */
  get local(): T {
    return memoryOf(this, "use local").parts[this.#team.rank] as T;
  }

  /** A copy of its hints, which always hold `mpi_memory_alloc_kinds`. */
  getInfo(): Info {
    this.#checkOpen("getInfo");
    return new Info(this.#team.policy.info);
  }

  /** What it does about accelerator memory, and what serves its calls. */
  explain(): Explanation {
    this.#checkOpen("explain");
    const { buffers, reason } = this.#team.policy, selected = buffers !== "host";
    const finding = selected ? "device memory is staged" : "no accelerator memory is used";
    const { name, reason: how } = this.#memory.component;
    const kind = this.#shape.isShared ? "mpi:win_allocate_shared" : "mpi:win_allocate";
    return {
      buffers,
      components: [
        { name: "accelerator", selected, reason: `${finding}: ${reason}` },
        { name, selected: true, reason: `its memory is ${kind}; ${how}` },
      ],
    };
  }

  /** This rank's counters. */
  stats(): Stats {
    return { ...this.#team.policy.stats };
  }

  /** Writes `data` into a rank's part. */
  put(data: Part, rank: number, offset: number = 0): void {
    const count = this.#plainLength("put", data);
    if (count === 0) return this.#moveAny("put", data, undefined, rank, offset);
    if (!this.#reaches("put", count, rank, offset)) return;
    this.#memory.put(data as TypedArray, count, rank, offset);
  }

  /** Fills `into` from a rank's part, and returns it. */
  get<P extends Part>(into: P, rank: number, offset: number = 0): P {
    const count = this.#plainLength("get", into);
    if (count === 0) this.#moveAny("get", into, undefined, rank, offset);
    else if (this.#reaches("get", count, rank, offset)) {
      this.#memory.get(into as TypedArray, count, rank, offset);
    }
    return into;
  }

  /** Starts a `get`. Leave the buffer alone until the request has ended. */
  iget<P extends Part>(into: P, rank: number, offset: number = 0): MpiRequest<P> {
    const count = this.#plainLength("iget", into), memory = this.#memory;
    if (count === 0 || !memory.startGet || !isSteady(into as TypedArray)) {
      this.#moveAny("iget", into, undefined, rank, offset);
    } else if (this.#reaches("iget", count, rank, offset)) {
      const task = memory.startGet(into as TypedArray, count, rank, offset);
      return createRequest(task, { finish: () => into }, this.#team);
    }
    return endedRequest(into);
  }

  /** Combines `data` into a rank's part. Each element's update is atomic. */
  accumulate(data: Part, op: BuiltinOp | "replace", rank: number, offset: number = 0): void {
    const count = this.#plainLength("accumulate", data), update = this.#updateFor("accumulate", op);
    if (count === 0) return this.#moveAny("accumulate", data, update, rank, offset);
    if (!this.#reaches("accumulate", count, rank, offset)) return;
    this.#accumulate(data as TypedArray, count, update, rank, offset);
  }

  /** `accumulate` on one element. It returns the element as it was. */
  fetchAndOp(
    value: T[number],
    op: BuiltinOp | "replace",
    rank: number,
    offset: number = 0,
  ): T[number] {
    const action = "fetchAndOp";
    this.#enter(action);
    const update = this.#updateFor(action, op), operand = this.#rounded(action, "value", value);
    if (!this.#reaches(action, 1, rank, offset)) this.#checkRank(action, rank);
    return this.#memory.fetchAndOp(operand, update, rank, offset) as T[number];
  }

  /** Atomically sets an element if it equals `expected`, and returns it as it was. NaN equals NaN. */
  compareExchange(
    expected: T[number],
    value: T[number],
    rank: number,
    offset: number = 0,
  ): T[number] {
    const action = "compareExchange";
    this.#enter(action);
    const old = this.#rounded(action, "expected", expected);
    const next = this.#rounded(action, "value", value);
    if (!this.#reaches(action, 1, rank, offset)) this.#checkRank(action, rank);
    return this.#memory.compareExchange(old, next, rank, offset) as T[number];
  }

  /**
   * Holds a rank's part against other callers of `lock`, until disposed of, which also flushes.
   * Many may hold it `shared`.
   *
   * @example Read, change and write a record with no other rank in between
   * ```ts
   * using win = comm.allocWindow(Float64Array, 2);
   * {
   *   using _lock = win.lock(0);
   *   const [count, largest] = win.get(new Float64Array(2), 0);
   *   win.put(Float64Array.of(count! + 1, Math.max(largest!, comm.rank)), 0);
   * }
   * ```
   */
  lock(rank: number, options?: { shared?: boolean }): Disposable {
    this.#enter("lock");
    const part = this.#checkRank("lock", rank);
    if (options === undefined) return this.#locks.acquire(part, false);
    checkOptions("lock", options, ["shared"]);
    const shared = options?.shared ?? false;
    if (typeof shared === "boolean") return this.#locks.acquire(part, shared);
    throw new TypeError(`Cannot lock: shared is ${describe(shared)}; pass true or false`);
  }

  /** Completes this rank's puts and accumulates, at one rank or at all. */
  flush(rank?: number): void {
    this.#enter("flush");
    if (rank === PROC_NULL) return;
    this.#memory.flush(rank === undefined ? rank : this.#checkRank("flush", rank));
  }

  /** Collective. Everything written before it, by a call or by indexing, is seen after it. */
  fence(): void {
    this.#enter("fence");
    this.#meet(FENCE);
  }

  /** Collective. A fence, after which the window is gone. */
  close(): void {
    if (this.#isClosed) return;
    this.#enter("close");
    this.#locks.releaseAll();
    this.#meet(CLOSE_WINDOW);
    this.#isClosed = true;
    this.#memory.letGo(false);
    try {
      this.#memory.reclaim?.(this.#shape.exchange);
    } finally {
      this.#team.free();
    }
  }

  /** Lets go of it and of its locks, on this rank alone. The others can still reach this rank's part. */
  [Symbol.dispose](): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#locks.releaseAll();
    this.#memory.letGo(this.#team.freed);
    this.#team.free();
  }

  #checkOpen(action: string): void {
    if (!this.#team.freed && !this.#isClosed) return;
    throw new MpiError(
      "FREED",
      `Cannot ${action}: the window has been closed, by close(), by the end of using or by a failed call in its pool; make a new one`,
      { rank: rankState.rank },
    );
  }

  #enter(action: string): void {
    if (this.#team.freed) this.#checkOpen(action);
    this.#team.enter(action);
    this.#memory.advance?.();
  }

  /** Begins a call. Returns the buffer's length if it needs no more checks, and otherwise 0. */
  #plainLength(action: string, buffer: Part): number {
    this.#enter(action);
    const isPlain = elementTypeOf(buffer) === this.#type && this.#team.hostOnly;
    return isPlain ? lengthOf(buffer as TypedArray) : 0;
  }

  #checkRank(action: string, rank: number): number {
    const { size } = this.#team, fits = typeof rank === "number" && (rank | 0) === rank;
    return (fits && rank >= 0 && rank < size
      ? rank
      : checkInteger(action, "rank", rank, 0, size - 1)) | 0;
  }

  /** False for PROC_NULL. It throws unless the elements lie in the rank's part. */
  #reaches(action: string, count: number, rank: number, offset: number): boolean {
    if (rank === PROC_NULL) return false;
    const length = this.#lengths[this.#checkRank(action, rank)]!;
    if (isInteger(offset) && offset >= 0 && offset + count <= length) return true;
    refuseRange(action, count, rank, offset, length);
  }

  #updateFor(action: string, op: unknown): Update {
    const update = REDUCTIONS_BY_NAME.get(op);
    if (update === undefined) return op === "replace" ? op : refuseUpdate(action, op, this.#type);
    const fits = update.family !== "bitwise" || this.#type.family !== "float";
    return fits ? update : refuseUpdate(action, op, this.#type);
  }

  #rounded(action: string, name: string, value: Element): Element {
    const cell = this.#cell;
    cell[0] = checkElement(action, name, value, this.#type);
    return cell[0]!;
  }

  /** `data` may be the very elements that it is changing. */
  #accumulate(data: TypedArray, count: number, update: Update, rank: number, offset: number): void {
    const isAliased = count > 1 && data.buffer === this.#memory.parts[rank]?.buffer;
    const operand = isAliased ? copyOf(data, this.#type) : data;
    this.#memory.accumulate(operand, count, update, rank, offset);
  }

  /** Any call on any buffer: a Region, a Memory, an empty array, or one that may be on a device. */
  #moveAny(
    action: "put" | "get" | "iget" | "accumulate",
    buffer: Part,
    update: Update | undefined,
    rank: number,
    offset: number,
  ): void {
    const fills = action === "get" || action === "iget", name = fills ? "into" : "data";
    const selection = selectionIn(action, name, buffer), { length } = selection;
    if (selection.type !== this.#type) refuseType(action, name, selection.type, this.#type);
    if (!this.#reaches(action, length, rank, offset) || length === 0) return;
    const memory = this.#memory, reached = memory.parts[rank];
    const inWindow = memory.isDirect && !update
      ? reached!.subarray(offset, offset + length)
      : undefined;
    const move = (piece: TypedArray, start: number) => {
      if (update) this.#accumulate(piece, piece.length, update, rank, offset + start);
      else memory[fills ? "get" : "put"](piece, piece.length, rank, offset + start);
    };
    moveInPieces(this.#team, { action, selection, fills, inWindow, reached, move });
  }

  #meet(name: Operation): void {
    const memory = this.#memory, call = this.#barrier ?? new Call(BARRIER, true, UINT8, NONE);
    if (!memory.isDirect) {
      memory.flush();
      this.#locks.noteMeeting();
    }
    this.#barrier = undefined;
    call.length = 0;
    runOwn(this.#team, call, undefined, name);
    call.clear();
    this.#barrier = call;
    if (!memory.isDirect) memory.flush(this.#team.rank);
  }
}

/** A window whose parts lie back to back, in memory that all its ranks can index. */
export class SharedWindow<T extends TypedArray = TypedArray> extends MpiWindow<T> {
  /** All the parts, in rank order. */
  get array(): T {
    return memoryOf(this, "use array").array as T;
  }

  /** One rank's part. */
  part(rank: number): T {
    const { parts } = memoryOf(this, "part");
    return parts[checkInteger("part", "rank", rank, 0, parts.length - 1)] as T;
  }
}
