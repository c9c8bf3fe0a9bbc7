// The form in which both scorers take a model, and the scorer for the CPU.

/**
 * A node is four 32-bit words. VALUE is a float: a leaf's value, or the threshold below which a row
 * goes to LEFT. The right child follows the left one, and a leaf's LEFT is 0.
 */
const NODE_WORDS = 4, VALUE = 0, COLUMN = 1, LEFT = 2, IF_MISSING = 3;
// Exporting the constants themselves cost the CPU scorer a quarter of its speed.
export const NODE_LAYOUT = { NODE_WORDS, VALUE, COLUMN, LEFT, IF_MISSING };

/** Plain data, so that it can be broadcast. A *group* is the trees of one class or target. */
export interface Forest {
  columns: number;
  nodes: Int32Array;
  /** Each tree's first node, group by group. */
  roots: Int32Array;
  /** Where each group starts in `roots`, and then where the last one ends. */
  firstTrees: Int32Array;
  /** What each group's sum starts from. */
  baseMargins: Float32Array;
}

export interface Scorer extends Disposable {
  /** Where it works, and why there. */
  readonly description: string;
  /** One sum for each row and group, row-major. NaN in `rows` marks a missing value. */
  margins(rows: Float32Array): Float32Array;
}

/** How many columns a row is asked for in all the trees, if each split sends half the rows left. */
export function lookupsPerRow({ nodes, roots }: Forest): number {
  const shares = new Float32Array(nodes.length / NODE_WORDS);
  for (const root of roots) shares[root] = 1;
  let lookups = 0;
  // Children come after their parent.
  for (let node = 0; node < shares.length; node++) {
    const left = nodes[node * NODE_WORDS + LEFT]!;
    if (left === 0) continue;
    lookups += shares[node]!;
    shares.fill(shares[node]! / 2, left, left + 2);
  }
  return lookups;
}

/** Rows that go through one tree before the next tree is read. */
const BLOCK_ROWS = 64;

/**
 * Takes a block of rows down a tree, and leaves the first word of each row's leaf in `places`. The
 * rows step in turn, so that the processor overlaps their loads: 1.5 times as fast as one by one.
 */
function walk(
  forest: Forest,
  values: Float32Array,
  root: number,
  rows: Float32Array,
  places: Int32Array,
): void {
  const { columns, nodes } = forest, count = rows.length / columns | 0;
  places.fill(root * NODE_WORDS);
  for (let moved = true; moved;) {
    moved = false;
    for (let row = 0; row < count; row++) {
      const at = places[row]!, left = nodes[at + LEFT]!;
      if (left === 0) continue;
      const x = rows[row * columns + nodes[at + COLUMN]!]!;
      const next = Number.isNaN(x) ? nodes[at + IF_MISSING]! : left + +(x >= values[at + VALUE]!);
      places[row] = next * NODE_WORDS;
      moved = true;
    }
  }
}

/** Adds leaves in tree order and as float32, which is how XGBoost rounds. */
export function marginsOnCpu(forest: Forest, rows: Float32Array): Float32Array {
  const { columns, nodes, roots, firstTrees, baseMargins } = forest;
  const values = new Float32Array(nodes.buffer, nodes.byteOffset, nodes.length);
  const rowCount = rows.length / columns, groups = baseMargins.length;
  const margins = new Float32Array(rowCount * groups);
  const places = new Int32Array(BLOCK_ROWS), sums = new Float32Array(BLOCK_ROWS);
  for (let first = 0; first < rowCount; first += BLOCK_ROWS) {
    const count = Math.min(BLOCK_ROWS, rowCount - first);
    const block = rows.subarray(first * columns, (first + count) * columns);
    for (let group = 0; group < groups; group++) {
      sums.fill(baseMargins[group]!);
      for (let tree = firstTrees[group]!; tree < firstTrees[group + 1]!; tree++) {
        walk(forest, values, roots[tree]!, block, places);
        for (let row = 0; row < count; row++) sums[row]! += values[places[row]! + VALUE]!;
      }
      for (let row = 0; row < count; row++) margins[(first + row) * groups + group] = sums[row]!;
    }
  }
  return margins;
}
