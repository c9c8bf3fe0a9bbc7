"""Trains small models on random rows, and saves them with XGBoost's predictions for the first rows.

Run it once with each version of XGBoost. It writes a folder that is named after the version.
"""
import json
import os
import warnings

import numpy as np
import xgboost as xgb

warnings.simplefilter("ignore")
HERE = os.path.dirname(os.path.abspath(__file__))
FOLDER = os.path.join(HERE, xgb.__version__)
VERSION = tuple(int(part) for part in xgb.__version__.split(".")[:2])
os.makedirs(FOLDER, exist_ok=True)

random = np.random.RandomState(1)
X = random.randn(300, 4).astype("float32")
y = 2 * X[:, 0] + X[:, 1] * X[:, 2] + 0.7 * random.randn(300)
X[random.rand(*X.shape) < 0.15] = np.nan
yes, positive, classes = 1.0 * (y > 0.5), np.exp(y / 4), np.digitize(y, [-1, 1])
ROWS = X[:12]
np.save(os.path.join(HERE, "rows.npy"), ROWS)
expected = {}


def train(label, rounds=2, data=X, matrix={}, options={}, **parameters):
    parameters = dict(dict(max_depth=2, verbosity=0), **parameters)
    matrix = xgb.DMatrix(data, label, **matrix)
    return xgb.train(parameters, matrix, rounds, verbose_eval=False, **options)


def save(name, model, predict=True):
    model.save_model(os.path.join(FOLDER, name))
    if predict:
        expected[name] = {"all": model.predict(xgb.DMatrix(ROWS, feature_names=model.feature_names)).tolist()}


MULTI = dict(objective="multi:softprob", num_class=3)
save("logistic.json", train(yes, objective="binary:logistic", base_score=0.3))
save("dart.json", train(y, 4, booster="dart", rate_drop=0.5, one_drop=1))

stop = dict(evals=[(xgb.DMatrix(X, (classes + 1) % 3), "wrong")], early_stopping_rounds=2)
model = train(classes, 9, options=stop, max_depth=1, num_parallel_tree=2, subsample=0.7, **MULTI)
save("early_stop.json", model)
best = model.predict(xgb.DMatrix(ROWS), iteration_range=(0, model.best_iteration + 1))
expected["early_stop.json"]["best"] = best.tolist()

if VERSION >= (2, 0):
    quantiles = dict(objective="reg:quantileerror", quantile_alpha=np.array([0.49, 0.5, 0.51]))
    save("crossing_quantiles.json", train(y, 3, eta=1, subsample=0.3, **quantiles))
    save("tiny_base_score.json", train(yes, objective="binary:logistic", base_score=1e-8, eta=0.2))

if VERSION == (2, 1):
    # This version writes NaN, which is not JSON, into both.
    categorical = dict(feature_types=["q", "c"], enable_categorical=True)
    save("categorical.json", train(y, 1, np.c_[X[:, 3], classes], categorical), False)
    save("vector_leaves.json", train(np.c_[y, -y], 1, multi_strategy="multi_output_tree"), False)
    save("old_binary.deprecated", train(y, 1), False)

if VERSION >= (3, 4):
    for label, objectives in [
        (y, "reg:pseudohubererror reg:absoluteerror"),
        (positive, "reg:squaredlogerror reg:gamma reg:tweedie count:poisson"),
        (yes, "reg:logistic binary:logitraw binary:hinge"),
    ]:
        for objective in objectives.split():
            save(objective.replace(":", "_") + ".json", train(label, objective=objective))
    save("multi_softmax.json", train(classes, 1, objective="multi:softmax", num_class=3))
    save("two_targets.json", train(np.c_[y, 1 - y]))
    save("two_labels.json", train(np.c_[yes, y < -1], objective="binary:logistic"))
    save("pruned.json", train(y, 1, tree_method="exact", gamma=8, max_depth=5))
    save("no_splits.json", train(y, gamma=1e9))
    save("no_trees.json", train(y, 0))
    save("large_values.json", train(1e6 + 1e5 * y, 8))
    save("named_columns.json", train(y, matrix=dict(feature_names=["NaN", "größe", 'a"b', "Infinity"])))
    save("multi_softprob.ubj", train(classes, **MULTI))
    save("linear.json", train(y, booster="gblinear"), False)
    save("ranking.json", train(yes, 1, matrix=dict(group=[300]), objective="rank:pairwise"), False)
    train(y, 1).dump_model(os.path.join(FOLDER, "dump.json"), dump_format="json")

with open(os.path.join(FOLDER, "expected.json"), "w") as file:
    json.dump(expected, file, separators=(",", ":"))
