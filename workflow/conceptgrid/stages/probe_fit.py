"""Fit classifiers, and score texts with them."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from conceptgrid.corpus.records import SPLITS
from conceptgrid.errors import InputError
from conceptgrid.plan.probe_jobs import FitProbe, Reading, ScoreTexts
from conceptgrid.probes.classifiers.training import Training, family, score_all, shuffle_labels
from conceptgrid.probes.features import Features
from conceptgrid.probes.metrics import confusion, measure
from conceptgrid.probes.stored import PREDICTIONS, SCORES, Probe, read_probe, write_probe
from conceptgrid.store.atomic import atomic, write_json
from conceptgrid.store.features import Examples, open_features, read_examples
from conceptgrid.store.parquet import write_columns

log = logging.getLogger(__name__)


def open_reading(reading: Reading, positive: str | None = None) -> tuple[Examples, Features]:
    examples = read_examples(reading.examples.output, positive)
    if reading.path is None:
        return examples, Features.of(examples.column("seen"))
    return examples, open_features(
        reading.path, examples, reading.recipe.kind if reading.recipe else "mean"
    )


def for_training(
    examples: Examples,
    features: Features,
    seed: int,
    memory: int,
    threads: int = 1,
    shuffled: bool = False,
) -> Training:
    rows, held_out = examples.rows("train"), examples.rows("validation")
    labels = [examples.labels[part] for part in (rows, held_out)]
    if shuffled:  # Validation too, or choosing by it would let the truth back in.
        labels = [shuffle_labels(part, np.random.default_rng(seed)) for part in labels]
    train = features.part(rows, memory)
    validation = features.part(held_out, memory - train.held_bytes)
    classes = len(examples.classes)
    return Training(train, labels[0], validation, labels[1], classes, seed, memory, threads)


def fit_probe(job: FitProbe, threads: int = 1) -> None:
    examples, features = open_reading(job.reading, job.positive)
    shuffled = job.baseline == "shuffled"
    training = for_training(examples, features, job.seed, job.memory, threads, shuffled)
    fitted = family(job.classifier, job.baseline).fit(job.classifier, training)
    probe = Probe(
        model=job.reading.examples.model.source,
        recipe=job.reading.recipe,
        width=features.shape[-1] if job.reading.recipe else None,
        classes=examples.classes,
        classifier=job.classifier,
        baseline=job.baseline,
        chosen=fitted.chosen,
        arrays=fitted.arrays,
    )
    # Scored as it is saved, so that the tables describe the very probe that `predict` loads.
    scorer = probe.scorer()
    parts = (training.train, training.validation, features.part(examples.rows("test")))
    scores = np.concatenate([score_all(scorer, part) for part in parts if len(part)])
    splits = {}
    for split in SPLITS:
        if rows := examples.rows(split):
            splits[split] = evaluate(examples.labels[rows], scores[rows])
            log.info(f"{split}: accuracy {splits[split]['accuracy']:.4f} on {len(rows):,} texts")
    with atomic(job.output) as folder:
        write_probe(folder, probe)
        about = {"examples": examples.folder.as_posix(), "classes": probe.classes}
        columns = _predictions(examples, scores, probe.classes)
        write_columns(folder / PREDICTIONS, "probe", columns, about)
        summary = {"chosen": fitted.chosen, "splits": splits, "trials": fitted.trials}
        write_json(folder / SCORES, about | summary)


def evaluate(labels: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
    return {
        "texts": len(labels),
        **measure(labels, scores),
        "confusion": confusion(labels, scores).tolist(),
    }


def score_texts(job: ScoreTexts) -> None:
    """Write each probe's predictions, numbered in the job's order, with their measures."""
    tables, summaries = [], []
    for number, (fitted, reading) in enumerate(job.probes):
        probe = read_probe(fitted.output)
        examples, features = open_reading(reading)
        scores = score_all(probe.scorer(), features)
        columns = _predictions(examples, scores, probe.classes)
        table = pa.table(columns | {"probe": np.full(len(scores), number)})
        summary: dict[str, Any] = {"classes": probe.classes}
        if examples.classes:
            fresh = _unseen(examples, fitted.reading.examples.output)
            labels = np.array([probe.classes.index(label) for label in examples.column("label")])
            summary |= evaluate(labels[fresh], scores[fresh]) | {"overlap": int((~fresh).sum())}
            table = table.filter(fresh)
        tables.append(table)
        summaries.append(summary)
    joined = pa.concat_tables(tables)
    columns = dict(zip(joined.column_names, joined.columns, strict=True))
    write_columns(job.output, "probe", columns, {"probes": summaries})


def _predictions(examples: Examples, scores: np.ndarray, classes: list[str]) -> dict[str, Any]:
    """`score` is the positive class's, or with more than two classes the predicted one's."""
    return {
        "text": np.arange(len(scores)),
        "split": examples.texts["split"],
        "label": examples.texts["label"].cast(pa.string()),
        "predicted": [classes[number] for number in scores.argmax(axis=1)],
        "score": scores[:, 1] if len(classes) == 2 else scores.max(axis=1),
        "scores": list(scores.astype(np.float32)),
    }


def _unseen(examples: Examples, trained_on: Path) -> np.ndarray:
    """Which texts had no part in fitting. Two tasks may draw on the same data."""
    source = read_examples(trained_on)
    known = {
        " ".join(text.split()) for text in source.column("text")[: source.rows("validation").stop]
    }
    fresh = np.array([" ".join(text.split()) not in known for text in examples.column("text")])
    if not fresh.any():
        raise InputError(
            f"probes.transfer: every text in {examples.folder} was used to fit the probes that "
            "should be tested on it. Name a task with other texts."
        )
    return fresh
