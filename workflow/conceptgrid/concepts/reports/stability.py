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
    """Compare two (words,) arrays with the concept of each word. There must be at least one."""
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    best = _best_jaccards(a, b)
    ari, nmi = adjusted_rand_score(a, b), normalized_mutual_info_score(a, b)
    return Agreement(len(a), ari, nmi, float(best.mean()), _matched(best))


def overlap(a: np.ndarray, b: np.ndarray) -> dict[str, float]:
    """Return the adjusted mutual information, and the share of the concepts that have a match."""
    return {"ami": adjusted_mutual_information(a, b), "matched": _matched(_best_jaccards(a, b))}


def adjusted_mutual_information(a: np.ndarray, b: np.ndarray) -> float:
    """Compute scikit-learn's `adjusted_mutual_info_score` of two (words,) arrays of concepts.

    Only the term for chance is our own, because scikit-learn takes a second over it at K = 600,
    and a study compares hundreds of pairs. tests/benchmarks/libraries.py measures both.
    """
    from scipy.stats import entropy
    from sklearn.metrics import mutual_info_score
    from sklearn.metrics.cluster import contingency_matrix

    table = contingency_matrix(a, b, sparse=True)
    if table.nnz == table.shape[0] == table.shape[1]:  # They are equal, which can give 0 / 0.
        return 1.0
    sizes_a, sizes_b = (np.ravel(table.sum(axis=axis)) for axis in (1, 0))
    found = mutual_info_score(None, None, contingency=table)
    chance = _expected_information(sizes_a, sizes_b)
    return float((found - chance) / ((entropy(sizes_a) + entropy(sizes_b)) / 2 - chance))


def shared_concepts(concepts: np.ndarray, sources: np.ndarray, count: int) -> np.ndarray:
    """(concepts,) whether each of `count` sources, weighted to equal size, has its part in it."""
    found, members = np.unique(concepts, return_inverse=True)
    weights = 1 / np.bincount(sources)[sources]
    parts = np.bincount(members * count + sources, weights, len(found) * count).reshape(-1, count)
    return parts.min(axis=1) >= (SOURCE_SHARE / count - 1e-9) * parts.sum(axis=1)


def _best_jaccards(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the best Jaccard index of each concept of `a`, and then of each concept of `b`."""
    _, a, sizes_a = np.unique(a, return_inverse=True, return_counts=True)
    _, b, sizes_b = np.unique(b, return_inverse=True, return_counts=True)
    cells, shared = np.unique(a * len(sizes_b) + b, return_counts=True)
    in_a, in_b = np.divmod(cells, len(sizes_b))
    overlaps = shared / (sizes_a[in_a] + sizes_b[in_b] - shared)
    best = np.zeros(len(sizes_a) + len(sizes_b))
    np.maximum.at(best, in_a, overlaps)
    np.maximum.at(best, len(sizes_a) + in_b, overlaps)
    return best


def _matched(best: np.ndarray) -> float:
    return float(np.mean(best >= MATCH))


def _expected_information(sizes_a: np.ndarray, sizes_b: np.ndarray) -> float:
    """The mean mutual information of shuffled concepts of these sizes (Vinh et al. 2010).

    The words that two concepts share follow a hypergeometric distribution. Concepts of equal size
    are summed once, and counts more than ten deviations from their mean are left out.
    """
    total, found = int(sizes_a.sum()), 0.0
    log_factorial = np.r_[0, np.log(np.arange(1, total + 1)).cumsum()]
    others, repeats = np.unique(sizes_b, return_counts=True)
    for size, times in zip(*np.unique(sizes_a, return_counts=True), strict=True):
        mean = size * others / total
        spread = 10 * mean**0.5 + 10
        low = np.maximum(np.maximum(1, size + others - total), mean - spread).astype(int)
        high = np.minimum(np.minimum(size, others), mean + spread).astype(int)
        # There is one entry for each size of the other side and each count from low to high.
        lengths = np.maximum(high - low + 1, 0)
        which = np.repeat(np.arange(len(others)), lengths)
        shared = np.arange(len(which)) + (low + lengths - lengths.cumsum())[which]
        other = others[which]
        above = (size, other, total - size, total - other)
        below = (total, shared, size - shared, other - shared, total - size - other + shared)
        log_chance = sum(log_factorial[n] for n in above) - sum(log_factorial[n] for n in below)
        information = shared / total * np.log(shared / mean[which])
        found += times * (repeats[which] * information * np.exp(log_chance)).sum()
    return found
