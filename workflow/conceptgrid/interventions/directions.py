"""Where a concept or a probe points among a layer's states."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conceptgrid.cluster.codes import NO_UNIT, Codes, as_codes, strongest_of
from conceptgrid.cluster.vectors import OUTSIZED
from conceptgrid.concepts.alignment.overlap import FEW_TYPES
from conceptgrid.concepts.fitted import FittedConcepts
from conceptgrid.errors import InputError, suggest
from conceptgrid.probes.stored import Probe

_SAMPLED_ROWS, _UNITS_AT_ONCE = 8192, 2048


@dataclass(frozen=True)
class Geometry:
    """What an edit needs to know of a layer and its dictionary, whatever kind that is."""

    found: FittedConcepts

    @cached_property
    def norm(self) -> float:
        """The median length of a vector."""
        return float(np.median(np.linalg.norm(self.found.stored[:_SAMPLED_ROWS], axis=1)))

    @cached_property
    def mean(self) -> np.ndarray:
        """(width,) the mean of the fitted rows, as the dictionary rebuilds it from their mean code.

        The rows of outsized units are left out, for they would drag it.
        """
        usual = ~np.isin(self._strongest[0], self.outsized)
        weights = usual if usual.any() else ~usual
        code = (weights / weights.sum()) @ self.found.codes
        return self._rebuilt(as_codes(code[None]))[0].astype(np.float32)

    @cached_property
    def outsized(self) -> np.ndarray:
        """The units that stand for a decoder's first positions, whose states are far longer."""
        best, strength = self._strongest
        has_unit = best != NO_UNIT
        units, owner, counts = np.unique(best[has_unit], return_inverse=True, return_counts=True)
        usual_strength = np.bincount(owner, strength[has_unit]) / counts
        shape = (len(units), self.found.codes.shape[1])
        codes = as_codes((usual_strength, (np.arange(len(units)), units)), shape)
        lengths = np.zeros(len(units))
        for start in range(0, len(units), _UNITS_AT_ONCE):
            span = slice(start, start + _UNITS_AT_ONCE)
            lengths[span] = np.linalg.norm(self._rebuilt(codes[span]), axis=1)
        return units[lengths > OUTSIZED * self.norm]

    def direction(self, concept: int) -> np.ndarray:
        """Return the (width,) direction of any unit of the dictionary, at length 1."""
        directions = self.found.dictionary.directions
        known = isinstance(concept, int | np.integer) and 0 <= concept < len(directions)
        if not known:
            raise InputError(
                f"This clustering has no concept {concept!r}. Its concepts have numbers "
                f"from 0 to {len(directions) - 1}."
            )
        if not directions[concept].any() and concept not in self.found.concepts:
            raise InputError(f"Concept {concept} has no rows, and so no direction. Choose another.")
        return normalised(directions[concept])

    @cached_property
    def _strongest(self) -> tuple[np.ndarray, np.ndarray]:
        return strongest_of(self.found.codes)

    def _rebuilt(self, codes: Codes) -> np.ndarray:
        """Decode some codes. Where the dictionary sets lengths aside, they get the median."""
        vectors = np.repeat(self._usual_vector[None], codes.shape[0], axis=0)
        return self.found.dictionary.rebuild(vectors, codes)

    @cached_property
    def _usual_vector(self) -> np.ndarray:
        sample = self.found.stored[:_SAMPLED_ROWS]
        nearest = np.abs(np.linalg.norm(sample, axis=1) - self.norm).argmin()
        return normalised(sample[nearest]) * np.float32(self.norm)


def largest_eligible(geometry: Geometry) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the concepts that may be edited, the largest first, each with its fitted rows.

    A concept's rows are all those in which its unit is active.
    """
    by_unit, words = geometry.found.codes.tocsc(), geometry.found.members.words.word
    starts = by_unit.indptr
    for concept in np.argsort(-np.diff(starts), kind="stable").tolist():
        rows = by_unit.indices[starts[concept] : starts[concept + 1]]
        if len({words[row] for row in rows}) > FEW_TYPES and concept not in geometry.outsized:
            yield concept, rows


def active_rows(codes: Codes, concepts: list[int]) -> dict[int, np.ndarray]:
    """For each concept, mark the (rows,) rows in which its unit is active."""
    return dict(zip(concepts, (codes[:, concepts] != 0).toarray().T, strict=True))


def probe_direction(probe: Probe, label: str | None) -> np.ndarray:
    """Return the (width,) direction towards a class, by default the positive one of two."""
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
    chosen = probe.classes.index(label) if label else 1
    return normalised(weights[chosen] * probe.arrays["scale"].ravel())


def normalised(rows: np.ndarray) -> np.ndarray:
    """Give each vector the length 1."""
    return (rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-30)).astype(np.float32)
