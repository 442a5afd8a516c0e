"""A tree of merges, which gives the clustering for every K.

Lists here are flat: a list or tuple for each merge sets off garbage collections of the whole heap.
"""

import warnings
from dataclasses import dataclass

import numpy as np

from conceptgrid.errors import InputError


@dataclass(frozen=True, eq=False)
class Dendrogram:
    """Merges over leaves, and the leaf of each row.

    Attributes:
        linkage: (leaves - 1, 4) in SciPy's format, lowest merge first. Its last column counts
            leaves, not rows.
        leaves: (rows,) the leaf of each row. Identical rows share one, as do a leader's followers.
    """

    linkage: np.ndarray
    leaves: np.ndarray

    def cut(self, k: int) -> np.ndarray:
        """Return the (rows,) labels of `k` clusters, numbered in order of first appearance."""
        if not 1 <= k <= len(self.leaves):
            raise InputError(
                f"Cannot cut {len(self.leaves):,} rows into {k:,} clusters. "
                "Ask for at least one, and no more than there are rows."
            )
        n = len(self.linkage) + 1
        merged = self.linkage[: n - attainable(k, n), :2].astype(np.int64)
        root = np.arange(n + len(merged))
        root[merged] = n + np.arange(len(merged))[:, None]
        while not np.array_equal(root, above := root[root]):
            root = above
        return number_by_appearance(root[self.leaves])[1]

    def finer_cut(self, k: int) -> np.ndarray:
        """Return the (rows,) labels of `k` clusters, or of as many as there are leaves."""
        return self.cut(min(k, len(self.linkage) + 1))

    def linkage_over_rows(self) -> np.ndarray:
        """Return SciPy's (rows - 1, 4) linkage, in which the rows of a leaf merge at height 0."""
        n = len(self.leaves)
        node = [-1] * (len(self.linkage) + 1)
        size = [1] * n
        merges: list[float] = []

        def merge(a: int, b: int, height: float) -> int:
            size.append(size[a] + size[b])
            merges.extend((min(a, b), max(a, b), height, size[-1]))
            return len(size) - 1

        for row, leaf in enumerate(self.leaves.tolist()):
            node[leaf] = row if node[leaf] < 0 else merge(node[leaf], row, 0.0)
        for a, b, height, _ in zip(*self.linkage.T.tolist(), strict=True):
            node.append(merge(node[int(a)], node[int(b)], height))
        return np.array(merges, dtype=np.float64).reshape(-1, 4)


def linkage_from_merges(pairs: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Make SciPy's linkage from (n - 1, 2) merges, each of which names a leaf of either side.

    A merge comes after those that built its sides, and is no lower than they are.
    """
    n = len(pairs) + 1
    order = np.argsort(heights, kind="stable")
    parent = list(range(2 * n - 1))
    size = [1] * n

    def root(node: int) -> int:
        while parent[node] != node:
            parent[node] = parent[parent[node]]
            node = parent[node]
        return node

    sides: list[int] = []
    for step, pair in enumerate(zip(*pairs[order].T.tolist(), strict=True)):
        a, b = sorted(map(root, pair))
        parent[a] = parent[b] = n + step
        size.append(size[a] + size[b])
        sides.extend((a, b))
    return np.column_stack([np.reshape(sides, (-1, 2)), heights[order], size[n:]])


def number_by_appearance(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where each distinct key first appears, ascending, and each key's rank among those."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[inverse]


def attainable(k: int, distinct: int) -> int:
    """Return `k`, or with a warning the number of distinct points if that is smaller."""
    if distinct < k:
        warnings.warn(
            f"There are only {distinct:,} distinct points, so there will be {distinct:,} "
            f"clusters rather than {k:,}.",
            stacklevel=3,
        )
    return min(k, distinct)
