"""Where a concept or a probe points, among a layer's states."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from conceptgrid.concepts.alignment.overlap import FEW_TYPES
from conceptgrid.concepts.fitted import FittedConcepts
from conceptgrid.errors import InputError, suggest
from conceptgrid.probes.stored import Probe

_SAMPLE = 8192


@dataclass(frozen=True)
class Geometry:
    mean: np.ndarray
    """(width,)"""
    norm: float
    """The median length of a vector."""
    directions: dict[int, np.ndarray]
    """For each concept, (width,) of length 1."""
    far: set[int]
    """The concepts of a decoder's outsized first positions, which would drag the mean."""

    @classmethod
    def of(cls, found: FittedConcepts) -> "Geometry":
        norm = float(np.median(np.linalg.norm(found.stored[:_SAMPLE], axis=1)))
        mean, outsized = found.background
        directions = unit(found.dictionary.directions[found.concepts])
        return cls(
            mean, norm, dict(zip(found.concepts.tolist(), directions, strict=True)), outsized
        )

    def direction(self, concept: int) -> np.ndarray:
        if concept not in self.directions:
            raise InputError(
                f"This clustering has no concept {concept!r}. Its concepts have numbers "
                f"from {min(self.directions)} to {max(self.directions)}."
            )
        return self.directions[concept]


def spellings(found: FittedConcepts) -> dict[int, Counter[str]]:
    """Each concept's words, from the largest concept down."""
    words: dict[int, Counter[str]] = {}
    for concept, word in zip(
        found.members.concepts.tolist(), found.members.words.word, strict=True
    ):
        words.setdefault(concept, Counter())[word] += 1
    return dict(sorted(words.items(), key=lambda item: (-item[1].total(), item[0])))


def largest_eligible(found: FittedConcepts, geometry: Geometry) -> dict[int, Counter[str]]:
    return {
        concept: words
        for concept, words in spellings(found).items()
        if len(words) > FEW_TYPES and concept not in geometry.far
    }


def probe_direction(probe: Probe, label: str | None) -> np.ndarray:
    """(width,) towards a class; by default the positive one of two."""
    linear = probe.classifier.family in ("logistic", "means") and probe.baseline is None
    if not (linear and probe.recipe and probe.recipe.kind in ("mean", "max", "last")):
        raise InputError(
            "Only a `logistic` or `means` probe on `mean`, `max` or `last` features has one "
            "direction in one layer. The column `probe` of probes.tsv names its folder."
        )
    if label is None and len(probe.classes) > 2:
        raise InputError(f"Say which label to steer towards: {', '.join(probe.classes)}.")
    if label is not None and label not in probe.classes:
        raise InputError(f"The probe has no label {label!r}. {suggest(label, probe.classes)}")
    weights = probe.arrays["weight"]
    weights = np.vstack([-weights, weights]) if len(weights) == 1 else weights
    # Its weights are a direction among standardised vectors.
    return unit(weights[probe.classes.index(label) if label else 1] * probe.arrays["scale"].ravel())


def unit(rows: np.ndarray) -> np.ndarray:
    return (rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-30)).astype(np.float32)
