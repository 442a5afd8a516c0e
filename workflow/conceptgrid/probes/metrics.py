"""Accuracy, F1 and AUROC with bootstrap intervals."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse

RESAMPLES = 1000
MEASURES = ("accuracy", "f1", "auroc")
_WEIGHTS_AT_ONCE = 2_000_000


def measure(labels: np.ndarray, scores: np.ndarray) -> dict[str, float | None]:
    """Each measure with its 95% interval, `_low` to `_high`; None where it is undefined.

    With two classes F1 and AUROC are the second's; with more, the mean over those present.
    `labels` is (texts,) and `scores` is (texts, classes).
    """
    count = len(labels)
    rng = np.random.default_rng(0)
    size = max(1, _WEIGHTS_AT_ONCE // count)
    resampled = []
    for start in range(0, RESAMPLES, size):
        draws = rng.integers(count, size=(min(size, RESAMPLES - start), count))
        weights = np.stack([np.bincount(draw, minlength=count) for draw in draws], axis=1)
        resampled.append(weighted_measures(labels, scores, weights.astype(float)))
    found: dict[str, float | None] = {}
    whole = weighted_measures(labels, scores, np.ones((count, 1)))[:, 0]
    for name, value, spread in zip(MEASURES, whole, np.hstack(resampled), strict=True):
        defined = not np.isnan(value)
        low, high = np.nanquantile(spread, [0.025, 0.975]).tolist() if defined else (None, None)
        found |= {name: float(value) if defined else None, f"{name}_low": low, f"{name}_high": high}
    return found


def weighted_measures(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(measures, samples), where `weights` is (texts, samples): how often a sample holds a text."""
    classes = scores.shape[1]
    guesses = scores.argmax(axis=1)
    right = weights * (guesses == labels)[:, None]

    def by_class(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
        members = (np.ones(len(groups)), (groups, np.arange(len(groups))))
        return sparse.csr_array(members, shape=(classes, len(groups))) @ values

    judged = [1] if classes == 2 else np.unique(labels).tolist()
    with np.errstate(invalid="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # The mean of nothing is undefined.
        f1 = 2 * by_class(labels, right) / (by_class(labels, weights) + by_class(guesses, weights))
        auroc = [_auroc(labels == each, scores[:, each], weights) for each in judged]
        accuracy = right.sum(axis=0) / weights.sum(axis=0)
        return np.stack([accuracy, np.nanmean(f1[judged], axis=0), np.nanmean(auroc, axis=0)])


def confusion(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """(true class, predicted class) counts."""
    classes = scores.shape[1]
    cells = np.bincount(labels * classes + scores.argmax(axis=1), minlength=classes**2)
    return cells.reshape(classes, classes)


def _auroc(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The share of (positive, negative) pairs that are in the right order, a tie counting half."""
    negatives = np.flatnonzero(~positive)
    negatives = negatives[np.argsort(scores[negatives])]
    below = np.zeros((len(negatives) + 1, weights.shape[1]))
    np.cumsum(weights[negatives], axis=0, out=below[1:])
    beaten = sum(
        below[np.searchsorted(scores[negatives], scores[positive], side)]
        for side in ("left", "right")
    )
    return (weights[positive] * beaten / 2).sum(0) / (weights[positive].sum(0) * below[-1])


def evaluate(labels: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
    return {
        "texts": len(labels),
        **measure(labels, scores),
        "confusion": confusion(labels, scores).tolist(),
    }
