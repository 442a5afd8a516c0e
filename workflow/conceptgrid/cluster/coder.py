"""A trained sparse autoencoder as plain arrays. Using one needs no torch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

_ROWS = 1024


@dataclass(frozen=True)
class Coder:
    encoder: np.ndarray
    """(latents, width)"""
    bias: np.ndarray
    """(latents,)"""
    decoder: np.ndarray
    """(latents, width)"""
    centre: np.ndarray
    """(width,) subtracted before encoding, and added after decoding."""
    threshold: np.ndarray
    """(latents,) what a latent must exceed to be active: 0, but for JumpReLU."""
    active: int | None = None
    """TopK: the most latents that are active."""
    centred: bool = False
    """Whether each vector first loses the mean of its own values, as under TransformerLens."""
    by_piece: bool = False
    """Whether it was trained on pieces. A word's codes are then pooled from those of its pieces."""

    def __len__(self) -> int:
        return len(self.encoder)

    def given(self, vectors: np.ndarray) -> np.ndarray:
        """The (rows, width) vectors that it encodes and rebuilds."""
        return vectors - vectors.mean(axis=1, keepdims=True) if self.centred else vectors

    def encode(self, vectors: Any) -> sparse.csr_array:
        """(rows, latents) from (rows, width) vectors, which need only be sliceable."""
        count = vectors.shape[0]
        blocks = (vectors[at : min(at + _ROWS, count)] for at in range(0, count, _ROWS))
        return sparse.vstack([self._encode(np.asarray(each, np.float32)) for each in blocks], "csr")

    def decode(self, codes: Any) -> np.ndarray:
        """(rows, width)"""
        return codes @ self.decoder + self.centre

    def rebuild(self, vectors: np.ndarray, codes: Any) -> np.ndarray:
        """What stands in for `vectors`: their decoded codes, and what was taken off beforehand."""
        return self.decode(codes) + (vectors - self.given(vectors))

    def _encode(self, block: np.ndarray) -> sparse.csr_array:
        values = (self.given(block) - self.centre) @ self.encoder.T + self.bias
        least = self.threshold
        if self.active is not None and self.active < len(self):
            # Partitioning values is several times as fast as partitioning their indices.
            least = np.maximum(least, np.partition(values, -self.active - 1)[:, [-self.active - 1]])
        kept = np.flatnonzero(values > least)
        return sparse.csr_array((values.ravel()[kept], np.divmod(kept, len(self))), values.shape)


def strongest(codes: sparse.csr_array) -> np.ndarray:
    """(rows,) each row's strongest latent; 0 for a row with none active."""
    rows = np.repeat(np.arange(codes.shape[0]), np.diff(codes.indptr))
    order, filled = np.lexsort((-codes.data, rows)), np.diff(codes.indptr) > 0
    found = np.zeros(codes.shape[0], np.int64)
    found[filled] = codes.indices[order[codes.indptr[:-1][filled]]]
    return found
