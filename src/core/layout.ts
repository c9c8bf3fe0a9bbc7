// Where the bytes of a file's view, or of a Region, lie. A *position* counts the view's own bytes,
// and an *offset* counts those of the file or buffer. A *run* is a stretch that is contiguous in both.

/** One level of repetition: `count` copies of the level below, each showing `bytes` of the view. */
export interface Level {
  readonly count: number;
  readonly stride: number;
  readonly bytes: number;
  /** In a layout of one level: copy i is `places[i]` strides along, instead of i. */
  readonly places: Float64Array | undefined;
}

/**
 * Plain data, so that ranks can exchange it. In a file, offsets rise with positions and no level has
 * `places`; the functions here that take a layout rely on that. A `Cursor` takes any.
 */
export interface Layout {
  /** The offset of position 0. */
  readonly base: number;
  /** `Infinity` for an endless view without gaps, and 0 for an empty one. */
  readonly runBytes: number;
  /** Innermost first. In a file the outermost never ends. */
  readonly levels: readonly Level[];
}

/** The positions from `begin` up to `end` of one view. */
export interface Access {
  readonly layout: Layout;
  readonly begin: number;
  readonly end: number;
}

/** A block of a row-major array. */
export interface Subarray {
  /** The length of each of the array's dimensions. */
  readonly shape: readonly number[];
  /** Where the block begins in each. */
  readonly start: readonly number[];
  /** How long the block is in each. */
  readonly count: readonly number[];
}

export function contiguousLayout(base: number): Layout {
  return { base, runBytes: Infinity, levels: [] };
}

/** Runs of `runBytes`, repeated along each axis, with as few levels as that allows. The last axis runs fastest. */
export function stridedLayout(
  base: number,
  runBytes: number,
  counts: readonly number[],
  strides: readonly number[],
): Layout {
  if (counts.includes(0)) return { base, runBytes: 0, levels: [] };
  const levels: Level[] = [];
  for (let axis = counts.length - 1, bytes = runBytes; axis >= 0; bytes *= counts[axis--]!) {
    const count = counts[axis]!, stride = strides[axis]!, inner = levels.at(-1);
    if (!inner && stride === runBytes) runBytes *= count;
    else if (inner && stride === inner.count * inner.stride) {
      levels[levels.length - 1] = { ...inner, count: inner.count * count };
    } else if (count > 1) levels.push({ count, stride, bytes, places: undefined });
  }
  return { base, runBytes, levels };
}

/** The layout of a block in each of `copies` arrays that follow one another. */
export function subarrayLayout(
  offset: number,
  elementBytes: number,
  { shape, start, count }: Subarray,
  copies: number = Infinity,
): Layout {
  const strides = [elementBytes];
  for (const extent of shape.toReversed()) strides.unshift(strides[0]! * extent);
  const skipped = start.reduce((sum, index, axis) => sum + index * strides[axis + 1]!, 0);
  const base = count.includes(0) ? offset : offset + skipped;
  return stridedLayout(base, elementBytes, [copies, ...count], strides);
}

/** The offset of the byte at a position of a view that is not empty. */
export function offsetOf({ base, runBytes, levels }: Layout, position: number): number {
  let offset = base + position % runBytes;
  let index = Math.floor(position / runBytes);
  for (const { count, stride } of levels) {
    offset += index % count * stride;
    index = Math.floor(index / count);
  }
  return offset;
}

/** How many of the view's bytes lie before an offset. */
export function bytesBefore({ base, runBytes, levels }: Layout, offset: number): number {
  let rest = Math.max(0, offset - base);
  let position = 0;
  for (let depth = levels.length - 1; depth >= 0; depth--) {
    const { count, stride, bytes } = levels[depth]!;
    const index = Math.floor(rest / stride);
    if (index >= count) return position + count * bytes;
    position += index * bytes;
    rest -= index * stride;
  }
  return position + Math.min(rest, runBytes);
}

/** The part of an access that lies from offset `from` up to offset `to`. */
export function clip({ layout, begin, end }: Access, from: number, to: number): Access {
  const within = (offset: number) => Math.min(Math.max(bytesBefore(layout, offset), begin), end);
  return { layout, begin: within(from), end: to === Infinity ? end : within(to) };
}

/** Whether an access lies in a single run. An empty one does. */
export function isContiguous({ layout, begin, end }: Access): boolean {
  return begin === end || begin % layout.runBytes + (end - begin) <= layout.runBytes;
}

/** `count` runs of `bytes` each, `stride` apart from `offset` on. `at` counts from the access's start. */
export interface Runs {
  readonly offset: number;
  readonly at: number;
  readonly bytes: number;
  readonly count: number;
  readonly stride: number;
}

/** The runs of an access in order, grouped so that a caller's inner loop needs no division. */
export function* runsOf({ layout, begin, end }: Access): Generator<Runs> {
  const { runBytes, levels: [row] } = layout;
  for (let position = begin; position < end;) {
    const bytes = Math.min(runBytes - position % runBytes, end - position);
    const count = row && bytes === runBytes
      ? Math.min(row.count - position / bytes % row.count, Math.floor((end - position) / bytes))
      : 1;
    const stride = count > 1 ? row!.stride : bytes;
    yield { offset: offsetOf(layout, position), at: position - begin, bytes, count, stride };
    position += count * bytes;
  }
}
