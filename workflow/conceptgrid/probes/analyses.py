"""Compute what the paper's figures 2 to 5 show. Each gives a table and a few notes."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from conceptgrid.activations.recipe import Recipe
from conceptgrid.activations.stored_texts import Examples
from conceptgrid.corpus.splits.groups import numbered
from conceptgrid.errors import InputError
from conceptgrid.probes.classifiers import forests
from conceptgrid.probes.classifiers.config import classifier
from conceptgrid.probes.classifiers.training import Scorer, Training, score_all
from conceptgrid.probes.config import Figure
from conceptgrid.probes.features import Features, Scaler, flatten

Result = tuple[pd.DataFrame, dict[str, Any]]

_COMPONENTS = 50
_SEVEN_LAYERS = classifier("original-sigmoid", widths=(256, 128, 128, 64, 64, 64), batch_size=20)


class AnalysisInput(NamedTuple):
    """All that the analysis of one figure may read."""

    figure: Figure
    examples: Examples
    features: Features
    training: Training
    recipe: Recipe
    importances: np.ndarray
    """The importance of each feature in the figure's forest. It is empty without a forest."""


def _map(given: AnalysisInput) -> Result:
    """Lay training texts out in a plane, and count how often neighbours share their label."""
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE
    from sklearn.neighbors import NearestNeighbors
    from umap import UMAP

    training = given.training
    count = min(given.figure.texts, len(training.train), max(training.texts_that_fit, 100))
    if count < 10:
        raise InputError(f"The map figure needs 10 training texts, and this task has {count}.")
    matrix = Scaler.fit(training.train).apply(training.train.matrix(count))
    points = PCA(min(_COMPONENTS, *matrix.shape), random_state=training.seed).fit_transform(matrix)
    labels = training.labels[:count]
    units = np.array(numbered(given.examples.groups[:count]))
    layouts = {
        f"UMAP, {n} neighbours": UMAP(n_neighbors=n, random_state=training.seed, n_jobs=1)
        for n in (5, 15, 50)
        if n < count
    }
    layouts["t-SNE"] = TSNE(perplexity=min(30, count / 4), random_state=training.seed)
    tables, agreement = [], {}
    for name, layout in layouts.items():
        x, y = layout.fit_transform(points).T
        near = NearestNeighbors(n_neighbors=5).fit(np.c_[x, y]).kneighbors(return_distance=False)
        apart = units[near] != units[:, None]  # A text's own group would agree with it anyway.
        agreement[name] = float(
            (labels[near] == labels[:, None])[apart].sum() / max(apart.sum(), 1)
        )
        names = given.examples.column("label")[:count]
        tables.append(
            pd.DataFrame({"layout": name, "text": range(count), "label": names, "x": x, "y": y})
        )
    sizes = np.bincount(labels)
    chance = float((sizes * (sizes - 1)).sum() / (count * (count - 1)))
    return pd.concat(tables, ignore_index=True), {"agreement": agreement, "chance": chance}


def _batches(given: AnalysisInput) -> Result:
    """Learn from one file of texts at a time.

    A network builds on the files before, whereas a tree or a forest starts again. `file_accuracy`
    is measured on a file just before learning from it.
    """
    import torch

    from conceptgrid.probes.classifiers.networks import Network

    figure, training, count = given.figure, given.training, len(given.training.train)
    if count < figure.files:
        raise InputError(
            f"The batches figure has {figure.files} `files` for {count} training texts."
        )
    files = []
    for numbers in np.array_split(np.arange(count), figure.files):
        part = training.train.part(
            range(numbers[0], numbers[-1] + 1), training.memory // figure.files
        )
        files.append(replace(training, train=part, labels=training.labels[numbers]))

    def accuracy(scorer: Scorer, features: Features, labels: np.ndarray) -> float:
        return float(np.mean(score_all(scorer, features).argmax(axis=1) == labels))

    rows = []
    for each in (
        classifier("tree", depth=figure.depth),
        classifier("forest", depth=figure.depth, trees=figure.trees, max_features="sqrt"),
    ):
        # The same file gives the same trees in every epoch, so each is fitted once.
        validation, following = [], []
        for file, after in zip(files, [*files[1:], files[0]], strict=True):
            fitted = forests.fit(each, file)
            validation.append(fitted.trials[0]["validation_accuracy"])
            following.append(
                accuracy(forests.scorer(each, fitted.arrays), after.train, after.labels)
            )
        for step in range(figure.epochs * len(files)):
            before = following[(step - 1) % len(files)] if step else np.nan
            rows.append((each.name, step, before, validation[step % len(files)]))

    torch.manual_seed(training.seed)
    rng = np.random.default_rng(training.seed)
    network = Network(
        _SEVEN_LAYERS, Scaler.fit(training.train.part(range(count))), training.classes
    )
    optimizer = network.optimizer(1e-3)
    for step in range(figure.epochs * len(files)):
        file = files[step % len(files)]
        before = accuracy(network.scores, file.train, file.labels) if step else np.nan
        network.train_epoch(optimizer, file.train, file.labels, _SEVEN_LAYERS.batch_size, rng)
        rows.append(
            ("network", step, before, training.validate(network.scores)["validation_accuracy"])
        )

    table = pd.DataFrame(
        rows, columns=["classifier", "step", "file_accuracy", "validation_accuracy"]
    )
    steps = table.pop("step")
    table.insert(1, "epoch", steps // len(files) + 1)
    table.insert(2, "file", steps % len(files) + 1)
    majority = float(np.mean(training.validation_labels == np.bincount(training.labels).argmax()))
    return table, {"files": len(files), "majority": majority}


def _svm(given: AnalysisInput) -> Result:
    """Fit a linear support vector machine to the two features that the forest relies on most."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    _, examples, features, training, recipe, importances = given
    best = np.argsort(-importances, kind="stable")[:2]
    points = np.concatenate([flatten(texts)[:, best] for texts in features]).astype(float)
    train = examples.rows("train")
    points = (points - points[train].mean(axis=0)) / (points[train].std(axis=0) + 1e-12)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        svm = LinearSVC(random_state=training.seed).fit(points[train], training.labels)
    table = pd.DataFrame(
        {
            "split": examples.column("split"),
            "label": examples.column("label"),
            "predicted": np.array(examples.classes)[svm.predict(points)],
            "x": points[:, 0],
            "y": points[:, 1],
        }
    )
    places = _places(recipe, best, features.shape[1]).to_dict("records")
    return table, {
        "features": places,
        "weight": svm.coef_.tolist(),
        "bias": svm.intercept_.tolist(),
    }


def _importance(given: AnalysisInput) -> Result:
    """List every feature that the forest uses, with its share in the fall of impurity."""
    *_, features, _, recipe, importances = given
    used = np.flatnonzero(importances)
    table = _places(recipe, used, features.shape[1]).assign(importance=importances[used])
    return table, {"layers": list(recipe.layers), "width": features.shape[1]}


def _places(recipe: Recipe, features: np.ndarray, width: int) -> pd.DataFrame:
    """Say where these columns of the flattened features come from, each counted from 0."""
    if recipe.window:
        rows = pd.DataFrame(recipe.rows, columns=["pass", "layer", "position"])
    else:
        rows = pd.DataFrame({"layer": recipe.layers})
    return rows.iloc[features // width].assign(neuron=features % width).reset_index(drop=True)


ANALYSES: dict[str, Callable[[AnalysisInput], Result]] = {
    "map": _map,
    "batches": _batches,
    "svm": _svm,
    "importance": _importance,
}
