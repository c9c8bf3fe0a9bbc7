// Where a view's elements lie, worked out the slow way, and random cases to try.
import type { Random } from "../support/random.ts";

export interface Block {
  shape: number[];
  start: number[];
  count: number[];
}

/** The row-major indices of a block's elements, in order. */
export function indicesOf({ shape, start, count }: Block): number[] {
  return shape.reduce(
    (indices, extent, axis) =>
      indices.flatMap((outer) =>
        Array.from({ length: count[axis]! }, (_, i) => outer * extent + start[axis]! + i)
      ),
    [0],
  );
}

/** The offset of each of the first `length` bytes of a view, which repeats past the array's end. */
export function offsetsOf(block: Block, elementBytes: number, offset: number, length: number) {
  const indices = indicesOf(block);
  const total = block.shape.reduce((a, b) => a * b, 1);
  return Array.from({ length: indices.length > 0 ? length : 0 }, (_, byte) => {
    const element = Math.floor(byte / elementBytes);
    const index = Math.floor(element / indices.length) * total + indices[element % indices.length]!;
    return offset + index * elementBytes + byte % elementBytes;
  });
}

/** One to four dimensions, and at most about 3,000 elements. */
export function randomShape(random: Random): number[] {
  const dimensions = random.int(1, 4);
  const longest = [1500, 55, 14, 7][dimensions - 1]!;
  return Array.from({ length: dimensions }, () => random.int(1, longest));
}

/** Any block, often whole in a dimension, and sometimes empty. */
export function randomBlock(random: Random, shape: number[]): Block {
  const count = shape.map((extent) =>
    random.chance(0.3) ? extent : random.int(random.chance(0.2) ? 0 : 1, extent)
  );
  return { shape, count, start: shape.map((extent, axis) => random.int(0, extent - count[axis]!)) };
}

/** Cuts an array into `parts` blocks that cover it exactly. Some may be empty. */
export function randomDecomposition(random: Random, shape: number[], parts: number): Block[] {
  const blocks = [{ shape, start: shape.map(() => 0), count: shape }];
  while (blocks.length < parts) {
    const { start, count } = blocks.splice(random.int(0, blocks.length - 1), 1)[0]!;
    const axis = random.int(0, shape.length - 1);
    const cut = random.int(0, count[axis]!);
    blocks.push({ shape, start, count: count.with(axis, cut) }, {
      shape,
      start: start.with(axis, start[axis]! + cut),
      count: count.with(axis, count[axis]! - cut),
    });
  }
  return random.shuffled(blocks);
}
