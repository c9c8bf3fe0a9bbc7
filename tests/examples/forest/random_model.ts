// Random models in XGBoost's form, and a plain scorer that reads that form directly.
import type { Random } from "../../support/random.ts";

export interface Shape {
  columns: number;
  groups: number;
  trees: number;
  depth: number;
  /** The chance that a node above that depth is a leaf. Default: 0. */
  leafChance?: number;
}

/** Few distinct values, so that rows often equal a threshold. */
const coarseValue = (random: Random) => random.int(-8, 8) / 4;

function randomTree(random: Random, { columns, depth, leafChance = 0 }: Shape) {
  const tree = {
    left_children: [] as number[],
    right_children: [] as number[],
    split_conditions: [] as number[],
    split_indices: [] as number[],
    default_left: [] as number[],
    tree_param: {},
  };
  // Depth first, so that siblings are not neighbours as the scorers need them to be.
  function grow(levels: number): number {
    const node = tree.split_indices.length, leaf = levels === 0 || random.chance(leafChance);
    tree.split_indices.push(random.chance(0.05) ? columns - 1 : random.int(0, columns - 1));
    tree.default_left.push(random.int(0, 1));
    tree.split_conditions.push(leaf ? Math.fround(random.float() - 0.5) : coarseValue(random));
    tree.left_children[node] = leaf ? -1 : grow(levels - 1);
    tree.right_children[node] = leaf ? -1 : grow(levels - 1);
    return node;
  }
  grow(depth);
  return tree;
}

export function randomModel(random: Random, shape: Shape) {
  const trees = Array.from({ length: shape.trees }, () => randomTree(random, shape));
  const groupOfTree = trees.map(() => random.int(0, shape.groups - 1));
  const baseScores = Array.from({ length: shape.groups }, () => coarseValue(random));
  const model = {
    gbtree_model_param: { num_trees: `${shape.trees}` },
    trees,
    tree_info: groupOfTree,
  };
  const learner = {
    gradient_booster: { name: "gbtree", model },
    objective: { name: "reg:squarederror" },
    learner_model_param: {
      base_score: JSON.stringify(baseScores),
      num_class: "0",
      num_feature: `${shape.columns}`,
      num_target: `${shape.groups}`,
    },
  };

  function margins(rows: Float32Array): Float32Array {
    const all: number[] = [];
    for (let start = 0; start < rows.length; start += shape.columns) {
      const sums = Float32Array.from(baseScores);
      for (const [i, tree] of trees.entries()) {
        let node = 0;
        while (tree.left_children[node] !== -1) {
          const x = rows[start + tree.split_indices[node]!]!;
          const left = Number.isNaN(x) ? tree.default_left[node] : x < tree.split_conditions[node]!;
          node = (left ? tree.left_children : tree.right_children)[node]!;
        }
        sums[groupOfTree[i]!]! += tree.split_conditions[node]!;
      }
      all.push(...sums);
    }
    return Float32Array.from(all);
  }

  const bytes = new TextEncoder().encode(JSON.stringify({ learner, version: [3, 4, 2] }));
  return { bytes, margins };
}

export function randomRows(random: Random, values: number): Float32Array {
  const special = [NaN, NaN, NaN, Infinity, -Infinity, -0];
  return new Float32Array(values).map(() =>
    random.chance(0.1) ? random.pick(special) : coarseValue(random)
  );
}
