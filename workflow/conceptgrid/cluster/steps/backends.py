"""The settings of the concept paper's authors, on the libraries that they used."""

import numpy as np
import torch

from conceptgrid.cluster.dendrogram import linkage_from_merges
from conceptgrid.cluster.kernels import distance
from conceptgrid.cluster.rows import Rows
from conceptgrid.errors import InputError

ANNOY_TREES = 1000
ANNOY_FIRST_ASK = 100
ANNOY_PROBES = 50


def scikit_learn_kmeans(rows: Rows, k: int, rng: np.random.Generator) -> np.ndarray:
    """Find (k, width) centres from one k-means++ start."""
    from sklearn.cluster import KMeans

    model = KMeans(k, n_init=1, random_state=int(rng.integers(2**31)), copy_x=False)
    return model.fit(rows.load(torch.float32).numpy(), sample_weight=rows.weights).cluster_centers_


def scikit_learn_ward(rows: Rows) -> np.ndarray:
    """Give SciPy's linkage over the distinct rows."""
    from sklearn.cluster import ward_tree

    if len(rows) == 1:
        return np.empty((0, 4))
    # It takes no weights, so it gets every row, and the merges among equal rows are dropped.
    children, *_, heights = ward_tree(
        rows.load(torch.float64).numpy()[rows.leaves], return_distance=True
    )
    leaf = rows.leaves.tolist()
    for left, _ in children.tolist():
        leaf.append(leaf[left])
    pairs = np.array(leaf)[children]
    apart = pairs[:, 0] != pairs[:, 1]
    return linkage_from_merges(pairs[apart], heights[apart])


class AnnoyPass:
    """The pass of Leaders over approximate neighbours, which are kept between thresholds."""

    def __init__(self, rows: Rows, seed: int) -> None:
        from annoy import AnnoyIndex

        self.n = len(rows)
        self.index = AnnoyIndex(rows.width, "euclidean")
        self.index.set_seed(seed % 2**31)
        for span, tile in rows.tiles():
            for row, vector in enumerate(tile.tolist(), span.start):
                self.index.add_item(row, vector)
        self.index.build(ANNOY_TREES, n_jobs=torch.get_num_threads())
        self._asked: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._check(rows)

    def __call__(self, threshold: float, most: int) -> np.ndarray | None:
        group, count = np.full(self.n, -1), 0
        for row in range(self.n):
            if group[row] < 0:
                if count == most:
                    return None
                near = self._within(row, threshold)
                group[near[group[near] < 0]] = group[row] = count
                count += 1
        return group

    def _ask(self, row: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        near, distances = self.index.get_nns_by_item(row, count, include_distances=True)
        return np.array(near, np.int32), np.array(distances, np.float32)

    def _within(self, row: int, threshold: float) -> np.ndarray:
        near, distances = self._asked.get(row) or self._ask(row, ANNOY_FIRST_ASK)
        asked = len(near)
        while distances[-1] <= threshold and asked < self.n:
            asked *= 2
            near, distances = self._ask(row, asked)
        self._asked[row] = near, distances
        return near[distances <= threshold]

    def _check(self, rows: Rows) -> None:
        """Refuse a build of Annoy that silently returns one neighbour whatever is asked."""
        probes = np.unique(np.linspace(0, self.n - 1, ANNOY_PROBES).astype(np.int64))
        x = rows.take(probes).cpu().double()
        floors = torch.cat([distance.floors(x, y.cpu().double()) for _, y in rows.tiles()], dim=1)
        second = distance.smallest(floors, 2)[0][:, 1].clamp(min=0).sqrt().tolist()
        found = [self._ask(row, ANNOY_FIRST_ASK)[1] for row in probes.tolist()]
        right = sum(len(d) > 1 and d[1] <= 1.01 * s for d, s in zip(found, second, strict=True))
        if right < len(probes) / 2:
            raise InputError(
                f"This build of Annoy found the nearest neighbour of only {right} of "
                f"{len(probes)} rows. Install another (conda-forge's python-annoy), or use "
                "the conceptgrid backend."
            )
