"""A TopK sparse autoencoder, started from K-Means."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from conceptgrid.cluster import topk
from conceptgrid.cluster.coder import Coder
from conceptgrid.cluster.codes import strongest
from conceptgrid.cluster.estimator import Clusterer, require_count
from conceptgrid.cluster.kernels import distance
from conceptgrid.cluster.rows import CHUNK_ROWS, Rows, as_matrix, read
from conceptgrid.cluster.survey import require_finite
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
        labels_: (rows,) each row's strongest latent.
        components_: (latents, width) the latents' directions; of length 1, unless `scale` is set.
    """

    backend, _backends = "conceptgrid", ("conceptgrid",)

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

    def transform(self, X: Any) -> sparse.csr_array:
        """(rows, latents) the codes."""
        check_is_fitted(self)
        X = as_matrix(X)
        if X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but SparseAutoencoder is expecting "
                f"{self.n_features_in_} features as input. Pass vectors of the same model."
            )
        codes = []
        for span in distance.spans(X.shape[0], 8 * CHUNK_ROWS):
            require_finite(block := read(X, span), span.start)
            codes.append(self.dictionary_.encode(block))
        return sparse.vstack(codes, "csr")

    def inverse_transform(self, X: Any) -> np.ndarray:
        """(rows, width) from (rows, latents) codes."""
        check_is_fitted(self)
        return self.dictionary_.decode(X)

    def predict(self, X: Any) -> np.ndarray:
        """(rows,) the strongest latent of each row."""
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
        self.dictionary_ = Coder(encoder, bias, decoder, centre, np.zeros_like(bias), active)
        self.codes_ = topk.encode(self.dictionary_, rows)
        self.components_, self.labels_ = self.dictionary_.decoder, strongest(self.codes_)
