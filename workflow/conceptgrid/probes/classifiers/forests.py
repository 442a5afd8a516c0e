"""Decision trees and random forests, kept as plain arrays so that no pickle is needed."""

import logging
import os
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from conceptgrid.probes.classifiers.config import Classifier
from conceptgrid.probes.classifiers.training import FittedClassifier, Scorer, Training, best_of
from conceptgrid.probes.features import Texts, flatten

log = logging.getLogger(__name__)

_FEWEST_TEXTS = 100


def fit(classifier: Classifier, training: Training) -> FittedClassifier:
    """Fit trees to the features as they are, since standardising would change no split."""
    matrix = training.train.matrix(max(training.texts_that_fit, _FEWEST_TEXTS))
    if len(matrix) < len(training.train):
        log.warning(
            f"{classifier.name} needs its texts in memory, so it learns from {len(matrix):,} of "
            f"{len(training.train):,}. Raise probes.memory_gb to give it more."
        )
    return best_of(_grid(classifier, matrix, training), training, partial(scorer, classifier))


def scorer(classifier: Classifier, arrays: dict[str, np.ndarray]) -> Scorer:
    children, feature, threshold = arrays["children"], arrays["feature"], arrays["threshold"]

    def score(texts: Texts) -> np.ndarray:
        matrix = flatten(texts)
        rows = np.arange(len(matrix))[:, None]
        nodes = np.tile(arrays["roots"], (len(matrix), 1))
        while True:  # All texts descend all trees together; a leaf is its own child.
            right = matrix[rows, feature[nodes]] > threshold[nodes]
            below = children[nodes, right.astype(np.intp)]
            if np.array_equal(below, nodes):
                break
            nodes = below
        return sum(arrays["shares"][leaves].astype(float) for leaves in nodes.T) / nodes.shape[1]

    return score


def _grid(
    classifier: Classifier, matrix: np.ndarray, training: Training
) -> Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]]:
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.tree import DecisionTreeClassifier

    threads = int(os.environ.get("OMP_NUM_THREADS", 1))  # What Snakemake gave the job.
    labels = training.labels[: len(matrix)]
    for depth, tried in product(classifier.depth, classifier.max_features):
        settings: dict[str, Any] = {"depth": depth, "max_features": tried, "texts": len(matrix)}
        count = min(tried, matrix.shape[1]) if isinstance(tried, int) else tried
        shared = {
            "max_depth": depth,
            "max_features": None if count == "all" else count,
            "random_state": training.seed,
        }
        with warnings.catch_warnings():
            # Few texts for many classes, or too few trees to leave every text out once.
            warnings.simplefilter("ignore", UserWarning)
            if classifier.family == "tree":
                model = DecisionTreeClassifier(**shared).fit(matrix, labels)
            else:
                model = RandomForestClassifier(
                    classifier.trees, oob_score=True, n_jobs=threads, **shared
                ).fit(matrix, labels)
                settings["oob_accuracy"] = float(model.oob_score_)
        yield settings, _as_arrays(model, training.classes)


def _as_arrays(model: Any, classes: int) -> dict[str, np.ndarray]:
    trees = [each.tree_ for each in getattr(model, "estimators_", [model])]
    roots = np.cumsum([0, *(tree.node_count for tree in trees)])
    children = np.concatenate([np.c_[tree.children_left, tree.children_right] for tree in trees])
    own = np.arange(roots[-1])[:, None]
    offsets = np.repeat(roots[:-1], np.diff(roots))[:, None]
    shares = np.zeros((roots[-1], classes), np.float32)
    shares[:, model.classes_] = np.concatenate([tree.value[:, 0] for tree in trees])
    return {
        "roots": roots[:-1],
        "children": np.where(children < 0, own, children + offsets),
        "feature": np.concatenate([tree.feature for tree in trees]).clip(0),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "shares": shares,
        "importances": model.feature_importances_,
    }
