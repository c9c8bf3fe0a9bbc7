// Collectives with Regions or offsets: each is the ordinary call, on what stands for them.

import { type Operation, ROOT, WHOLE } from "../calls/operations.ts";
import type { Located } from "../core/buffers.ts";
import { totalOf } from "../core/counts.ts";
import { checkData } from "../memory/data.ts";
import { type Data, Memory } from "../memory/memory.ts";
import { type Part, selectionIn, selectionOf } from "../memory/region.ts";
import { Selection } from "../memory/selection.ts";
import { checkCounts, checkSameType } from "./arguments.ts";
import type { Context } from "./context.ts";
import type { IntoOptions, OffsetOptions, Pieces, RecvCountsOptions } from "./options.ts";
import type { RootOptions, SendCountsOptions } from "./options.ts";
import { Packing } from "./packing.ts";

export type CollectiveOptions =
  & RootOptions
  & IntoOptions<Part>
  & RecvCountsOptions
  & SendCountsOptions
  & OffsetOptions;

type Collective = (
  context: Context,
  operation: Operation,
  blocking: boolean,
  data: Data | undefined,
  argument: unknown,
  options: CollectiveOptions,
) => unknown;

/** The options' keys and the root have been checked. */
export function collectiveOnParts(
  context: Context,
  operation: Operation,
  blocking: boolean,
  root: number,
  data: Part | undefined,
  argument: unknown,
  given: CollectiveOptions | undefined,
  collective: Collective,
): unknown {
  const action = blocking ? operation.name : operation.twin, isRoot = root === context.rank;
  const packing = new Packing(context, action, blocking), scatters = operation.result === "target";
  const { sendOffsets, recvOffsets, ...options } = given ?? {};
  const supplies = operation.sources !== ROOT || isRoot, receives = !operation.toRoot || isRoot;
  const isBcast = operation.result === "data";
  const result = (isBcast ? data : scatters ? argument : receives ? options.into : undefined) as
    | Part
    | undefined;
  const resultName = isBcast ? "data" : scatters ? "target" : "into";
  let spread: Spread | undefined;

  const start = () => {
    const from = supplies ? selectionIn(action, "data", data) : undefined;
    const isWritten = result !== undefined && typeof result !== "function" && !(isBcast && isRoot);
    const to = isWritten ? selectionIn(action, resultName, result) : undefined;
    if (from && to) checkSameType(action, resultName, to.type, from.type);
    const plain = context.hostOnly && !(operation.folds && typeof argument !== "string");
    const least = plain ? context.channel.inPlace?.collectiveBytes ?? Infinity : Infinity;

    let output = result as Data | undefined, input: Data | undefined;
    if (to) {
      const hasGaps = recvOffsets !== undefined, inPlace = !hasGaps && to.footprint.bytes >= least;
      if (selectionOf(result)) output = packing.target(resultName, to, inPlace, hasGaps);
    }
    if (from && to === from && operation.folds && operation.cut === WHOLE) {
      // A reduction in place reads each element before it writes it.
      input = from.footprint.bytes >= least
        ? packing.source("data", from, true)
        : packing.pack([from]);
    } else if (from && !selectionOf(data) && !selectionOf(result)) input = data as Data;
    else if (from) {
      // A new result takes its kind from the input, which a Scattered does not show.
      const inPlace = sendOffsets === undefined && from.footprint.bytes >= least &&
        (to !== undefined || isBcast || scatters || !receives || ArrayBuffer.isView(from.base));
      const overlaps = to !== undefined && from.sharedElement(to) !== undefined;
      input = overlaps ? packing.pack([from]) : packing.source("data", from, inPlace);
    }
    if (input && sendOffsets !== undefined) {
      const counts = (scatters ? options.sendCounts : argument) as ArrayLike<number>;
      const blocks = blocksAt(context, action, "send", input, counts, sendOffsets);
      input = joined(blocks) ?? packing.pack(blocks);
    }
    if (receives && recvOffsets !== undefined) {
      spread = new Spread(context, action, packing, output, recvOffsets);
      output = spread.landingFor(options.recvCounts);
    }
    if (isBcast) input ??= output;
    else if (scatters) argument = output;
    else options.into = output;
    return collective(context, operation, blocking, input, argument, options);
  };

  return packing.run(start, (value) => {
    spread?.place(value as Pieces<Data>);
    if (!blocking && ArrayBuffer.isView(selectionOf(result)?.base)) {
      selectionOf(result)!.checkBase(action, resultName);
    }
    packing.deliver();
    if (result === undefined || typeof result === "function") return value;
    return operation.givesCounts
      ? { data: result, counts: (value as Pieces<Data>).counts }
      : result;
  });
}

/** One block of a buffer for each rank, checked. */
function blocksAt(
  { size }: Context,
  action: string,
  side: "send" | "recv",
  buffer: Data,
  counts: ArrayLike<number>,
  offsets: ArrayLike<number>,
): Selection[] {
  const name = side === "send" ? "data" : "into", type = checkData(action, name, buffer);
  const starts = checkCounts(action, `${side}Offsets`, offsets, size);
  return checkCounts(action, `${side}Counts`, counts, size).map((count, rank) => {
    const start = starts[rank]!;
    if (count === 0 || start + count <= buffer.length) {
      return Selection.dense(buffer, type, start, count);
    }
    throw new RangeError(
      `Cannot ${action}: the block of rank ${rank} has ${count} elements from offset ${start} on, but ${name} has ${buffer.length}; pass blocks that lie inside it`,
    );
  });
}

/** The blocks as one stretch of their buffer, if they lie back to back. */
function joined(blocks: readonly Selection[]): Data | undefined {
  const filled = blocks.filter(({ length }) => length > 0), { base, type } = blocks[0]!;
  if (filled.some(({ footprint }, i) => i > 0 && footprint.low !== filled[i - 1]!.footprint.high)) {
    return undefined;
  }
  const start = (filled[0]?.footprint.low ?? 0) / type.bytes;
  return base.subarray(start, start + totalOf(filled.map(({ length }) => length)));
}

/** Puts the blocks of a result at their offsets in `into`. */
class Spread {
  readonly #into: Data;
  readonly #found: Located;
  readonly #offsets: number[];
  #isPlaced = false;

  constructor(
    readonly context: Context,
    readonly action: string,
    readonly packing: Packing,
    into: Data | undefined,
    offsets: ArrayLike<number>,
  ) {
    if (into === undefined) {
      throw new TypeError(
        `Cannot ${action}: recvOffsets is given without into; pass the buffer that they count in`,
      );
    }
    this.#into = into;
    this.#found = packing.locate(into, checkData(action, "into", into));
    this.#offsets = checkCounts(action, "recvOffsets", offsets, context.size);
  }

  /** Where the call should put the blocks end to end. Without counts, it makes a new buffer. */
  landingFor(counts: ArrayLike<number> | undefined): Data | undefined {
    if (counts === undefined) return undefined;
    const blocks = this.#blocksOf(counts), stretch = joined(blocks);
    const landing = stretch ?? this.packing.standIn(blocks);
    if (!stretch) this.packing.unpackLater(landing, this.#found, blocks);
    this.#isPlaced = true;
    return landing;
  }

  place({ data, counts }: Pieces<Data>): void {
    if (this.#isPlaced) return;
    if (data instanceof Memory) this.packing.hold(data);
    this.packing.unpackLater(data, this.#found, this.#blocksOf(counts));
  }

  #blocksOf(counts: ArrayLike<number>): Selection[] {
    const { action } = this, offsets = this.#offsets;
    const blocks = blocksAt(this.context, action, "recv", this.#into, counts, offsets);
    const ranks = [...blocks.keys()].filter((rank) => counts[rank]! > 0).sort((a, b) =>
      offsets[a]! - offsets[b]!
    );
    for (let i = 1; i < ranks.length; i++) {
      const [a, b] = [ranks[i - 1]!, ranks[i]!];
      if (offsets[a]! + counts[a]! <= offsets[b]!) continue;
      throw new RangeError(
        `Cannot ${action}: the blocks of ranks ${a} and ${b} both cover element ${
          offsets[b]
        } of into, having ${counts[a]} and ${counts[b]} elements from offsets ${offsets[a]} and ${
          offsets[b]
        } on; pass blocks that do not overlap`,
      );
    }
    return blocks;
  }
}
