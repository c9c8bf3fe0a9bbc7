// The form in which both scorers take a model, and the scorer for the CPU.

/**
 * A node is four 32-bit words. VALUE is a float: a leaf's value, or the threshold below which a row
 * goes to LEFT. The right child follows the left one, and a leaf's LEFT is 0.
 */
export const NODE_WORDS = 4, VALUE = 0, COLUMN = 1, LEFT = 2, IF_MISSING = 3;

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

/** Rows that go through one tree before the next tree is read. */
const BLOCK_ROWS = 64;

/** Adds leaves in tree order and as float32, which is how XGBoost rounds. */
export function marginsOnCpu(forest: Forest, rows: Float32Array): Float32Array {
  const { columns, nodes, roots, firstTrees, baseMargins } = forest;
  const values = new Float32Array(nodes.buffer, nodes.byteOffset, nodes.length);
  const rowCount = rows.length / columns, groups = baseMargins.length;
  const margins = new Float32Array(rowCount * groups);

  function addTree(root: number, group: number, firstRow: number, endRow: number): void {
    for (let row = firstRow; row < endRow; row++) {
      const start = row * columns;
      let at = root * NODE_WORDS;
      for (let left; (left = nodes[at + LEFT]!) !== 0;) {
        const x = rows[start + nodes[at + COLUMN]!]!;
        const next = Number.isNaN(x) ? nodes[at + IF_MISSING]! : left + +(x >= values[at + VALUE]!);
        at = next * NODE_WORDS;
      }
      margins[row * groups + group]! += values[at + VALUE]!;
    }
  }

  for (let i = 0; i < margins.length; i++) margins[i] = baseMargins[i % groups]!;
  for (let row = 0; row < rowCount; row += BLOCK_ROWS) {
    for (let group = 0; group < groups; group++) {
      for (let tree = firstTrees[group]!; tree < firstTrees[group + 1]!; tree++) {
        addTree(roots[tree]!, group, row, Math.min(row + BLOCK_ROWS, rowCount));
      }
    }
  }
  return margins;
}
