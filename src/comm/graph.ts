// Collectives among neighbours: one message along each edge, on a communicator of the graph's own.

import { GRAPH } from "../calls/operations.ts";
import { type Located, onHost, overlapOffset } from "../core/buffers.ts";
import { totalOf } from "../core/counts.ts";
import {
  copyElements,
  type ElementType,
  lengthOf,
  type TypedArray,
} from "../core/element_types.ts";
import { checkIntegers } from "../core/layout_checks.ts";
import { checkOptions } from "../core/options.ts";
import { checkData } from "../memory/data.ts";
import { type Data, Memory } from "../memory/memory.ts";
import { type Part, type PartOf, selectionIn } from "../memory/region.ts";
import { Selection } from "../memory/selection.ts";
import type { MpiRequest } from "../runtime/request.ts";
import { exchangeParts } from "./alltoallw.ts";
import { checkCounts, checkKeys, checkSameType } from "./arguments.ts";
import type { Context } from "./context.ts";
import { derive } from "./derive.ts";
import { Exchange, type Leg, type Legs } from "./exchange.ts";
import { checkSources, findSources } from "./graph_edges.ts";
import type { IntoOptions, Pieces, RecvCountsOptions } from "./options.ts";
import { Packing } from "./packing.ts";
import { checkPartLists, type Parts } from "./part_lists.ts";

/** A rank's edges. They may repeat, and may lead to the rank itself. */
export interface Edges {
  /** The ranks that it sends to. */
  dests: readonly number[];
  /** The ranks that it receives from. Left out, they are found, and sorted by rank. */
  sources?: readonly number[];
}

/** Collectives among neighbours. Blocks go in the order of `dests`, and come in that of `sources`. */
export interface Graph extends Disposable {
  /** The ranks that this one receives from. */
  readonly sources: readonly number[];
  /** The ranks that this one sends to. */
  readonly dests: readonly number[];
  /** Sends `data` to every dest, and gets as much from every source. */
  allgather<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    options?: IntoOptions<I>,
  ): NoInfer<I>;
  /** Cuts `data` into one equal block for each dest, and gets such a block from every source. */
  alltoall<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    options?: IntoOptions<I>,
  ): NoInfer<I>;
  /** `alltoall` with `sendCounts[i]` elements for `dests[i]`. `recvCounts` saves a copy. */
  alltoallv<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    sendCounts: ArrayLike<number>,
    options?: RecvCountsOptions & IntoOptions<I>,
  ): Pieces<NoInfer<I>>;
  /** Sends one part to each dest, and fills one from each source. A missing one is empty. */
  alltoallw(sends: readonly (Part | undefined)[], targets: readonly (Part | undefined)[]): void;
  /** The nonblocking `allgather`. */
  iallgather<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    options?: IntoOptions<I>,
  ): MpiRequest<NoInfer<I>>;
  /** The nonblocking `alltoall`. */
  ialltoall<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    options?: IntoOptions<I>,
  ): MpiRequest<NoInfer<I>>;
  /** The nonblocking `alltoallv`. */
  ialltoallv<D extends Data, I extends Part = D>(
    data: PartOf<D>,
    sendCounts: ArrayLike<number>,
    options?: RecvCountsOptions & IntoOptions<I>,
  ): MpiRequest<Pieces<NoInfer<I>>>;
  /** The nonblocking `alltoallw`. */
  ialltoallw(
    sends: readonly (Part | undefined)[],
    targets: readonly (Part | undefined)[],
  ): MpiRequest<void>;
}

type Options = RecvCountsOptions & IntoOptions<Part>;

/** How a call's data is divided among the dests. */
type Cut = "whole" | "evenly" | "by counts";

/** The messages of a blocking call between two arrays, which a solver makes in every step. */
interface Plan extends Legs {
  readonly cut: Cut;
  readonly into: TypedArray;
  readonly lengths: readonly [data: number, into: number];
}

const INTO = ["into"], INTO_AND_COUNTS = ["into", "recvCounts"];
const { isView } = ArrayBuffer;

export class NeighbourGraph implements Graph {
  readonly sources: readonly number[];
  readonly dests: readonly number[];
  readonly #context: Context;
  readonly #plans = new WeakMap<Part, Plan>();

  /** Collective. */
  constructor(parent: Context, edges: Edges) {
    const action = "make a graph", last = parent.size - 1;
    checkOptions(action, edges, ["dests", "sources"], "edges");
    const dests = checkIntegers(action, "dests", edges?.dests, 0, last);
    const given = edges.sources === undefined
      ? undefined
      : checkIntegers(action, "sources", edges.sources, 0, last);
    const context = this.#context = derive(parent, {
      name: GRAPH,
      color: 0,
      info: parent.policy.info,
    })!;
    try {
      const found = findSources(context, dests);
      checkSources(context, given ?? found, found);
      this.sources = Object.freeze(given ?? found);
      this.dests = Object.freeze(dests);
    } catch (error) {
      context.free();
      throw error;
    }
  }

  allgather<R>(data: Part, options?: Options): R {
    return this.#run("graph.allgather", true, "whole", data, options);
  }

  alltoall<R>(data: Part, options?: Options): R {
    return this.#run("graph.alltoall", true, "evenly", data, options);
  }

  alltoallv<R>(data: Part, sendCounts: ArrayLike<number>, options?: Options): R {
    return this.#run("graph.alltoallv", true, "by counts", data, options, sendCounts);
  }

  alltoallw(sends: Parts, targets: Parts): void {
    this.#runParts("graph.alltoallw", true, sends, targets);
  }

  iallgather<R>(data: Part, options?: Options): R {
    return this.#run("graph.iallgather", false, "whole", data, options);
  }

  ialltoall<R>(data: Part, options?: Options): R {
    return this.#run("graph.ialltoall", false, "evenly", data, options);
  }

  ialltoallv<R>(data: Part, sendCounts: ArrayLike<number>, options?: Options): R {
    return this.#run("graph.ialltoallv", false, "by counts", data, options, sendCounts);
  }

  ialltoallw(sends: Parts, targets: Parts): MpiRequest<void> {
    return this.#runParts("graph.ialltoallw", false, sends, targets) as MpiRequest<void>;
  }

  [Symbol.dispose](): void {
    this.#context.free();
  }

  #runParts(action: string, blocking: boolean, sends: Parts, targets: Parts): unknown {
    const { dests, sources } = this;
    this.#context.enter(action);
    const lists = checkPartLists(action, [sends, dests.length, "dests"], [
      targets,
      sources.length,
      "sources",
    ]);
    return exchangeParts(this.#context, action, blocking, lists, dests, sources);
  }

  #run<R>(
    action: string,
    blocking: boolean,
    cut: Cut,
    data: Part,
    options: Options | undefined,
    counts?: ArrayLike<number>,
  ): R {
    const context = this.#context;
    context.enter(action);
    if (options !== undefined && options !== null) {
      checkKeys(action, options, cut === "by counts" ? INTO_AND_COUNTS : INTO);
    }
    const plan = blocking ? this.#plans.get(data) : undefined;
    if (!plan || !fits(plan, cut, data as TypedArray, options, counts)) {
      return this.#planAndRun(action, blocking, cut, data, options, counts) as R;
    }
    new Exchange(context, action, plan).run(true);
    return (cut === "by counts"
      ? { data: plan.into, counts: plan.targets.map(({ count }) => count) }
      : plan.into) as R;
  }

  #planAndRun(
    action: string,
    blocking: boolean,
    cut: Cut,
    data: Part,
    options: Options | undefined,
    counts?: ArrayLike<number>,
  ): unknown {
    const context = this.#context, { dests, sources } = this;
    const into = options?.into, packing = new Packing(context, action, blocking);
    let type: ElementType, model: Data, found: Located, result: Part | undefined = into;
    let recvCounts: number[] | undefined, output: Data | undefined;

    const start = () => {
      let input = data as Data;
      if (blocking && isView(data) && (into === undefined || isView(into))) {
        type = checkData(action, "data", model = data);
        if (into) checkSameType(action, "into", checkData(action, "into", output = into), type);
        if (into && overlapOffset(data, into, type) !== undefined) {
          input = packing.pack([Selection.dense(data, type)]);
        }
      } else {
        const from = selectionIn(action, "data", data),
          to = into === undefined ? undefined : selectionIn(action, "into", into);
        ({ type, base: model } = from);
        if (to) checkSameType(action, "into", to.type, type);
        output = to && packing.target("into", to, false);
        input = to && from.sharedElement(to) !== undefined
          ? packing.pack([from])
          : packing.source("data", from, false);
      }
      found = packing.locate(input, type);
      const { length } = input, block = cut === "whole" ? length : length / dests.length;
      let sendCounts: number[] | undefined;
      if (cut === "by counts") {
        sendCounts = checkCounts(action, "sendCounts", counts!, dests.length, length, "dests");
        const given = options?.recvCounts;
        if (given !== undefined) {
          recvCounts = checkCounts(
            action,
            "recvCounts",
            given,
            sources.length,
            undefined,
            "sources",
          );
        }
      } else if (Number.isInteger(block)) recvCounts = filled(sources.length, block);
      else if (length > 0) {
        throw new RangeError(
          `Cannot ${action}: data has ${length} elements; pass a multiple of the ${dests.length} dests, or use alltoallv`,
        );
      }
      if (recvCounts && output) checkRoom(action, output, totalOf(recvCounts));
      else if (recvCounts) {
        [output] = [result] = context.policy.allocateLike(model, found, type, totalOf(recvCounts));
      }
      const sends = cutInto(
        packing,
        input,
        type,
        dests,
        sendCounts ?? filled(dests.length, block),
        cut === "whole",
      );
      const targets = recvCounts
        ? cutInto(packing, output!, type, sources, recvCounts, false)
        : sources.map((peer) => ({ peer, buffer: undefined, type, count: 0 }));
      if (recvCounts && isView(data) && isView(into) && packing.isReusable) {
        this.#plans.set(data, { sends, targets, cut, into, lengths: [length, into.length] });
      }
      return new Exchange(context, action, { sends, targets }).run(blocking);
    };

    return packing.run(start, ({ receives }) => {
      if (recvCounts === undefined) {
        const blocks = receives.map((receive) => receive!.result().data as TypedArray);
        const total = totalOf(recvCounts = blocks.map(({ length }) => length));
        if (output) checkRoom(action, output, total);
        else [output] = [result] = context.policy.allocateLike(model, found, type, total);
        join(blocks, output, type);
      }
      packing.deliver();
      return cut === "by counts" ? { data: result, counts: recvCounts } : result;
    });
  }
}

function fits(
  plan: Plan,
  cut: Cut,
  data: TypedArray,
  options: Options | undefined,
  counts: ArrayLike<number> | undefined,
): boolean {
  const { into, lengths } = plan;
  if (cut !== plan.cut || options?.into !== into) return false;
  if (lengthOf(data) !== lengths[0] || lengthOf(into) !== lengths[1]) return false;
  return cut !== "by counts" ||
    (haveCounts(plan.sends, counts) && haveCounts(plan.targets, options.recvCounts));
}

function haveCounts(legs: readonly Leg[], counts: ArrayLike<number> | undefined): boolean {
  return counts?.length === legs.length && legs.every(({ count }, i) => count === counts[i]);
}

function filled(length: number, value: number): number[] {
  const list = new Array<number>(length);
  for (let i = 0; i < length; i++) list[i] = value;
  return list;
}

function checkRoom(action: string, into: Data, length: number): void {
  if (into.length === length) return;
  throw new RangeError(
    `Cannot ${action}: into has ${into.length} elements and the result has ${length}; make them equal`,
  );
}

/** One leg for each peer: the blocks of a buffer in turn, or if `repeats`, all of it each time. */
function cutInto(
  packing: Packing,
  data: Data,
  type: ElementType,
  peers: readonly number[],
  counts: readonly number[],
  repeats: boolean,
): Leg[] {
  const legs = new Array<Leg>(peers.length), found = packing.locate(data, type);
  for (let i = 0, at = 0; i < peers.length; i++) {
    const count = counts[i]!;
    const buffer = onHost(found)
      ? found.subarray(at, at + count)
      : packing.open(data.subarray(at, at + count), type);
    legs[i] = { peer: peers[i]!, buffer, type, count };
    if (!repeats) at += count;
  }
  return legs;
}

function join(blocks: readonly TypedArray[], output: Data, type: ElementType): void {
  const all = output instanceof Memory ? new type.array(output.length) : output;
  blocks.reduce((at, block) => (copyElements(all, block, at), at + block.length), 0);
  if (output instanceof Memory) output.copyFrom(all);
}
