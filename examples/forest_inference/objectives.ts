// What XGBoost's objectives do before the trees are summed, and after.

/** How an objective's scale relates to that of the sums. */
export interface Link {
  /** Takes `base_score` to the scale of the sums. */
  toMargin(score: number): number;
  /** Takes sums, `groups` for each row, to predictions. It may overwrite them. */
  predict(margins: Float32Array, groups: number): Float32Array;
}

const same = (x: number) => x;
const bounded = (p: number) => Math.fround(Math.min(Math.max(p, 1e-6), 1 - 1e-6));

function elementwise(toMargin: Link["toMargin"], fromMargin: (margin: number) => number): Link {
  return { toMargin, predict: (margins) => margins.map(fromMargin) };
}

function softmax(margins: Float32Array, groups: number): Float32Array {
  for (let start = 0, end = groups; start < margins.length; start = end, end += groups) {
    let largest = -Infinity, total = 0;
    for (let i = start; i < end; i++) largest = Math.max(largest, margins[i]!);
    for (let i = start; i < end; i++) total += margins[i] = Math.exp(margins[i]! - largest);
    for (let i = start; i < end; i++) margins[i]! /= total;
  }
  return margins;
}

function likeliestClass(margins: Float32Array, groups: number): Float32Array {
  return new Float32Array(margins.length / groups).map((_, row) => {
    const start = row * groups;
    let best = 0;
    for (let i = 1; i < groups; i++) if (margins[start + i]! > margins[start + best]!) best = i;
    return best;
  });
}

function sorted(margins: Float32Array, groups: number): Float32Array {
  for (let start = 0; groups > 1 && start < margins.length; start += groups) {
    margins.subarray(start, start + groups).sort();
  }
  return margins;
}

const IDENTITY: Link = { toMargin: same, predict: (margins) => margins };
const LOGIT = elementwise(
  // XGBoost's own float32 steps, whose rounding shows when the probability is close to 1.
  (p) => -Math.log(Math.fround(1 / p) - 1),
  (margin) => 1 / (1 + Math.exp(-margin)),
);
const BOUNDED_LOGIT: Link = {
  ...LOGIT,
  toMargin: (p) => LOGIT.toMargin(p < 0 || p > 1 ? NaN : bounded(p)),
};
const LOG = elementwise(Math.log, Math.exp);

export const OBJECTIVES = {
  "reg:squarederror": IDENTITY,
  "reg:linear": IDENTITY,
  "reg:squaredlogerror": IDENTITY,
  "reg:pseudohubererror": IDENTITY,
  "reg:absoluteerror": IDENTITY,
  "reg:quantileerror": IDENTITY,
  "reg:logistic": LOGIT,
  "reg:gamma": LOG,
  "reg:tweedie": LOG,
  "count:poisson": LOG,
  "binary:logistic": LOGIT,
  "binary:logitraw": IDENTITY,
  "binary:hinge": elementwise(same, (margin) => Number(margin > 0)),
  "multi:softprob": { toMargin: same, predict: softmax },
  "multi:softmax": { toMargin: same, predict: likeliestClass },
} satisfies Record<string, Link>;

export type Objective = keyof typeof OBJECTIVES;

/** The link as it was in the XGBoost that saved the model, whose `version` is 302 for 3.2. */
export function linkOf(objective: Objective, version: number): Link {
  const link = OBJECTIVES[objective];
  if (link === LOGIT && version >= 302) return BOUNDED_LOGIT;
  // Sorting keeps a row's quantiles from crossing.
  if (objective === "reg:quantileerror" && version >= 304) return { ...link, predict: sorted };
  return link;
}

/** The shape of the array that XGBoost's `predict` returns. */
export function shapeOfPredictions(objective: Objective, rows: number, groups: number): number[] {
  return groups === 1 || objective === "multi:softmax" ? [rows] : [rows, groups];
}
