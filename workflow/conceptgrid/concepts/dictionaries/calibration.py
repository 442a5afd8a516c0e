"""How well a dictionary gives its own rows back, and how far from it those rows lie."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from conceptgrid.cluster.codes import Codes, strongest
from conceptgrid.cluster.dictionary import Assignment, FittedDictionary
from conceptgrid.cluster.prototypes import Prototypes
from conceptgrid.cluster.vectors import Vectors, take_rows

# A vector is far when it lies further away than this share of the fitted rows do.
NEAR_SHARE = 0.99
CHECKED_ROWS = 10_000


class CalibratedDictionary(NamedTuple):
    """A dictionary, with how far a new row may lie from it and how well it assigns its own rows."""

    dictionary: FittedDictionary
    reach: float
    """The distance beyond which a vector is far."""
    check: dict[str, Any]
    """The columns of the table `assignment`."""
    file: Path | None = None
    """Where the dictionary is stored, if its fit stored it."""


def calibrate_clusters(
    vectors: Vectors, concepts: np.ndarray, parts: np.ndarray, scale: str | None
) -> CalibratedDictionary:
    """Make the dictionary of a clustering. The arguments are those of `Prototypes.of`."""
    dictionary = Prototypes.of(vectors, concepts, parts, scale)
    if (concepts < 0).any():
        dictionary = dictionary.with_noise(vectors, parts)
    checked = _checked_rows(len(concepts))
    sample, truth = take_rows(vectors, checked), concepts[checked]
    left_out = dictionary.assign_left_out(sample, parts[checked])
    right, confident = left_out.concept == truth, left_out.confidence >= 0.5
    check = _check(len(dictionary.prototypes), strongest(dictionary.encode(sample)), truth) | {
        "left_out_agreement": float(right.mean()),
        "confident": float(confident.mean()),
        "confident_agreement": float(right[confident].mean()) if confident.any() else None,
    }
    return CalibratedDictionary(dictionary, _reach(left_out), check)


def calibrate_stored(
    dictionary: FittedDictionary, file: Path, vectors: Vectors, codes: Codes
) -> CalibratedDictionary:
    """Check a dictionary that a fit stored. No row can be left out of what was trained."""
    checked = _checked_rows(codes.shape[0])
    given = codes[checked] if dictionary.by_piece else None
    found = dictionary.assign(take_rows(vectors, checked), given)
    check = _check(len(np.unique(codes.indices)), found.concept, strongest(codes[checked]))
    return CalibratedDictionary(dictionary, _reach(found), check, file)


def _checked_rows(count: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(count)[:CHECKED_ROWS])


def _check(prototypes: int, found: np.ndarray, truth: np.ndarray) -> dict[str, Any]:
    return {
        "prototypes": prototypes,
        "checked_words": len(truth),
        "agreement": float(np.mean(found == truth)),
    } | dict.fromkeys(("left_out_agreement", "confident", "confident_agreement"))


def _reach(found: Assignment) -> float:
    return float(np.quantile(found.distance, NEAR_SHARE, method="higher"))
