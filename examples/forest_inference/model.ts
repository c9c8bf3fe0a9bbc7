// Reads a model as XGBoost 1.0 and later save it.
import { type Forest, NODE_LAYOUT } from "./forest.ts";
import { damaged, Field } from "./model_document.ts";
import { naming } from "./naming.ts";
import { type Link, linkOf, type Objective, OBJECTIVES } from "./objectives.ts";

const { NODE_WORDS, VALUE, COLUMN, LEFT, IF_MISSING } = NODE_LAYOUT;

export interface Model {
  forest: Forest;
  objective: Objective;
  /** Of the XGBoost that saved it: 100 × major + minor. */
  version: number;
  /** Trees that early stopping found to be of no help, but that are in `forest`. */
  treesPastBest: number;
  /** The value that stands for a missing one besides NaN, if the model records any. */
  missing: number | undefined;
}

function objectiveOf(learner: Field): Objective {
  const name = learner.get("objective").get("name");
  if (Object.hasOwn(OBJECTIVES, String(name.value))) return name.value as Objective;
  const known = Object.keys(OBJECTIVES).join(", ");
  throw new Error(`its objective ${name} is not supported; train with one of ${known}`);
}

/** The trees and their parameters, and the weights that DART gives them. */
function ensembleOf(learner: Field): { ensemble: Field; weights?: Field } {
  const booster = learner.get("gradient_booster"), name = booster.get("name");
  if (name.value === "dart") {
    return { ensemble: booster.get("gbtree").get("model"), weights: booster.get("weight_drop") };
  }
  if (name.value !== "gbtree") {
    throw new Error(`its booster ${name} is not supported; train with gbtree or dart`);
  }
  // Recent versions save DART under the name gbtree.
  const ensemble = booster.get("model");
  return { ensemble, weights: ensemble.optional("weight_drop") };
}

/** `base_score` is a string: one number for all groups or, from version 3.1, a list. */
function baseMarginsOf(baseScore: Field, groups: number, link: Link): Float32Array {
  const scores = String(baseScore.value).replace(/^\[(.*)\]$/, "$1").split(",");
  const margins = new Float32Array(groups).map((_, group) => {
    const score = scores[group % scores.length]!.trim();
    return link.toMargin(score ? Math.fround(Number(score)) : NaN);
  });
  if ([1, groups].includes(scores.length) && !margins.some(Number.isNaN)) return margins;
  throw damaged(`${baseScore.path} is ${baseScore}, which does not suit its objective and classes`);
}

/** How many trees there were after the best round, if the model was trained with early stopping. */
function treesAtBest(learner: Field, ensemble: Field, groups: number): number | undefined {
  const attributes = learner.optional("attributes");
  const best = attributes?.optional("best_iteration")?.integer(-1);
  if (best === undefined) return undefined;
  const starts = ensemble.optional("iteration_indptr");
  // A model that was cut to its best rounds may keep the attribute.
  if (starts) return starts.item(Math.min(best + 1, starts.list().length - 1)).integer(0);
  const parallel = ensemble.get("gbtree_model_param").optional("num_parallel_tree")?.integer(1);
  const limit = parallel ? undefined : attributes?.optional("best_ntree_limit")?.integer(0);
  return groups * (limit ?? (best + 1) * (parallel ?? 1));
}

/** XGBoost 1 saves the settings of its scikit-learn wrapper, as JSON within the document. */
function missingMarkOf(learner: Field): number | undefined {
  const settings = learner.optional("attributes")?.optional("scikit_learn");
  const mark = settings &&
    Field.parse(new TextEncoder().encode(String(settings.value))).optional("missing");
  // NaN, the usual mark, is read as null.
  return mark?.value == null ? undefined : Math.fround(mark.number());
}

function checkSupported(tree: Field, columns: number): void {
  if ((tree.get("tree_param").optional("size_leaf_vector")?.integer(0) ?? 1) > 1) {
    throw new Error(
      'its leaves hold vectors, which is not supported; train with multi_strategy="one_output_per_tree"',
    );
  }
  const node = tree.optional("split_type")?.list().findIndex((type) => Number(type) !== 0) ?? -1;
  if (node < 0) return;
  const column = tree.get("split_indices").item(node).integer(0, columns - 1);
  throw new Error(
    `it has a categorical split on column ${column}, which is not supported; encode categories ` +
      "as numbers or one-hot, and train without enable_categorical",
  );
}

/** Writes a tree breadth first from node `root` on, without what pruning has left unreachable. */
function layOut(tree: Field, weight: number, forest: Forest, root: number): number {
  const { nodes, columns } = forest, values = new Float32Array(nodes.buffer);
  const size = tree.get("left_children").list().length;
  const [lefts, rights, conditions, indices, defaults] = [
    "left_children",
    "right_children",
    "split_conditions",
    "split_indices",
    "default_left",
  ].map((name) => tree.get(name)) as [Field, Field, Field, Field, Field];
  for (const field of [rights, conditions, indices, defaults]) field.list(size);

  const order = [0], seen = new Set(order);
  for (const [place, node] of order.entries()) {
    const at = (root + place) * NODE_WORDS;
    values[at + VALUE] = conditions.item(node).number();
    if (lefts.item(node).number() === -1) {
      values[at + VALUE]! *= weight;
      continue;
    }
    const left = root + order.length;
    nodes[at + COLUMN] = indices.item(node).integer(0, columns - 1);
    nodes[at + LEFT] = left;
    nodes[at + IF_MISSING] = defaults.item(node).integer(0, 1) ? left : left + 1;
    for (const children of [lefts, rights]) {
      const child = children.item(node).integer(0, size - 1);
      if (seen.has(child)) throw damaged(`${tree.path} reaches node ${child} twice`);
      seen.add(child);
      order.push(child);
    }
  }
  return root + order.length;
}

/** With `bestIteration`, the trees after the best round of early stopping are left out. */
export function parseModel(bytes: Uint8Array, bestIteration = false): Model {
  const document = Field.parse(bytes), learner = document.get("learner");
  const objective = objectiveOf(learner);
  const { ensemble, weights } = ensembleOf(learner);
  const release = document.get("version");
  const version = 100 * release.item(0).integer(0) + release.item(1).integer(0);
  const parameters = learner.get("learner_model_param");
  const columns = parameters.get("num_feature").integer(1);
  const groups = Math.max(
    parameters.get("num_class").integer(0),
    parameters.optional("num_target")?.integer(1) ?? 1,
  );

  const saved = ensemble.get("gbtree_model_param").get("num_trees").integer(0);
  const savedTrees = ensemble.get("trees"), groupOfTree = ensemble.get("tree_info");
  for (const field of [savedTrees, groupOfTree, weights]) field?.list(saved);
  const best = treesAtBest(learner, ensemble, groups);
  if (bestIteration && best === undefined) {
    throw new Error("it was not trained with early stopping; leave out --best-iteration");
  }
  const useful = Math.min(best ?? saved, saved);
  const trees = Array.from({ length: bestIteration ? useful : saved }, (_, i) => {
    const tree = savedTrees.item(i);
    checkSupported(tree, columns);
    const weight = Math.fround(weights?.item(i).number() ?? 1);
    return { tree, weight, group: groupOfTree.item(i).integer(0, groups - 1) };
  }).sort((a, b) => a.group - b.group);

  const room = trees.reduce((sum, { tree }) => sum + tree.get("left_children").list().length, 0);
  const forest: Forest = {
    columns,
    nodes: new Int32Array(room * NODE_WORDS),
    roots: new Int32Array(trees.length),
    firstTrees: new Int32Array(groups + 1),
    baseMargins: baseMarginsOf(parameters.get("base_score"), groups, linkOf(objective, version)),
  };
  let nodeCount = 0;
  for (const [i, { tree, weight, group }] of trees.entries()) {
    forest.roots[i] = nodeCount;
    forest.firstTrees.fill(i + 1, group + 1);
    nodeCount = layOut(tree, weight, forest, nodeCount);
  }
  forest.nodes = forest.nodes.subarray(0, nodeCount * NODE_WORDS);
  return {
    forest,
    objective,
    version,
    treesPastBest: trees.length - useful,
    missing: missingMarkOf(learner),
  };
}

export function readModel(path: string, bestIteration = false): Model {
  return naming(`use the model ${path}`, () => parseModel(Deno.readFileSync(path), bestIteration));
}
