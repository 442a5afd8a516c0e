"""How far two clusterings of the same words agree, and which concepts their sources share."""

from dataclasses import dataclass

import numpy as np

# Two concepts match when they share at least this part of the words that either has.
MATCH = 0.5
# Of an equal part: what each source must give a concept for it to be shared.
SOURCE_SHARE = 0.6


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
    sizes_a, sizes_b, shared, best = _table(a, b)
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
        matched=_matched(best),
    )


def overlap(a: np.ndarray, b: np.ndarray) -> dict[str, float]:
    """Adjusted mutual information, and the share of both sides' concepts that have a partner."""
    sizes_a, sizes_b, shared, best = _table(a, b)
    matched = _matched(best)
    if len(shared) == len(sizes_a) == len(sizes_b):
        return {"ami": 1.0, "matched": matched}
    entropies, chance = (
        _entropy(sizes_a) + _entropy(sizes_b),
        _expected_information(sizes_a, sizes_b),
    )
    return {
        "ami": (entropies - _entropy(shared) - chance) / (entropies / 2 - chance),
        "matched": matched,
    }


def shared_concepts(concepts: np.ndarray, sources: np.ndarray, count: int) -> np.ndarray:
    """(concepts,) whether each of `count` sources, weighted to equal size, has its part in it."""
    found, members = np.unique(concepts, return_inverse=True)
    weights = 1 / np.bincount(sources)[sources]
    parts = np.bincount(members * count + sources, weights, len(found) * count).reshape(-1, count)
    return parts.min(axis=1) >= (SOURCE_SHARE / count - 1e-9) * parts.sum(axis=1)


def _table(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, ...]:
    """The sizes of each side's concepts and of their meetings, and each concept's best Jaccard."""
    _, a, sizes_a = np.unique(a, return_inverse=True, return_counts=True)
    _, b, sizes_b = np.unique(b, return_inverse=True, return_counts=True)
    cells, shared = np.unique(a * len(sizes_b) + b, return_counts=True)
    in_a, in_b = np.divmod(cells, len(sizes_b))
    overlaps = shared / (sizes_a[in_a] + sizes_b[in_b] - shared)
    best = np.zeros(len(sizes_a) + len(sizes_b))
    np.maximum.at(best, in_a, overlaps)
    np.maximum.at(best, len(sizes_a) + in_b, overlaps)
    return sizes_a, sizes_b, shared, best


def _matched(best: np.ndarray) -> float:
    return float(np.mean(best >= MATCH))


def _expected_information(sizes_a: np.ndarray, sizes_b: np.ndarray) -> float:
    """Under shuffling (Vinh et al. 2010). scikit-learn takes seconds over it for K in the hundreds.

    Concepts of equal size are summed once, and meetings far in the tail of chance not at all.
    """
    total, found = int(sizes_a.sum()), 0.0
    factorial = np.r_[0, np.log(np.arange(1, total + 1)).cumsum()]  # Their logarithms.
    others, repeats = np.unique(sizes_b, return_counts=True)
    for size, times in zip(*np.unique(sizes_a, return_counts=True), strict=True):
        mean = size * others / total
        low = np.maximum(np.maximum(1, size + others - total), mean - 10 * mean**0.5 - 10).astype(
            int
        )
        high = np.minimum(np.minimum(size, others), mean + 10 * mean**0.5 + 10).astype(int)
        lengths = np.maximum(high - low + 1, 0)
        each = np.repeat(np.arange(len(others)), lengths)
        met, other = np.arange(len(each)) + (low + lengths - lengths.cumsum())[each], others[each]
        above = sum(factorial[n] for n in (size, other, total - size, total - other))
        below = sum(
            factorial[n] for n in (total, met, size - met, other - met, total - size - other + met)
        )
        information = met / total * np.log(met / mean[each])
        found += times * (repeats[each] * information * np.exp(above - below)).sum()
    return found


def _pairs(sizes: np.ndarray) -> float:
    return float((sizes * (sizes - 1.0)).sum() / 2)


def _entropy(sizes: np.ndarray) -> float:
    shares = sizes / sizes.sum()
    return float(-(shares * np.log(shares)).sum())
