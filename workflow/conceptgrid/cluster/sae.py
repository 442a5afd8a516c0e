"""A TopK sparse autoencoder, started from K-Means."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin

from conceptgrid.cluster.coder import Coder
from conceptgrid.cluster.codes import Codes, strongest
from conceptgrid.cluster.estimator import Clusterer, require_count
from conceptgrid.cluster.rows import Rows
from conceptgrid.cluster.steps import streaming, topk
from conceptgrid.errors import InputError
from conceptgrid.models.devices import full_precision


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

    def fit_stream(
        self, X: Any, blocks: streaming.Blocks, n_rows: int, checkpoint: Path | str | None = None
    ) -> Self:
        """Train on a stream of rows, which are mixed in a buffer and seen once each.

        Args:
            X: (rows, width) a sample, which may have fewer rows than there are latents. It gives
                the scaling and the start, and `codes_` and `labels_` are its own.
            blocks: (rows, width) arrays or tensors, in which topics should alternate often. It may
                also be a function that yields them from a given block on, to resume without delay.
            n_rows: How many rows to train on. The size of the steps depends on it.
            checkpoint: A file in which the training is saved every few minutes. If it exists,
                training goes on from there, and the blocks must be the same as before.
        """
        require_count("n_rows", n_rows)
        if self.epochs not in (None, 1):
            raise InputError("A stream is read once. Remove epochs, and repeat the blocks instead.")
        with full_precision():
            rows = self._checked_rows(X, fewest=1)
            active = min(self.n_active, self.n_clusters)
            run = streaming.StreamSettings(
                *map(int, (self.n_clusters, active, n_rows, self._seed()))
            )
            path = None if checkpoint is None else Path(checkpoint)
            self._adopt(streaming.train(rows, blocks, run, path), rows)
        self.n_features_in_ = rows.width
        return self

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
        self._adopt(topk.train(rows, self.n_clusters, active, self.epochs, rng), rows)

    def _adopt(self, trained: list[np.ndarray], rows: Rows) -> None:
        """Fold the rows' scaling into the trained weights, and encode the rows."""
        encoder, bias, decoder, centre = trained
        spread, active = rows.scaling.space.deviation, min(self.n_active, self.n_clusters)
        encoder, decoder = encoder / spread, decoder * spread
        centre = (centre * spread + rows.scaling.centre).astype(np.float32)
        coder = Coder(encoder, bias, decoder, centre, np.zeros_like(bias), active)
        self.dictionary_, self.components_ = coder, decoder
        self.codes_ = topk.encode(coder, rows)
        self.labels_ = strongest(self.codes_)
