"""Ward's merges, in rounds of reciprocal nearest neighbours over a sparse list of candidates.

A *floor* is a lower bound on the cost of a merge. Two facts hold throughout:

- a listed merge costs at least its `floor`, and exactly that once it is `known`;
- a merge that is not listed costs at least the `horizon` of each of its two clusters.

So a cluster whose cheapest listed merge is known and within its horizon has found its nearest
neighbour. Floors and horizons carry over to merged clusters by arithmetic alone, and a cluster is
searched again only when it is *lost*: when it has outgrown its horizon.
"""

import numpy as np
import torch
from torch import Tensor

from conceptgrid.cluster.dendrogram import linkage_from_merges
from conceptgrid.cluster.kernels import distance
from conceptgrid.cluster.steps import neighbours
from conceptgrid.progress import Progress

STALLED = 0.5  # search again when a round's merges fall to this share of the lost clusters


def ward_linkage(points: Tensor, sizes: np.ndarray, device: torch.device) -> np.ndarray:
    """Give SciPy's linkage of (n, width) float64 points with these sizes. It overwrites them."""
    forest = Forest(points, sizes)
    if forest.n > 1:
        forest.search(np.arange(forest.n), device)
    progress = Progress("Ward", forest.n - 1, "merges")
    while len(forest.heights) < forest.n - 1:
        best = forest.settle()
        lost = np.flatnonzero(forest.alive & ~forest.sure(best))
        merged = forest.merge(forest.reciprocal(best))
        progress.advance(merged)
        if len(lost) and merged <= STALLED * len(lost):
            forest.search(lost, device)
    return linkage_from_merges(np.reshape(forest.pairs, (-1, 2)), np.array(forest.heights))


class Forest:
    """The clusters so far, each in the slot of its first point, and their candidate merges."""

    def __init__(self, points: Tensor, sizes: np.ndarray) -> None:
        self.n = len(points)
        self.centroids, self.sizes = points, sizes.astype(np.float64)
        self.alive = np.ones(self.n, bool)
        self.horizon = np.zeros(self.n)
        self.height = np.zeros(self.n)
        self.pairs: list[int] = []
        self.heights: list[float] = []
        # One entry a candidate merge, with a < b.
        self.a, self.b = np.empty((2, 0), np.int64)
        self.floor, self.known = np.empty(0), np.empty(0, bool)

    def search(self, lost: np.ndarray, device: torch.device) -> None:
        """Find the nearest neighbour of each cluster in `lost`."""
        alive = np.flatnonzero(self.alive)
        rest = np.setdiff1d(alive, lost, assume_unique=True)
        self._add(lost, neighbours.search(self.centroids, self.sizes, lost, rest, device))
        lost = lost[~self.sure(self.settle())[lost]]
        if len(lost):
            self._add(lost, neighbours.search_closely(self.centroids, self.sizes, lost, alive))
            # Among more equal neighbours than a list holds, any will do, so let ties count.
            self.horizon[lost] *= 1 + neighbours.TIE

    def settle(self) -> np.ndarray:
        """Cost all merges that may be a cluster's cheapest, and return the (n,) lowest costs."""
        best = self._least(np.flatnonzero(self.known))
        rivals = self._up_to(best, np.flatnonzero(~self.known))
        # Costing the lowest floors first rules out most of the others.
        first = self._up_to(np.minimum(best, self._least(rivals)), rivals)
        best = np.minimum(best, self._cost(first))
        others = self._up_to(best, rivals[~self.known[rivals]])
        return np.minimum(best, self._cost(others))

    def sure(self, best: np.ndarray) -> np.ndarray:
        """Say for each cluster whether `best` is the cost of its cheapest merge of all."""
        return (best <= self.horizon) & np.isfinite(best)

    def reciprocal(self, best: np.ndarray) -> np.ndarray:
        """Choose candidates whose clusters are each other's nearest, with no cluster twice."""
        known = np.flatnonzero(self.known)
        cheapest = np.where(self.sure(best), best, np.nan)
        a, b, cost = self.a[known], self.b[known], self.floor[known]
        mutual = known[(cost == cheapest[a]) & (cost == cheapest[b])]
        # Ties put a cluster in several pairs. Giving way in shuffled order keeps many of them.
        mutual = np.random.default_rng(0).permutation(mutual)
        turn, first = np.arange(len(mutual)), np.full(self.n, len(mutual))
        for side in (self.a, self.b):
            np.minimum.at(first, side[mutual], turn)
        return np.sort(mutual[(first[self.a[mutual]] == turn) & (first[self.b[mutual]] == turn)])

    def merge(self, chosen: np.ndarray) -> int:
        """Make the `chosen` merges, and return their number."""
        a, b, cost = self.a[chosen], self.b[chosen], self.floor[chosen]
        size_a, size_b = self.sizes[a], self.sizes[b]
        centroids, share = self.centroids.numpy(), (size_b / (size_a + size_b))[:, None]
        for part in distance.spans(len(a), distance.PAIRS_IN_CACHE):
            centroids[a[part]] += share[part] * (centroids[b[part]] - centroids[a[part]])
        # The Lance-Williams formula at its lowest, which is for the smallest third cluster.
        third, horizon = self.sizes[self.alive].min(), self.horizon.copy()
        horizon[a] = (
            (size_a + third) * horizon[a] + (size_b + third) * horizon[b] - third * cost
        ) / (size_a + size_b + third)
        untouched, P, Q, floor = self._carry_candidates(a, b, cost)
        needed = floor <= np.maximum(horizon[P], horizon[Q])
        self._replace(untouched, P[needed], Q[needed], floor[needed])
        self.horizon = horizon
        self.sizes[a] += size_b
        self.alive[b] = False
        # The maximum only undoes rounding: no merge is lower than those that built its sides.
        self.height[a] = np.max([np.sqrt(2 * cost), self.height[a], self.height[b]], axis=0)
        self.pairs += np.column_stack([a, b]).ravel().tolist()
        self.heights += self.height[a].tolist()
        return len(chosen)

    def _carry_candidates(
        self, a: np.ndarray, b: np.ndarray, cost: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Return the candidates that these merges leave alone, and P, Q and floor of the others.

        For clusters P and Q, made of parts p and q at the costs c(P) and c(Q), Lance-Williams is
        (|P| + |Q|) cost(P, Q) = sum of (|p| + |q|) cost(p, q) - |Q| c(P) - |P| c(Q).
        Floors stand in for the parts' listed merges, and horizons for the others.
        """
        slot, parts, paid = np.arange(self.n), np.ones(self.n), np.zeros(self.n)
        size, horizon = self.sizes.copy(), self.horizon.copy()
        slot[b], parts[a], paid[a] = a, 2, cost
        size[a] += size[b]
        horizon[a] = np.minimum(horizon[a], horizon[b])
        merging = (parts > 1)[slot]
        touched = merging[self.a] | merging[self.b]
        moved = np.flatnonzero(touched)
        moved = moved[slot[self.a[moved]] != slot[self.b[moved]]]
        p, q = self.a[moved], self.b[moved]
        keys, union = np.unique(self._key(slot[p], slot[q]), return_inverse=True)
        P, Q = np.divmod(keys, self.n)
        weight = self.sizes[p] + self.sizes[q]
        total = np.bincount(union, weight * self.floor[moved]).astype(np.float64)
        unlisted = parts[Q] * size[P] + parts[P] * size[Q] - np.bincount(union, weight)
        far = np.maximum(horizon[P], horizon[Q])
        total += unlisted * np.where(np.isfinite(far), far, 0)
        floor = (total - size[Q] * paid[P] - size[P] * paid[Q]) / (size[P] + size[Q])
        return np.flatnonzero(~touched), P, Q, floor

    def _add(self, asked: np.ndarray, found: neighbours.Candidates) -> None:
        self.horizon[asked] = np.maximum(self.horizon[asked], found.horizon)
        keys, first = np.unique(self._key(found.a, found.b), return_index=True)
        listed = np.append(np.sort(self._key(self.a, self.b)), self.n**2)
        new = listed[np.searchsorted(listed, keys)] != keys
        keys, floor = keys[new], found.floor[first[new]]
        self._replace(slice(None), keys // self.n, keys % self.n, floor, found.known)

    def _replace(
        self,
        kept: np.ndarray | slice,
        a: np.ndarray,
        b: np.ndarray,
        floor: np.ndarray,
        known: bool = False,
    ) -> None:
        self.a = np.concatenate([self.a[kept], a])
        self.b = np.concatenate([self.b[kept], b])
        self.floor = np.concatenate([self.floor[kept], floor])
        self.known = np.concatenate([self.known[kept], np.full(len(a), known)])

    def _key(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.minimum(a, b, dtype=np.int64) * self.n + np.maximum(a, b)

    def _least(self, among: np.ndarray) -> np.ndarray:
        """Give each cluster's lowest floor among some candidates."""
        least, floor = np.full(self.n, np.inf), self.floor[among]
        for side in (self.a, self.b):
            np.minimum.at(least, side[among], floor)
        return least

    def _up_to(self, limit: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Keep the candidates whose floor is within the (n,) `limit` and horizon of a side."""
        limit = np.minimum(limit, self.horizon)
        return among[self.floor[among] <= np.maximum(limit[self.a[among]], limit[self.b[among]])]

    def _cost(self, due: np.ndarray) -> np.ndarray:
        """Make some candidates known, and return each cluster's cheapest among them."""
        a, b = self.a[due], self.b[due]
        squared = distance.exact(self.centroids, self.centroids, a, b)
        self.floor[due] = squared / (1 / self.sizes[a] + 1 / self.sizes[b])
        self.known[due] = True
        return self._least(due)
