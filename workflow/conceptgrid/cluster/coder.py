"""A trained sparse autoencoder as plain arrays. Using one needs no torch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from conceptgrid.cluster.codes import Codes, as_codes, stacked
from conceptgrid.cluster.dictionary import FittedDictionary, TensorEncoder
from conceptgrid.cluster.vectors import Vectors, narrow_blocks

if TYPE_CHECKING:
    import torch

SCALINGS = ("layer_norm", "constant_norm_rescale")
"""How an autoencoder may scale each vector before encoding it, by the names that SAELens uses."""
_EPSILON = 1e-5
# The strongest latents are sought among the maxima of groups of this many.
_GROUP = 16


@dataclass(frozen=True)
class Coder(FittedDictionary):
    KIND = "autoencoder"

    encoder: np.ndarray
    """(latents, width)"""
    bias: np.ndarray
    """(latents,)"""
    decoder: np.ndarray
    """(latents, width)"""
    centre: np.ndarray
    """(width,) what is subtracted before encoding, and added after decoding."""
    threshold: np.ndarray
    """(latents,) what a latent must exceed to be active. It is 0 except under JumpReLU."""
    active: int | None = None
    """Under TopK, the most latents that are active in a row."""
    centred: bool = False
    """Whether each vector first loses the mean of its own values, as under TransformerLens."""
    by_piece: bool = False
    """Whether it was trained on tokens. A word's codes are then pooled from those of its tokens."""
    scaling: str | None = None
    """One of SCALINGS, if each vector is scaled before it is encoded."""

    @property
    def directions(self) -> np.ndarray:
        return self.decoder

    def encode(self, vectors: Vectors) -> Codes:
        parts = (self._encode(block) for _, block in narrow_blocks(vectors, self.n_units))
        return stacked(parts, self.n_units)

    def encoder_on(self, device: "torch.device") -> TensorEncoder:
        from conceptgrid.cluster.twins.latents import ActiveLatents
        from conceptgrid.cluster.twins.tiles import held

        arrays = (self.encoder, self.bias, self.centre, self.threshold)
        encoder, bias, centre, threshold = (held(each, device) for each in arrays)
        settings = (self.active, self.centred, self.scaling, _EPSILON)
        return ActiveLatents(encoder, bias, centre, threshold, *settings)

    def decode(self, codes: Codes) -> np.ndarray:
        return codes @ self.decoder + self.centre

    def rebuild(self, vectors: np.ndarray, codes: "Codes | None" = None) -> np.ndarray:
        # Codes that were pooled mix the scales of their tokens, so those cannot be undone.
        codes = self.encode(vectors) if codes is None or self.scaling else codes
        mean, scale = self._statistics(vectors)
        return self.decode(codes) * scale + mean

    def given(self, vectors: np.ndarray) -> np.ndarray:
        """Return the vectors as the encoder takes them, and as `decode` gives them."""
        if not (self.centred or self.scaling):
            return vectors
        mean, scale = self._statistics(vectors)
        return (vectors - mean) / (scale + (_EPSILON if self.scaling == "layer_norm" else 0))

    def _statistics(self, vectors: np.ndarray) -> tuple[np.ndarray | int, np.ndarray | int]:
        """Return what is subtracted from each vector, and what it is then divided by."""
        if self.scaling == "layer_norm":
            return vectors.mean(axis=1, keepdims=True), vectors.std(axis=1, ddof=1, keepdims=True)
        mean = vectors.mean(axis=1, keepdims=True) if self.centred else 0
        if self.scaling is None:
            return mean, 1
        scale = np.sqrt(np.square(vectors - mean).mean(axis=1, keepdims=True))
        return mean, np.where(scale > 0, scale, 1)

    def _encode(self, block: np.ndarray) -> Codes:
        values = (self.given(block) - self.centre) @ self.encoder.T
        values += self.bias
        if self.active is not None and self.active < self.n_units:
            kept = _highest(values, self.active)
            kept = kept[values.ravel()[kept] > self.threshold[kept % self.n_units]]
        else:
            kept = np.flatnonzero(values > self.threshold)
        starts = np.searchsorted(kept, np.arange(len(values) + 1) * self.n_units)
        return as_codes((values.ravel()[kept], kept % self.n_units, starts), values.shape)


def _highest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the ascending flat places of the (rows, latents) values that `count` at most reach.

    Values that tie for the last place are all left out.
    """
    rows, latents = values.shape
    groups = latents // _GROUP
    if groups < 4 * count:
        # Partitioning values is several times as fast as partitioning their indices.
        return np.flatnonzero(values > np.partition(values, -count - 1)[:, [-count - 1]])
    # The bar among the groups' maxima is at most that among all values, and few lie between them.
    maxima = values[:, : groups * _GROUP].reshape(rows, _GROUP, groups).max(axis=1)
    kept = np.flatnonzero(values > np.partition(maxima, -count - 1)[:, [-count - 1]])
    row, found = kept // latents, values.ravel()[kept]
    ranks = np.arange(len(kept)) - np.searchsorted(row, np.arange(rows))[row]
    passed = np.full((rows, max(count, ranks.max(initial=0)) + 1), -np.inf, values.dtype)
    passed[row, ranks] = found
    return kept[found > np.partition(passed, -count - 1)[row, -count - 1]]
