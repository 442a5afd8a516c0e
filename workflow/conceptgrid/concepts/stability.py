"""How far two clusterings of the same words agree."""

from dataclasses import dataclass

import numpy as np

# Two concepts match when they share more than this part of their words, so each has one at most.
MATCH = 0.5


@dataclass(frozen=True)
class Agreement:
    words: int
    """How many words both clusterings hold. Only those count."""
    ari: float
    """The adjusted Rand index: 1 for equal clusterings, about 0 for unrelated ones."""
    nmi: float
    """Mutual information over the mean of the two entropies."""
    jaccard: float
    """A concept's overlap with its best counterpart, averaged over the concepts of both."""
    matched: float
    """The share of the concepts of both that have a match."""


def compare(a: np.ndarray, b: np.ndarray) -> Agreement:
    """`a` and `b` are (words,) the concept of each word; there must be at least one word."""
    _, a, sizes_a = np.unique(a, return_inverse=True, return_counts=True)
    _, b, sizes_b = np.unique(b, return_inverse=True, return_counts=True)
    cells, shared = np.unique(a * len(sizes_b) + b, return_counts=True)
    in_a, in_b = np.divmod(cells, len(sizes_b))

    overlaps = shared / (sizes_a[in_a] + sizes_b[in_b] - shared)
    best = np.zeros(len(sizes_a) + len(sizes_b))
    np.maximum.at(best, in_a, overlaps)
    np.maximum.at(best, len(sizes_a) + in_b, overlaps)
    if len(shared) == len(sizes_a) == len(sizes_b):  # Equal; some such cases would divide by 0.
        return Agreement(len(a), 1.0, 1.0, 1.0, 1.0)

    both, first, second = _pairs(shared), _pairs(sizes_a), _pairs(sizes_b)
    chance = first * second / _pairs(np.array([len(a)]))
    entropies = _entropy(sizes_a) + _entropy(sizes_b)
    return Agreement(
        words=len(a),
        ari=(both - chance) / ((first + second) / 2 - chance),
        nmi=max(0.0, 2 * (entropies - _entropy(shared)) / entropies),
        jaccard=float(best.mean()),
        matched=float(np.mean(best > MATCH)),
    )


def _pairs(sizes: np.ndarray) -> float:
    return float((sizes * (sizes - 1.0)).sum() / 2)


def _entropy(sizes: np.ndarray) -> float:
    shares = sizes / sizes.sum()
    return float(-(shares * np.log(shares)).sum())
