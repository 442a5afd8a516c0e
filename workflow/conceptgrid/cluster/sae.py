"""A TopK sparse autoencoder, started from K-Means."""

from typing import Any

import numpy as np
from sklearn.base import TransformerMixin

from conceptgrid.cluster.coder import Coder
from conceptgrid.cluster.codes import Codes, strongest
from conceptgrid.cluster.estimator import Clusterer, require_count
from conceptgrid.cluster.rows import Rows
from conceptgrid.cluster.steps import topk
from conceptgrid.errors import InputError


class SparseAutoencoder(TransformerMixin, Clusterer):
    """Rebuilds each row from a few of many directions, and labels it with the strongest.

    Args:
        n_clusters: The number of latents.
        n_active: The most latents that one row uses.
        random_state: The seed.
        epochs: Passes over the rows. By default 4, or more where that makes under 200 steps.
        device: "auto", or a torch device such as "cpu" or "cuda".
        memory_mb: Decides whether the rows are held or read again for each pass.
        scale: None, or "standard" to train on standardised columns. The results are in the
            rows' own units either way.

    Attributes:
        labels_: (rows,) each row's strongest latent, or -1 where none is active.
        codes_: (rows, latents) all the latents that are active in each row.
        components_: (latents, width) the latents' directions; of length 1, unless `scale` is set.
    """

    backend, _backends = "conceptgrid", ("conceptgrid",)
    _dictionary_class = Coder

    def __init__(
        self,
        n_clusters: int = 8,
        n_active: int = 16,
        random_state: Any = 0,
        *,
        epochs: int | None = None,
        device: str = "auto",
        memory_mb: float | None = None,
        scale: str | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_active = n_active
        self.random_state = random_state
        self.epochs = epochs
        self.device = device
        self.memory_mb = memory_mb
        self.scale = scale

    def transform(self, X: Any) -> Codes:
        """Give the (rows, latents) codes. This is scikit-learn's name for `encode`."""
        return self.encode(X)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Give the (rows, width) vectors. This is scikit-learn's name for `decode`."""
        return self.decode(X)

    def predict(self, X: Any) -> np.ndarray:
        """Give the (rows,) strongest latent of each row, or -1 where none is active."""
        return strongest(self.transform(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _check(self, n: int, width: int) -> None:
        require_count("n_active", self.n_active)
        require_count("epochs", 1 if self.epochs is None else self.epochs)
        if self.scale == "l2":
            raise InputError(
                "An autoencoder must rebuild its vectors' lengths. Use scale: standard."
            )

    def _fit(self, rows: Rows) -> None:
        rng, active = np.random.default_rng(self._seed()), min(self.n_active, self.n_clusters)
        trained = topk.train(rows, self.n_clusters, active, self.epochs, rng)
        encoder, bias, decoder, centre = trained
        scaling = rows.scaling
        spread = np.ones(rows.width) if scaling.deviation is None else scaling.deviation
        arrays = (encoder / spread, decoder * spread, centre * spread + scaling.centre)
        encoder, decoder, centre = (each.astype(np.float32) for each in arrays)
        coder = Coder(encoder, bias, decoder, centre, np.zeros_like(bias), active)
        self.dictionary_, self.components_ = coder, decoder
        self.codes_ = topk.encode(coder, rows)
        self.labels_ = strongest(self.codes_)
