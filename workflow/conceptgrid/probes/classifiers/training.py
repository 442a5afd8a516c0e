"""What every family of classifiers is given and gives back.

A family is a module with `fit(classifier, training) -> FittedClassifier` and
`scorer(classifier, arrays) -> Scorer`. It never sees the test split.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from conceptgrid.activations.stored_texts import Examples
from conceptgrid.corpus.splits.groups import numbered
from conceptgrid.probes.classifiers.config import NETWORKS, Classifier
from conceptgrid.probes.features import Features, Texts

_MODULES = dict.fromkeys(NETWORKS, "networks") | {"tree": "forests", "forest": "forests"}

Scorer = Callable[[Texts], np.ndarray]
"""It returns (texts, classes) scores. Those of two classes sum to 1, and the second is positive."""


def family(classifier: Classifier, baseline: str | None = None) -> ModuleType:
    """Import a family's module, so that a job loads only the libraries that it needs."""
    name = baseline if baseline in ("majority", "tfidf") else classifier.family
    return import_module(f"conceptgrid.probes.classifiers.{_MODULES.get(name, name)}")


@dataclass(frozen=True)
class Training:
    """The features and labels that fit a classifier, and those that choose its settings."""

    train: Features
    labels: np.ndarray
    validation: Features
    validation_labels: np.ndarray
    classes: int
    seed: int = 0
    memory: int = 10**9
    """How many bytes of features may be held at once."""

    @classmethod
    def of(
        cls, examples: Examples, features: Features, seed: int, memory: int, shuffled: bool = False
    ) -> "Training":
        rows, held_out = examples.rows("train"), examples.rows("validation")
        labels = [examples.labels[part] for part in (rows, held_out)]
        if shuffled:  # Validation too, or choosing by it would let the truth back in.
            groups = (examples.groups[part.start : part.stop] for part in (rows, held_out))
            labels = [
                shuffle_groups(*each, np.random.default_rng(seed))
                for each in zip(labels, groups, strict=True)
            ]
        train = features.part(rows, memory)
        validation = features.part(held_out, memory - train.held_bytes)
        return cls(train, labels[0], validation, labels[1], len(examples.classes), seed, memory)

    @property
    def texts_that_fit(self) -> int:
        return self.memory // (4 * int(np.prod(self.train.shape)))

    def validate(self, scorer: Scorer) -> dict[str, float]:
        """Score on the validation split.

        Choices go by the Brier score, which unlike accuracy is smooth on a small split.
        """
        scores = score_all(scorer, self.validation)
        errors = scores.clip(0, 1).astype(float, copy=False)
        errors[np.arange(len(errors)), self.validation_labels] -= 1
        return {
            "validation_accuracy": float(np.mean(scores.argmax(1) == self.validation_labels)),
            "validation_brier": float(np.nan_to_num((errors**2).sum(1).mean(), nan=np.inf)),
        }


@dataclass(frozen=True)
class FittedClassifier:
    """A classifier's plain arrays, the settings that were chosen, and all those that were tried."""

    arrays: dict[str, np.ndarray]
    """All that scoring needs."""
    chosen: dict[str, Any] = field(default_factory=dict)
    """The settings that did best on validation, and what else is known of the fit."""
    trials: list[dict[str, Any]] = field(default_factory=list)
    """Every setting tried, or every epoch, with its validation scores."""


def best_of(
    candidates: Iterable[tuple[dict[str, Any], dict[str, np.ndarray]]],
    training: Training,
    scorer: Callable[[dict[str, np.ndarray]], Scorer],
) -> FittedClassifier:
    """Return the best of some (settings, arrays) on validation. The first wins a tie."""
    trials: list[dict[str, Any]] = []
    best, lowest = None, np.inf
    for settings, arrays in candidates:
        trials.append(settings | training.validate(scorer(arrays)))
        if best is None or trials[-1]["validation_brier"] < lowest:
            best, lowest = (
                FittedClassifier(arrays, settings, trials),
                trials[-1]["validation_brier"],
            )
    assert best is not None
    return best


def score_all(scorer: Scorer, features: Features) -> np.ndarray:
    return np.concatenate([scorer(texts) for texts in features])


def probabilities(logits: np.ndarray) -> np.ndarray:
    """Return (texts, classes) from a logit for each class, or from one for the second of two."""
    logits = logits.astype(np.float64)
    if logits.shape[1] == 1:
        logits = np.hstack([np.zeros_like(logits), logits])
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def shuffle_groups(
    labels: np.ndarray, groups: Sequence[str | None], rng: np.random.Generator
) -> np.ndarray:
    """Shuffle labels between groups. Texts that shared a group and a label still do."""
    keys = np.array(numbered(groups)) * (labels.max() + 1) + labels
    _, firsts, units = np.unique(keys, return_index=True, return_inverse=True)
    return shuffle_labels(labels[firsts], rng)[units]


def shuffle_labels(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a permutation that gives the texts of each true class the same mix of labels.

    A plain permutation agrees with the truth a little, by chance, and where classes lie far apart
    a probe turns that little into scores far from chance.
    """
    place = np.empty(len(labels))
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        place[members] = (rng.permutation(len(members)) + rng.random()) / len(members)
    shuffled = np.empty_like(labels)
    shuffled[np.argsort(place)] = np.sort(labels)
    return shuffled
