"""K-Means, with most of the work done in few dimensions or against few centres."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted

from conceptgrid.cluster.budget import require_memory
from conceptgrid.cluster.dendrogram import attainable
from conceptgrid.cluster.estimator import Clusterer, require_count
from conceptgrid.cluster.kernels import distance
from conceptgrid.cluster.prototypes import Prototypes
from conceptgrid.cluster.rows import Rows
from conceptgrid.cluster.steps import lloyd
from conceptgrid.cluster.steps.efforts import EFFORTS
from conceptgrid.errors import InputError
from conceptgrid.models.devices import full_precision


class KMeans(Clusterer):
    """Finds centres with low inertia, and labels each row with exactly its nearest centre.

    The one exception is effort 0 with K above 2,048 and distinct rows times K above 2³². A row then
    gets a centre near it, which need not be the one that `predict` and `encode` give.

    Args:
        n_clusters: The number of clusters, K.
        random_state: The seed. Restart i depends on this and on i only.
        restarts: How many starts to keep the best of, or their numbers: `[3]` runs only the
            fourth start of `restarts=10`, so that starts can be separate jobs.
        effort: From 0 (fastest) to 5 (lowest inertia). The scikit-learn backend ignores it.
        backend: "conceptgrid", or "scikit-learn" for its k-means++ and Lloyd's iterations.
        device: "auto", or a torch device such as "cpu" or "cuda".
        memory_mb: Decides whether the rows are held or read again for each pass; the
            scikit-learn backend refuses what would exceed it.
        scale: None, "standard" (each column) or "l2" (each row).

    Attributes:
        labels_: (rows,) each row's cluster.
        cluster_centers_: (K, width) float64, among the scaled rows if `scale` is set.
        inertia_: The sum of squared distances from the rows to their centres.
        dictionary_: What `encode` uses, which is the centres.
    """

    _backends = ("conceptgrid", "scikit-learn")

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        random_state: Any = 0,
        restarts: int | Sequence[int] = 1,
        effort: int = 3,
        backend: str = "conceptgrid",
        device: str = "auto",
        memory_mb: float | None = None,
        scale: str | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.restarts = restarts
        self.effort = effort
        self.backend = backend
        self.device = device
        self.memory_mb = memory_mb
        self.scale = scale

    def predict(self, X: Any) -> np.ndarray:
        """Give the (rows,) nearest centre of each row of `X`, which is scaled as in `fit`."""
        check_is_fitted(self)
        device = distance.choose_device(self.device)
        centres = torch.from_numpy(self.cluster_centers_ - self._scaling.origin).float().to(device)
        labels = []
        with full_precision():
            for _, block in self._new_rows(X):
                x = self._scaling.centred(block, out=torch.empty(block.shape, dtype=torch.float32))
                labels.append(distance.nearest(x.to(device), centres)[0])
        return np.concatenate(labels, dtype=np.int64)

    def _starts(self) -> Sequence[int]:
        if isinstance(self.restarts, list | tuple | range) and self.restarts:
            for number in self.restarts:
                require_count("The number of a restart", number, least=0)
            return self.restarts
        require_count("restarts", self.restarts)
        return range(self.restarts)  # type: ignore[arg-type]

    def _check(self, n: int, width: int) -> None:
        self._starts()
        if self.effort not in list(EFFORTS):
            raise InputError(f"effort is {self.effort!r}. Give a whole number from 0 to 5.")
        if self.backend == "scikit-learn":
            # The rows in float32, and a temporary of their size for the variance.
            require_memory(8 * n * width, self.memory_mb, f"scikit-learn's K-Means on {n:,} rows")

    def _fit(self, rows: Rows) -> None:
        k, seed = attainable(self.n_clusters, len(rows)), self._seed()
        starts = [np.random.default_rng([seed, number]) for number in self._starts()]
        if k == len(rows):
            found = iter([lloyd.assign(rows, rows.load(torch.float32, rows.device))])
        elif self.backend == "scikit-learn":
            from conceptgrid.cluster.steps.backends import scikit_learn_kmeans

            fits = (torch.from_numpy(scikit_learn_kmeans(rows, k, rng)) for rng in starts)
            found = (lloyd.assign(rows, each.to(rows.device)) for each in fits)
        else:
            found = lloyd.run_starts(rows, k, EFFORTS[self.effort], starts)
        best = min(found, key=lambda result: result.inertia)
        attainable(k, len(np.unique(best.labels)))  # rows may differ by less than float32 holds
        self._scaling = rows.scaling
        self.cluster_centers_ = best.centres.cpu().numpy() + rows.scaling.origin
        self.labels_ = best.labels[rows.leaves]
        self.inertia_ = best.inertia
        used, sizes = np.unique(self.labels_, return_counts=True)
        centres = best.centres.cpu().float().numpy()[used]
        self.dictionary_ = Prototypes(rows.scaling.space, centres, sizes, used)
