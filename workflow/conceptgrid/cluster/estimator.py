"""What the estimators share: their common settings, and the steps of `fit`."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_random_state

from conceptgrid.cluster.kernels.distance import choose_device
from conceptgrid.cluster.rows import Rows, as_matrix
from conceptgrid.cluster.survey import SCALES
from conceptgrid.errors import InputError, suggest
from conceptgrid.models.devices import full_precision


class Clusterer(ClusterMixin, BaseEstimator):
    """An algorithm names its `_backends`, checks its own settings in `_check`, and has a `_fit`."""

    _backends: ClassVar[tuple[str, ...]]

    n_clusters: int
    random_state: Any
    backend: str
    device: str
    memory_mb: float | None
    scale: str | None
    labels_: np.ndarray

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster `X` (rows, width): an array, a memmap, a Zarr array, or whatever slices so."""
        require_count("n_clusters", self.n_clusters)
        require_choice("backend", self.backend, self._backends)
        require_choice("scale", self.scale, SCALES)
        memory = self.memory_mb
        if memory is not None and not (isinstance(memory, Real) and memory > 0):
            raise InputError(f"memory_mb is {memory!r}. Give a positive number of megabytes.")
        device = choose_device(self.device)
        X = as_matrix(X)
        n, width = X.shape
        if n < self.n_clusters:
            raise InputError(
                f"Cannot make {self.n_clusters:,} clusters of {n:,} rows (n_samples={n}). "
                "Ask for fewer clusters, or cluster more words."
            )
        self._check(n, width)
        with full_precision():  # Or the floors under distances would not hold.
            self._fit(Rows(X, self.scale, device, memory))
        self.n_features_in_ = width
        return self

    def _check(self, n: int, width: int) -> None:
        """Refuse, before anything is read, what cannot work on a matrix of this shape."""
        raise NotImplementedError

    def _fit(self, rows: Rows) -> None:
        raise NotImplementedError

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            require_count("random_state", self.random_state, least=0)
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))


def require_count(name: str, value: Any, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}. Give a whole number of at least {least:,}.")


def require_choice(name: str, value: Any, known: tuple[str | None, ...]) -> None:
    if value not in known:
        raise InputError(f"Unknown {name} {value!r}. {suggest(str(value), filter(None, known))}")
