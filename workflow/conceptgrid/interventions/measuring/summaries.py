"""Turns an edit's sums over sentences into the columns of the table of interventions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from conceptgrid.concepts.verdicts import interval, resampled_means, verdict


def summary(
    rise: np.ndarray, sizes: np.ndarray, controls: Sequence[np.ndarray], cases: np.ndarray
) -> dict[str, Any]:
    """Give the mean effect, its interval, and the mean of the controls.

    Each array is (sentences,). `rise` and each control hold sums, `sizes` what they are divided
    by, and `cases` the number of the unit that is resampled.
    """
    if not sizes.any():
        return {}
    found = {"effect": float(rise.sum() / sizes.sum()), "sentences": int((sizes > 0).sum())}
    if (resamples := resampled_means(rise, sizes, cases)) is not None:
        found["effect_low"], found["effect_high"] = interval(resamples)
    return found | {"control": mean(np.mean(controls, axis=0), sizes)}


def summary_with_verdict(
    rise: np.ndarray, sizes: np.ndarray, controls: Sequence[np.ndarray], cases: np.ndarray
) -> dict[str, Any]:
    """Give the summary, and say whether the effect is above its controls."""
    if not sizes.any():
        return {}
    return summary(rise, sizes, controls, cases) | {
        "verdict": verdict(rise, controls, sizes, cases)
    }


def mean(sums: np.ndarray, sizes: np.ndarray) -> float:
    return float(sums.sum() / max(sizes.sum(), 1))
