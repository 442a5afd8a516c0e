"""Compute what the paper's figures 2 to 5 show. Each gives a table and a few notes."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from conceptgrid.errors import InputError
from conceptgrid.plan.probe_jobs import Analyse
from conceptgrid.probes.classifiers import forests
from conceptgrid.probes.classifiers.config import classifier
from conceptgrid.probes.classifiers.training import Scorer, Training, score_all
from conceptgrid.probes.features import Features, Scaler, flatten
from conceptgrid.probes.stored import read_probe
from conceptgrid.stages.probe_fit import for_training, open_reading
from conceptgrid.store.features import Examples
from conceptgrid.store.parquet import write_columns

Result = tuple[pd.DataFrame, dict[str, Any]]

_COMPONENTS = 50
_SEVEN_LAYERS = classifier("original-sigmoid", widths=(256, 128, 128, 64, 64, 64), batch_size=20)


def analyse(job: Analyse, threads: int = 1) -> None:
    examples, features = open_reading(job.reading, job.positive)
    training = for_training(examples, features, job.seed, job.memory, threads)
    table, notes = _ANALYSES[job.figure.kind](job, examples, features, training)
    write_columns(job.output, "probe", dict(table.items()), {"classes": examples.classes, **notes})


def _map(job: Analyse, examples: Examples, _: Features, training: Training) -> Result:
    """Training texts in two dimensions, and how often a text's neighbours share its label."""
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE
    from sklearn.neighbors import NearestNeighbors
    from umap import UMAP

    count = min(job.figure.texts, len(training.train), max(training.texts_that_fit, 100))
    if count < 10:
        raise InputError(f"The map figure needs 10 training texts, and this task has {count}.")
    matrix = Scaler.fit(training.train).apply(training.train.matrix(count))
    points = PCA(min(_COMPONENTS, *matrix.shape), random_state=job.seed).fit_transform(matrix)
    labels = training.labels[:count]
    layouts = {
        f"UMAP, {n} neighbours": UMAP(n_neighbors=n, random_state=job.seed, n_jobs=1)
        for n in (5, 15, 50)
        if n < count
    }
    layouts["t-SNE"] = TSNE(perplexity=min(30, count / 4), random_state=job.seed)
    tables, agreement = [], {}
    for name, layout in layouts.items():
        x, y = layout.fit_transform(points).T
        near = NearestNeighbors(n_neighbors=5).fit(np.c_[x, y]).kneighbors(return_distance=False)
        agreement[name] = float(np.mean(labels[near] == labels[:, None]))
        names = examples.column("label")[:count]
        tables.append(
            pd.DataFrame({"layout": name, "text": range(count), "label": names, "x": x, "y": y})
        )
    sizes = np.bincount(labels)
    chance = float((sizes * (sizes - 1)).sum() / (count * (count - 1)))
    return pd.concat(tables, ignore_index=True), {"agreement": agreement, "chance": chance}


def _batches(job: Analyse, _examples: Examples, _features: Features, training: Training) -> Result:
    """Learning from one file of texts at a time. A network builds on the files before; a tree or
    a forest starts again. `file_accuracy` is on a file just before learning from it."""
    import torch

    from conceptgrid.probes.classifiers.networks import Network

    figure, count = job.figure, len(training.train)
    if count < figure.files:
        raise InputError(
            f"The batches figure has {figure.files} `files` for {count} training texts."
        )
    files = []
    for numbers in np.array_split(np.arange(count), figure.files):
        part = training.train.part(range(numbers[0], numbers[-1] + 1), job.memory // figure.files)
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

    torch.manual_seed(job.seed)
    rng = np.random.default_rng(job.seed)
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


def _svm(job: Analyse, examples: Examples, features: Features, training: Training) -> Result:
    """A linear support vector machine on the two features that the forest relies on most."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    best = np.argsort(-_importances(job), kind="stable")[:2]
    points = np.concatenate([flatten(texts)[:, best] for texts in features]).astype(float)
    train = examples.rows("train")
    points = (points - points[train].mean(axis=0)) / (points[train].std(axis=0) + 1e-12)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        svm = LinearSVC(random_state=job.seed).fit(points[train], training.labels)
    table = pd.DataFrame(
        {
            "split": examples.column("split"),
            "label": examples.column("label"),
            "predicted": np.array(examples.classes)[svm.predict(points)],
            "x": points[:, 0],
            "y": points[:, 1],
        }
    )
    places = _places(job, best, features.shape[1]).to_dict("records")
    return table, {
        "features": places,
        "weight": svm.coef_.tolist(),
        "bias": svm.intercept_.tolist(),
    }


def _importance(job: Analyse, _: Examples, features: Features, _training: Training) -> Result:
    """Every feature that the forest uses, with its share in the fall of impurity."""
    importances = _importances(job)
    used = np.flatnonzero(importances)
    table = _places(job, used, features.shape[1]).assign(importance=importances[used])
    assert job.reading.recipe is not None
    return table, {"layers": list(job.reading.recipe.layers), "width": features.shape[1]}


def _importances(job: Analyse) -> np.ndarray:
    assert job.forest is not None
    return read_probe(job.forest.output).arrays["importances"]


def _places(job: Analyse, features: np.ndarray, width: int) -> pd.DataFrame:
    """Where these columns of the flattened features come from, each counted from 0."""
    recipe = job.reading.recipe
    assert recipe is not None
    if recipe.window:
        rows = pd.DataFrame(recipe.rows, columns=["pass", "layer", "position"])
    else:
        rows = pd.DataFrame({"layer": recipe.layers})
    return rows.iloc[features // width].assign(neuron=features % width).reset_index(drop=True)


_ANALYSES: dict[str, Callable[[Analyse, Examples, Features, Training], Result]] = {
    "map": _map,
    "batches": _batches,
    "svm": _svm,
    "importance": _importance,
}
