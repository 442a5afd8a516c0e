"""Intervals, and the verdicts that rest on them.

A case is what can be drawn independently: a sentence, a text or a section of prose, or a group
where there are groups.
"""

from collections.abc import Sequence

import numpy as np

RESAMPLES = 1000
FEWEST_CASES = 10
"""A bootstrap of fewer has too few outcomes for its 95% interval to be one. Of two cases, it
excludes zero whenever they agree in sign, which is every other time."""
FEWEST_CONTROLS = 2
"""A single control has no spread to compare an effect with."""
ABOVE, NOT_ABOVE, TOO_FEW = "above control", "not above control", "too few cases"


def resampled_means(sums: np.ndarray, sizes: np.ndarray, cases: np.ndarray) -> np.ndarray | None:
    """Return the (RESAMPLES,) mean in each resample of the cases, or None if they are too few.

    Each argument is (rows,), and `cases` numbers each row's case. Equal `sizes` and `cases` give
    equal resamples, so the difference of two such results is a paired bootstrap.
    """
    sums, sizes = np.bincount(cases, sums), np.bincount(cases, sizes)
    sums, sizes = sums[sizes > 0], sizes[sizes > 0]
    if len(sizes) < FEWEST_CASES:
        return None
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(sizes), size=len(sizes)) for _ in range(RESAMPLES))
    return np.array([sums[drawn].sum() / sizes[drawn].sum() for drawn in draws])


def interval(resamples: np.ndarray) -> tuple[float, float]:
    """Return the ends of the 95% interval."""
    low, high = np.quantile(resamples, [0.025, 0.975])
    return float(low), float(high)


def verdict(
    effect: np.ndarray, controls: Sequence[np.ndarray], sizes: np.ndarray, cases: np.ndarray
) -> str:
    """Say whether an edit does more than its controls. The arrays are as for `resampled_means`.

    Both the text and the controls' directions are samples, so the effect must hold against both.
    On text alone, half of all random directions would be above the mean of the others.
    """
    from scipy.special import stdtrit

    count = len(controls)
    if count < FEWEST_CONTROLS:
        return TOO_FEW
    excess = resampled_means(effect - np.mean(controls, axis=0), sizes, cases)
    if excess is None:
        return TOO_FEW
    totals = np.sum(controls, axis=1)
    # The one-sided 95% prediction bound for one more control.
    bound = totals.mean() + stdtrit(count - 1, 0.95) * totals.std(ddof=1) * (1 + 1 / count) ** 0.5
    return ABOVE if interval(excess)[0] > 0 and effect.sum() > bound else NOT_ABOVE
