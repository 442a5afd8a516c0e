"""How far two dictionaries agree on the strongest unit of each row.

These indices compare partitions, so they take only the rows to which both sides give a unit.
"""

import numpy as np

from conceptgrid.cluster.codes import NO_UNIT, Codes, strongest


def stability(first: Codes, second: Codes) -> dict[str, float]:
    """Return the adjusted Rand index and the normalised mutual information, if there are rows."""
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    a, b = _partitions(first, second)
    if not len(a):
        return {}
    return {"ari": adjusted_rand_score(a, b), "nmi": normalized_mutual_info_score(a, b)}


def information(first: Codes, second: Codes) -> dict[str, float]:
    """Return the adjusted mutual information, if there are rows."""
    a, b = _partitions(first, second)
    return {"ami": adjusted_mutual_information(a, b)} if len(a) else {}


def _partitions(first: Codes, second: Codes) -> tuple[np.ndarray, np.ndarray]:
    a, b = strongest(first), strongest(second)
    both = (a != NO_UNIT) & (b != NO_UNIT)
    return a[both], b[both]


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


def _expected_information(sizes_a: np.ndarray, sizes_b: np.ndarray) -> float:
    """Return the mean mutual information of shuffled concepts of these sizes (Vinh et al. 2010).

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
