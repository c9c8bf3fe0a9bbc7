// The public face of a communicator. Each method only names its call and delegates.

import type { ArrayType, TypedArray } from "../core/element_types.ts";
import { checkInteger, describe, MpiError } from "../core/errors.ts";
import { checkOptions } from "../core/options.ts";
import { Info } from "../core/info.ts";
import { ASSERTED_KEY } from "../core/memory_kinds.ts";
import type { BuiltinOp } from "../core/reductions.ts";
import type { Explanation, Stats } from "../core/reports.ts";
import * as operations from "../calls/operations.ts";
import { openFile, type OpenOptions, type ParallelFile } from "../io/parallel_file.ts";
import type { Data } from "../memory/memory.ts";
import type { Part, PartOf, Region } from "../memory/region.ts";
import { failTogether } from "../runtime/job.ts";
import { rankState, stopRequested } from "../runtime/rank_state.ts";
import type { MpiRequest } from "../runtime/request.ts";
import type { Envelope } from "../calls/channel.ts";
import { alltoallw } from "./alltoallw.ts";
import * as collectives from "./collectives.ts";
import type { Context } from "./context.ts";
import { derive } from "./derive.ts";
import { exactDot, exactSum } from "./exact.ts";
import { findExtreme } from "./extremes.ts";
import { type Edges, type Graph, NeighbourGraph } from "./graph.ts";
import { CartesianGrid, type GridOf } from "./grid.ts";
import { type ObjectCommunicator, Objects } from "./objects.ts";
import type {
  InfoOptions,
  IntoOptions,
  Message,
  OffsetOptions,
  Op,
  Pieces,
  RecvCountsOptions,
} from "./options.ts";
import type { RecvOptions, RootOptions, SendCountsOptions, SendOptions } from "./options.ts";
import type { PersistentRequest, SendrecvOptions } from "./options.ts";
import type { CollectiveOptions } from "./region_collectives.ts";
import { recvInit, sendInit } from "./persistent.ts";
import { exchange } from "./records/exchange.ts";
import { sortRows } from "./records/sort.ts";
import type { Bundle, Columns, NamedNumbers } from "./records/types.ts";
import { checkSubset, worldRanksOf } from "./subset.ts";
import { openWindow } from "./windows/open.ts";
import { MpiWindow, SharedWindow } from "./windows/window.ts";
import * as messages from "./messages.ts";
import type { Target } from "./messages.ts";

const row = { ...operations };
const { collective } = collectives;
const { probe, receive, send, sendrecv } = messages;

/** Ranks laid out on a row-major Cartesian grid. Disposing of it frees its communicator. */
export type Grid = GridOf<Communicator>;

export let createCommunicator: (context: Context) => Communicator;
export let contextOf: (comm: Communicator) => Context;

/**
 * A group of ranks, and the calls by which they communicate. A rank function is given the world.
 * Every rank must make the same collective calls on a communicator, in the same order.
 *
 * @example Pass a number round a ring, then add them all up
 * ```ts
 * import { type Communicator, launch } from "../../mod.ts";
 *
 * export default function main(comm: Communicator) {
 *   const next = (comm.rank + 1) % comm.size;
 *   const { data } = comm.sendrecv(Float64Array.of(comm.rank), next, Float64Array);
 *   return comm.allreduce(data, "sum");
 * }
 *
 * if (import.meta.main) console.log(await launch(import.meta.url, { ranks: 3 }));
 * ```
 */
export class Communicator implements Disposable {
  /** This rank's number, from 0 to `size - 1`. */
  readonly rank: number;
  /** The number of ranks. */
  readonly size: number;
  /** Whether the ranks are threads of one process, or run under libmpi. */
  readonly backend: "threads" | "mpi";
  /** The same verbs for values other than buffers. */
  readonly objects: ObjectCommunicator;
  readonly #context: Context;
  #hostname: string | undefined;
  #worldRanks: readonly number[] | undefined;

  static {
    createCommunicator = (context) => new Communicator(context);
    contextOf = (comm) => comm.#context;
  }

  private constructor(context: Context) {
    this.rank = context.rank;
    this.size = context.size;
    this.backend = context.channel.backend;
    this.objects = new Objects(context);
    this.#context = context;
  }

  /** The name of this rank's host. On threads it is "localhost" without `--allow-sys=hostname`. */
  get hostname(): string {
    return this.#hostname ??= this.#context.channel.hostname();
  }

  /** The world's number for each rank. */
  get worldRanks(): readonly number[] {
    return this.#worldRanks ??= worldRanksOf(this.#context);
  }

  /** A copy of its hints, which always hold `mpi_memory_alloc_kinds`. */
  getInfo(): Info {
    this.#context.checkLive("getInfo");
    return new Info(this.#context.policy.info);
  }

  /** Which components serve its collectives, and why. */
  explain(): Explanation {
    this.#context.checkLive("explain");
    const { policy, components } = this.#context;
    return { buffers: policy.buffers, components: structuredClone(components) };
  }

  /** This rank's counters. The last two count point-to-point sends, of buffers and of objects. */
  stats(): Stats & { messagesSent: number; bytesSent: number } {
    const { policy, messagesSent, bytesSent } = this.#context;
    return { ...policy.stats, messagesSent, bytesSent };
  }

  /**
   * Sends a buffer, which may be reused on return. Up to 4 KiB, it never waits for the receive.
   *
   * @example Rank 0 sends three numbers to rank 1
   * ```ts
   * if (comm.rank === 0) comm.send(Float64Array.of(1, 2, 3), 1, { tag: 7 });
   * if (comm.rank === 1) console.log(comm.recv(Float64Array, { source: 0, tag: 7 }).data);
   * ```
   */
  send(data: Part, dest: number, options?: SendOptions): void {
    send(this.#context, "send", data, dest, options);
  }

  /** Sends, and returns only once the receive has started. */
  ssend(data: Part, dest: number, options?: SendOptions): void {
    send(this.#context, "ssend", data, dest, options);
  }

  /** Starts a send. Leave the buffer alone until the request has ended. */
  isend(data: Part, dest: number, options?: SendOptions): MpiRequest<void> {
    return send(this.#context, "isend", data, dest, options)!;
  }

  /** Starts a send that ends only once its receive has started. */
  issend(data: Part, dest: number, options?: SendOptions): MpiRequest<void> {
    return send(this.#context, "issend", data, dest, options)!;
  }

  /**
   * Describes an `isend` once, for `start` to make many times.
   *
   * @example Pass the same buffers on in every step
   * ```ts
   * const [outgoing, incoming] = [new Float64Array(8), new Float64Array(8)];
   * using sending = comm.sendInit(outgoing, (comm.rank + 1) % comm.size);
   * using receiving = comm.recvInit(incoming);
   * for (let step = 0; step < 3; step++) {
   *   outgoing.fill(step);
   *   const requests = [receiving.start(), sending.start()];
   *   for (const request of requests) request.wait();
   * }
   * ```
   */
  sendInit(data: Part, dest: number, options?: SendOptions): PersistentRequest {
    return sendInit(this.#context, data, dest, options);
  }

  /** Describes an `irecv` once, for `start` to make many times. */
  recvInit<D extends Part>(target: D, options?: RecvOptions): PersistentRequest<Message<D>> {
    return recvInit(this.#context, target, options);
  }

  /** Receives a message into a new array of its length. */
  recv<T extends TypedArray>(target: ArrayType<T>, options?: RecvOptions): Message<T>;
  /** Receives a message into a buffer that is long enough. */
  recv<D extends Part>(target: D, options?: RecvOptions): Message<D>;
  recv(target: Target, options?: RecvOptions): unknown {
    return receive(this.#context, true, target, options);
  }

  /** Starts receiving into a new array. */
  irecv<T extends TypedArray>(target: ArrayType<T>, options?: RecvOptions): MpiRequest<Message<T>>;
  /**
   * Starts receiving into a buffer.
   *
   * @example Work while a message is on its way
   * ```ts
   * const incoming = comm.irecv(new Int32Array(1));
   * comm.send(Int32Array.of(comm.rank), (comm.rank + 1) % comm.size);
   * const { data, source } = await incoming; // or incoming.wait()
   * ```
   */
  irecv<D extends Part>(target: D, options?: RecvOptions): MpiRequest<Message<D>>;
  irecv(target: Target, options?: RecvOptions): unknown {
    return receive(this.#context, false, target, options);
  }

  /** Sends, and at the same time receives into a new array. */
  sendrecv<T extends TypedArray>(
    data: Part,
    dest: number,
    target: ArrayType<T>,
    options?: SendrecvOptions,
  ): Message<T>;
  /** Sends, and at the same time receives into a buffer, which may be `data`. */
  sendrecv<D extends Part>(
    data: Part,
    dest: number,
    target: D,
    options?: SendrecvOptions,
  ): Message<D>;
  sendrecv(data: Part, dest: number, target: Target, options?: SendrecvOptions): unknown {
    return sendrecv(this.#context, data, dest, target, options);
  }

  /** Waits for a matching message, and describes it without receiving it. */
  probe(options?: RecvOptions): Envelope {
    return probe(this.#context, "probe", options)!;
  }

  /** Describes a matching message if one has come. */
  iprobe(options?: RecvOptions): Envelope | undefined {
    return probe(this.#context, "iprobe", options);
  }

  /** Returns once every rank has called it. */
  barrier(): void {
    return collective(this.#context, row.BARRIER, true);
  }

  /**
   * Fills `data` with the root's, and returns it.
   *
   * @example Every rank gets rank 0's settings
   * ```ts
   * const settings = comm.rank === 0 ? Float64Array.of(0.01, 500) : new Float64Array(2);
   * const [timeStep, steps] = comm.bcast(settings);
   * ```
   */
  bcast<D extends Part>(data: D, options?: RootOptions): D;
  /** `bcast` of each buffer of a list or record. */
  bcast<B extends Bundle>(bundle: B, options?: RootOptions): B;
  /** `bcast` of a record of numbers. It gives a new one, with the root's. */
  bcast<R extends NamedNumbers>(values: R, options?: RootOptions): { [K in keyof R]: number };
  bcast(data: unknown, options?: RootOptions): unknown {
    return collective(this.#context, row.BCAST, true, data, undefined, options);
  }

  /** `reduce` on one Float64. */
  reduce(value: number, op: BuiltinOp | "avg", options?: RootOptions): number | undefined;
  /** `reduce` on one Int64. */
  reduce(value: bigint, op: BuiltinOp, options?: RootOptions): bigint | undefined;
  /** Folds every rank's data in rank order. Only the root gets the result. */
  reduce<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    op: Op<D> | "avg",
    options?: RootOptions & IntoOptions<I>,
  ): NoInfer<I> | undefined;
  /** `reduce` of each buffer of a list or record. */
  reduce<B extends Bundle>(
    bundle: B,
    op: BuiltinOp | "avg",
    options?: RootOptions & IntoOptions<B>,
  ): B | undefined;
  /** `reduce` of each number of a record. */
  reduce<R extends NamedNumbers>(
    values: R,
    op: BuiltinOp | "avg",
    options?: RootOptions,
  ): { [K in keyof R]: number } | undefined;
  /** Whether all, any or an odd number of the ranks say true. */
  reduce(value: boolean, op: "land" | "lor" | "lxor", options?: RootOptions): boolean | undefined;
  reduce(data: unknown, op: unknown, options?: CollectiveOptions): unknown {
    return collective(this.#context, row.REDUCE, true, data, op, options);
  }

  /** `allreduce` on one Float64. */
  allreduce(value: number, op: BuiltinOp | "avg"): number;
  /** `allreduce` on one Int64. */
  allreduce(value: bigint, op: BuiltinOp): bigint;
  /** The least or greatest value, and the lowest rank that has it. NaN wins. */
  allreduce(value: number, op: "minloc" | "maxloc"): { value: number; rank: number };
  /**
   * Folds every rank's data in rank order, and gives all of them the result.
   *
   * @example Add up a gradient in place
   * ```ts
   * const gradient = new Float32Array(1000).fill(comm.rank);
   * comm.allreduce(gradient, "sum", { into: gradient });
   * ```
   */
  allreduce<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    op: Op<D> | "avg",
    options?: IntoOptions<I>,
  ): NoInfer<I>;
  /**
   * `allreduce` of each buffer of a list or record. Short ones of one type travel together.
   *
   * @example Average a model's gradients in place
   * ```ts
   * const gradients = { weights: new Float32Array(64).fill(comm.rank), bias: new Float32Array(8) };
   * comm.allreduce(gradients, "avg", { into: gradients });
   * ```
   */
  allreduce<B extends Bundle>(bundle: B, op: BuiltinOp | "avg", options?: IntoOptions<B>): B;
  /** `allreduce` of each number of a record. */
  allreduce<R extends NamedNumbers>(values: R, op: BuiltinOp | "avg"): { [K in keyof R]: number };
  /** Whether all, any or an odd number of the ranks say true. */
  allreduce(value: boolean, op: "land" | "lor" | "lxor"): boolean;
  allreduce(data: unknown, op: unknown, options?: CollectiveOptions): unknown {
    if ((op === "minloc" || op === "maxloc") && typeof data === "number") {
      return findExtreme(this.#context, data, op, options);
    }
    return collective(this.#context, row.ALLREDUCE, true, data, op, options);
  }

  /**
   * Collective. The exact sum of all ranks' terms, rounded once, so it has the same bits on any
   * number of ranks.
   *
   * @example Adding these in order would give 0
   * ```ts
   * const count = comm.exactSum(Float64Array.of(1e100, 1, -1e100)); // comm.size
   * ```
   */
  exactSum(
    terms: Float64Array | Float32Array | Region<Float64Array> | Region<Float32Array>,
  ): number {
    return exactSum(this.#context, terms);
  }

  /** Collective. `exactSum` of the products `a[i] * b[i]`, each rounded to a Float64 first. */
  exactDot(a: Float64Array | Region<Float64Array>, b: Float64Array | Region<Float64Array>): number {
    return exactDot(this.#context, a, b);
  }

  /**
   * Collective. Sends row i of every column to rank `owners[i]`. Rows come in the order of their
   * source ranks, and `counts` says how many from each. `into` may be longer than needed.
   *
   * @example Each rank gets the points in its own strip
   * ```ts
   * const x = Float64Array.of(0.9, 0.1, 0.5), velocity = new Float32Array(3 * 2);
   * const owners = Int32Array.from(x, (position) => position * comm.size);
   * const { data: mine } = comm.exchange({ x, velocity }, owners);
   * ```
   */
  exchange<C extends Columns>(
    columns: C,
    owners: ArrayLike<number>,
    options?: IntoOptions<C>,
  ): Pieces<C> {
    return exchange(this.#context, columns, owners, options);
  }

  /**
   * Collective. Sorts all ranks' rows, stably, by a column that is one element wide. Rank 0 gets
   * the first of them, and so on.
   *
   * @example
   * ```ts
   * const time = Float64Array.of(3.5, comm.rank), user = Uint32Array.of(7, 9);
   * const events = comm.sort({ time, user }, "time");
   * ```
   */
  sort<C extends Columns>(columns: C, by: keyof C & string): C {
    return sortRows(this.#context, columns, by);
  }

  /** `scan` on one Float64. */
  scan(value: number, op: BuiltinOp): number;
  /** `scan` on one Int64. */
  scan(value: bigint, op: BuiltinOp): bigint;
  /** Folds the data of ranks 0 up to and including this one. */
  scan<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    op: Op<D>,
    options?: IntoOptions<I>,
  ): NoInfer<I>;
  scan(data: Part | number | bigint, op: unknown, options?: CollectiveOptions): unknown {
    return collective(this.#context, row.SCAN, true, data, op, options);
  }

  /**
   * `exscan` on one Float64.
   *
   * @example Where this rank's items start among all the ranks' items
   * ```ts
   * const itemCount = 10 + comm.rank;
   * const first = comm.exscan(itemCount, "sum");
   * ```
   */
  exscan(value: number, op: BuiltinOp): number;
  /** `exscan` on one Int64. */
  exscan(value: bigint, op: BuiltinOp): bigint;
  /** Folds the data of the ranks before this one. Rank 0 gets the operation's identity. */
  exscan<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    op: BuiltinOp,
    options?: IntoOptions<I>,
  ): NoInfer<I>;
  exscan(data: Part | number | bigint, op: unknown, options?: CollectiveOptions): unknown {
    return collective(this.#context, row.EXSCAN, true, data, op, options);
  }

  /** Folds every rank's data, and gives each rank one block of the result. */
  reduceScatter<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    op: Op<D> | "avg",
    options?: RecvCountsOptions & IntoOptions<I>,
  ): NoInfer<I> {
    return collective(this.#context, row.REDUCE_SCATTER, true, data, op, options);
  }

  /** Gives the root every rank's data, in rank order. */
  gather<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    options?: RootOptions & IntoOptions<I>,
  ): NoInfer<I> | undefined {
    return collective(this.#context, row.GATHER, true, data, undefined, options);
  }

  /** Gives every rank every rank's data, in rank order. */
  allgather<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    options?: IntoOptions<I>,
  ): NoInfer<I> {
    return collective(this.#context, row.ALLGATHER, true, data, undefined, options);
  }

  /** Cuts `data` into equal blocks, and gives each rank its block from every rank. */
  alltoall<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    options?: IntoOptions<I>,
  ): NoInfer<I> {
    return collective(this.#context, row.ALLTOALL, true, data, undefined, options);
  }

  /** `gather` for data whose length differs between ranks. */
  gatherv<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    options?: RootOptions & RecvCountsOptions & IntoOptions<I> & Pick<OffsetOptions, "recvOffsets">,
  ): Pieces<NoInfer<I>> | undefined {
    return collective(this.#context, row.GATHERV, true, data, undefined, options);
  }

  /**
   * `allgather` for data whose length differs between ranks.
   *
   * @example Rank r gives r elements
   * ```ts
   * const { data, counts } = comm.allgatherv(new Int32Array(comm.rank).fill(comm.rank));
   * ```
   */
  allgatherv<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    options?: RecvCountsOptions & IntoOptions<I> & Pick<OffsetOptions, "recvOffsets">,
  ): Pieces<NoInfer<I>> {
    return collective(this.#context, row.ALLGATHERV, true, data, undefined, options);
  }

  /**
   * `alltoall` with `sendCounts[r]` elements for rank r.
   *
   * @example Send all keys to the last rank
   * ```ts
   * const keys = Uint32Array.of(3, 5, 8);
   * const sendCounts = new Array(comm.size).fill(0).with(-1, keys.length);
   * const { data: mine } = comm.alltoallv(keys, sendCounts);
   * ```
   */
  alltoallv<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    sendCounts: ArrayLike<number>,
    options?: RecvCountsOptions & IntoOptions<I> & OffsetOptions,
  ): Pieces<NoInfer<I>> {
    return collective(this.#context, row.ALLTOALLV, true, data, sendCounts, options);
  }

  /**
   * Sends `sends[r]` to rank r, and fills `targets[r]` from it. A missing part is empty. Each pair
   * must agree in element type and length, and no two targets may overlap.
   *
   * @example Transpose a matrix of which each rank holds one row
   * ```ts
   * const [row, column] = [new Float64Array(comm.size), new Float64Array(comm.size)];
   * const elementsOf = (array: Float64Array) => Array.from(array, (_, i) => array.subarray(i, i + 1));
   * comm.alltoallw(elementsOf(row), elementsOf(column));
   * ```
   */
  alltoallw(sends: readonly (Part | undefined)[], targets: readonly (Part | undefined)[]): void {
    alltoallw(this.#context, true, sends, targets);
  }

  /** Cuts the root's data into equal blocks, and gives each rank its own, in a new array. */
  scatter<T extends TypedArray>(
    data: Part | undefined,
    target: ArrayType<T>,
    options?: RootOptions,
  ): T;
  /** Cuts the root's data into equal blocks, and gives each rank its own, in a buffer of its length. */
  scatter<D extends Part>(data: Part | undefined, target: D, options?: RootOptions): D;
  scatter(data: Part | undefined, target: Target, options?: CollectiveOptions): unknown {
    return collective(this.#context, row.SCATTER, true, data, target, options);
  }

  /**
   * `scatter` for blocks whose lengths differ, in a new array.
   *
   * @example Deal out ten rows as evenly as they go
   * ```ts
   * const rows = comm.rank === 0 ? new Float64Array(10) : undefined;
   * const mine = comm.scatterv(rows, Float64Array);
   * ```
   */
  scatterv<T extends TypedArray>(
    data: Part | undefined,
    target: ArrayType<T>,
    options?: RootOptions & SendCountsOptions & Pick<OffsetOptions, "sendOffsets">,
  ): T;
  /** `scatter` for blocks whose lengths differ, in a buffer of its length. */
  scatterv<D extends Part>(
    data: Part | undefined,
    target: D,
    options?: RootOptions & SendCountsOptions & Pick<OffsetOptions, "sendOffsets">,
  ): D;
  scatterv(data: Part | undefined, target: Target, options?: CollectiveOptions): unknown {
    return collective(this.#context, row.SCATTERV, true, data, target, options);
  }

  /** The nonblocking `barrier`. */
  ibarrier(): MpiRequest<void> {
    return collective(this.#context, row.BARRIER, false);
  }

  /** The nonblocking `bcast`. */
  ibcast<D extends Part>(data: D, options?: RootOptions): MpiRequest<D>;
  /** The nonblocking `bcast` of each buffer of a list or record. */
  ibcast<B extends Bundle>(bundle: B, options?: RootOptions): MpiRequest<B>;
  /** The nonblocking `bcast` of a record of numbers. It gives a new one, with the root's. */
  ibcast<R extends NamedNumbers>(
    values: R,
    options?: RootOptions,
  ): MpiRequest<{ [K in keyof R]: number }>;
  ibcast(data: unknown, options?: RootOptions): unknown {
    return collective(this.#context, row.BCAST, false, data, undefined, options);
  }

  /** The nonblocking `reduce`, for buffers. */
  ireduce<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    op: Op<D> | "avg",
    options?: RootOptions & IntoOptions<I>,
  ): MpiRequest<NoInfer<I> | undefined>;
  /** The nonblocking `reduce` of each buffer of a list or record. */
  ireduce<B extends Bundle>(
    bundle: B,
    op: BuiltinOp | "avg",
    options?: RootOptions & IntoOptions<B>,
  ): MpiRequest<B | undefined>;
  /** The nonblocking `reduce` of each number of a record. */
  ireduce<R extends NamedNumbers>(
    values: R,
    op: BuiltinOp | "avg",
    options?: RootOptions,
  ): MpiRequest<{ [K in keyof R]: number } | undefined>;
  ireduce(data: unknown, op: unknown, options?: CollectiveOptions): unknown {
    return collective(this.#context, row.REDUCE, false, data, op, options);
  }

  /** The nonblocking `allreduce`, for buffers. */
  iallreduce<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    op: Op<D> | "avg",
    options?: IntoOptions<I>,
  ): MpiRequest<NoInfer<I>>;
  /** The nonblocking `allreduce` of each buffer of a list or record. */
  iallreduce<B extends Bundle>(
    bundle: B,
    op: BuiltinOp | "avg",
    options?: IntoOptions<B>,
  ): MpiRequest<B>;
  /** The nonblocking `allreduce` of each number of a record. */
  iallreduce<R extends NamedNumbers>(
    values: R,
    op: BuiltinOp | "avg",
  ): MpiRequest<{ [K in keyof R]: number }>;
  iallreduce(data: unknown, op: unknown, options?: CollectiveOptions): unknown {
    return collective(this.#context, row.ALLREDUCE, false, data, op, options);
  }

  /** The nonblocking `scan`, for buffers. */
  iscan<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    op: Op<D>,
    options?: IntoOptions<I>,
  ): MpiRequest<NoInfer<I>> {
    return collective(this.#context, row.SCAN, false, data, op, options);
  }

  /** The nonblocking `exscan`, for buffers. */
  iexscan<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    op: BuiltinOp,
    options?: IntoOptions<I>,
  ): MpiRequest<NoInfer<I>> {
    return collective(this.#context, row.EXSCAN, false, data, op, options);
  }

  /** The nonblocking `reduceScatter`. */
  ireduceScatter<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    op: Op<D> | "avg",
    options?: RecvCountsOptions & IntoOptions<I>,
  ): MpiRequest<NoInfer<I>> {
    return collective(this.#context, row.REDUCE_SCATTER, false, data, op, options);
  }

  /** The nonblocking `gather`. */
  igather<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    options?: RootOptions & IntoOptions<I>,
  ): MpiRequest<NoInfer<I> | undefined> {
    return collective(this.#context, row.GATHER, false, data, undefined, options);
  }

  /** The nonblocking `allgather`. */
  iallgather<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    options?: IntoOptions<I>,
  ): MpiRequest<NoInfer<I>> {
    return collective(this.#context, row.ALLGATHER, false, data, undefined, options);
  }

  /** The nonblocking `alltoall`. */
  ialltoall<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    options?: IntoOptions<I>,
  ): MpiRequest<NoInfer<I>> {
    return collective(this.#context, row.ALLTOALL, false, data, undefined, options);
  }

  /** The nonblocking `gatherv`. */
  igatherv<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    options?: RootOptions & RecvCountsOptions & IntoOptions<I> & Pick<OffsetOptions, "recvOffsets">,
  ): MpiRequest<Pieces<NoInfer<I>> | undefined> {
    return collective(this.#context, row.GATHERV, false, data, undefined, options);
  }

  /** The nonblocking `allgatherv`. */
  iallgatherv<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    options?: RecvCountsOptions & IntoOptions<I> & Pick<OffsetOptions, "recvOffsets">,
  ): MpiRequest<Pieces<NoInfer<I>>> {
    return collective(this.#context, row.ALLGATHERV, false, data, undefined, options);
  }

  /** The nonblocking `alltoallv`. */
  ialltoallv<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    sendCounts: ArrayLike<number>,
    options?: RecvCountsOptions & IntoOptions<I> & OffsetOptions,
  ): MpiRequest<Pieces<NoInfer<I>>> {
    return collective(this.#context, row.ALLTOALLV, false, data, sendCounts, options);
  }

  /** The nonblocking `alltoallw`. */
  ialltoallw(
    sends: readonly (Part | undefined)[],
    targets: readonly (Part | undefined)[],
  ): MpiRequest<void> {
    return alltoallw(this.#context, false, sends, targets) as MpiRequest<void>;
  }

  /** The nonblocking `scatter`, in a new array. */
  iscatter<T extends TypedArray>(
    data: Part | undefined,
    target: ArrayType<T>,
    options?: RootOptions,
  ): MpiRequest<T>;
  /** The nonblocking `scatter`, in a buffer of its length. */
  iscatter<D extends Part>(data: Part | undefined, target: D, options?: RootOptions): MpiRequest<D>;
  iscatter(data: Part | undefined, target: Target, options?: CollectiveOptions): unknown {
    return collective(this.#context, row.SCATTER, false, data, target, options);
  }

  /** The nonblocking `scatterv`, in a new array. */
  iscatterv<T extends TypedArray>(
    data: Part | undefined,
    target: ArrayType<T>,
    options?: RootOptions & SendCountsOptions & Pick<OffsetOptions, "sendOffsets">,
  ): MpiRequest<T>;
  /** The nonblocking `scatterv`, in a buffer of its length. */
  iscatterv<D extends Part>(
    data: Part | undefined,
    target: D,
    options?: RootOptions & SendCountsOptions & Pick<OffsetOptions, "sendOffsets">,
  ): MpiRequest<D>;
  iscatterv(data: Part | undefined, target: Target, options?: CollectiveOptions): unknown {
    return collective(this.#context, row.SCATTERV, false, data, target, options);
  }

  /** Collective. A communicator of the same ranks, whose messages never meet this one's. */
  dup(options?: InfoOptions): Communicator {
    checkOptions("dup", options, ["info"]);
    return new Communicator(
      derive(this.#context, { name: row.DUP, color: 0, info: options?.info })!,
    );
  }

  /**
   * Collective. Ranks of one color form a communicator, ordered by `key` and then by rank.
   *
   * @example Even and odd ranks add up apart
   * ```ts
   * using half = comm.split(comm.rank % 2);
   * const total = half.allreduce(comm.rank, "sum");
   * ```
   */
  split(color: number, options?: InfoOptions & { key?: number }): Communicator;
  /** Collective. A rank whose color is undefined joins none. */
  split(
    color: number | undefined,
    options?: InfoOptions & { key?: number },
  ): Communicator | undefined;
  split(color: number | undefined, options?: InfoOptions & { key?: number }): unknown {
    checkOptions("split", options, ["key", "info"]);
    if (color !== undefined) checkInteger("split", "color", color, 0, 2 ** 31 - 1);
    const key = checkInteger("split", "key", options?.key ?? 0, -(2 ** 31), 2 ** 31 - 1);
    const context = derive(this.#context, { name: row.SPLIT, color, key, info: options?.info });
    return context && new Communicator(context);
  }

  /** Collective. The ranks that can share memory with this one: on threads, all of them. */
  splitShared(options?: InfoOptions & { key?: number }): Communicator {
    checkOptions("splitShared", options, ["key", "info"]);
    const key = checkInteger("splitShared", "key", options?.key ?? 0, -(2 ** 31), 2 ** 31 - 1);
    const membership = { name: row.SPLIT_SHARED, color: 0, key, info: options?.info };
    return new Communicator(derive(this.#context, membership)!);
  }

  /**
   * Collective among `ranks` alone, which are numbered in that order.
   *
   * @example The first and the last rank, with no call by the others
   * ```ts
   * const ends = [...new Set([0, comm.size - 1])];
   * if (ends.includes(comm.rank)) {
   *   using pair = comm.subset(ends);
   *   pair.barrier();
   * }
   * ```
   */
  subset(ranks: readonly number[], options?: InfoOptions): Communicator {
    checkOptions("subset", options, ["info"]);
    const membership = { ...checkSubset(this.#context, ranks), info: options?.info };
    return new Communicator(derive(this.#context, membership)!);
  }

  /**
   * Collective. Each rank exposes `length` zeroed elements, which may be none, for the others to
   * read and write without its help.
   *
   * @example Hand out work from a counter on rank 0
   * ```ts
   * using counter = comm.allocWindow(Int32Array, comm.rank === 0 ? 1 : 0);
   * for (let item; (item = counter.fetchAndOp(1, "sum", 0)) < 10;) console.log(comm.rank, item);
   * ```
   */
  allocWindow<T extends TypedArray>(
    type: ArrayType<T>,
    length: number,
    options?: InfoOptions,
  ): MpiWindow<T> {
    return new MpiWindow(openWindow(this.#context, row.ALLOC_WINDOW, type, length, options));
  }

  /**
   * Collective. `allocWindow`, with the parts back to back in memory that every rank can index.
   *
   * @example One copy of a table on each host
   * ```ts
   * using host = comm.splitShared();
   * using table = host.allocShared(Float64Array, host.rank === 0 ? 1000 : 0);
   * if (host.rank === 0) table.local.fill(Math.PI);
   * table.fence();
   * console.log(table.array[999]);
   * ```
   */
  allocShared<T extends TypedArray>(
    type: ArrayType<T>,
    length: number,
    options?: InfoOptions,
  ): SharedWindow<T> {
    return new SharedWindow(openWindow(this.#context, row.ALLOC_SHARED, type, length, options));
  }

  /**
   * Collective. Lays the ranks out on a row-major grid, where they keep their numbers. A zero in
   * `dims` is chosen to make the grid as square as possible. There may be up to 64.
   */
  cartesian(
    dims: readonly number[],
    options?: InfoOptions & { periodic?: readonly boolean[] },
  ): Grid {
    checkOptions("make a grid", options, ["periodic", "info"]);
    return CartesianGrid.create(this.#context, dims, options ?? {}, createCommunicator);
  }

  /**
   * Collective. Names this rank's neighbours, for collectives that involve only those.
   *
   * @example Hear from whichever ranks have named this one
   * ```ts
   * using graph = comm.graph({ dests: [(2 * comm.rank) % comm.size] });
   * const heard = graph.allgather(Int32Array.of(comm.rank)); // equal to graph.sources
   * ```
   */
  graph(edges: Edges): Graph {
    return new NeighbourGraph(this.#context, edges);
  }

  /** Collective. Opens a file on every rank, by default for reading. All pass one path and flags. */
  openFile(path: string | URL, options?: OpenOptions): ParallelFile {
    const info = { [ASSERTED_KEY]: "mpi,system" };
    const team = derive(this.#context, { name: row.OPEN_FILE, color: 0, info })!;
    return openFile(new Communicator(team), this.#context.policy, path, options);
  }

  /**
   * Collective, so that all ranks leave a loop in the same step. Whether the launch's `signal` has
   * fired for any of them. They then have `grace` milliseconds to return.
   */
  shouldStop(): boolean {
    return this.allreduce(stopRequested() ? 1 : 0, "max") === 1;
  }

  /**
   * A rank's part of 0..length, cut as `scatterv` does. It is local, and by default this rank's.
   *
   * @example
   * ```ts
   * const { start, end } = comm.share(1000);
   * let sum = 0;
   * for (let i = start; i < end; i++) sum += i;
   * console.log(comm.allreduce(sum, "sum"));
   * ```
   */
  share(length: number, rank: number = this.rank): { start: number; end: number } {
    checkInteger("share", "length", length, 0);
    checkInteger("share", "rank", rank, 0, this.size - 1);
    const extra = length % this.size, base = (length - extra) / this.size;
    const start = rank * base + Math.min(rank, extra);
    return { start, end: start + base + (rank < extra ? 1 : 0) };
  }

  /**
   * Sends a copy of a value, such as progress, to the `onReport` of `launch` or `run`. It is local
   * and never waits. One rank's reports arrive in order, before its result.
   *
   * @example
   * ```ts
   * for (let step = 1; step <= 3; step++) comm.report({ step, of: 3 });
   * ```
   */
  report(value: unknown): void {
    this.#context.checkLive("report");
    rankState.tellCaller(value);
  }

  /** Stops every rank of the job. The launch rejects with ABORTED, and the command exits with `code`. */
  abort(code: number = 1): never {
    const { rank } = rankState,
      exitCode = checkInteger("abort", "code", code, -(2 ** 31), 2 ** 31 - 1);
    rankState.refuseLeftover("abort");
    throw failTogether(
      new MpiError("ABORTED", `Rank ${rank} aborted the job with code ${code}`, { rank, exitCode }),
    );
  }

  /**
   * Calls `work`, and shows it as a slice of this rank's trace. If it returns a promise, the slice
   * lasts until that settles.
   *
   * @example
   * ```ts
   * const total = comm.span("sum up", () => comm.allreduce(comm.rank, "sum"));
   * ```
   */
  span<T>(name: string, work: () => T): T {
    if (typeof name !== "string" || typeof work !== "function") {
      const found = `${describe(name)} and ${describe(work)}`;
      throw new TypeError(`Cannot span: the arguments are ${found}; pass a name and a function`);
    }
    return work();
  }

  /** Releases it, after its pending requests. It never waits or throws, and leaves the world alone. */
  free(): void {
    this.#context.free();
  }

  /** Calls `free`. */
  [Symbol.dispose](): void {
    this.free();
  }
}
