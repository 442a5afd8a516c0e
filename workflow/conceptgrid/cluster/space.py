"""The space in which a method measures distances, and the way back to the model's own."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from conceptgrid.cluster.vectors import Vectors, blocks


@dataclass(frozen=True)
class Space:
    unit_length: bool
    """Whether each vector is first given length 1."""
    centre: np.ndarray
    """(width,) what is then subtracted."""
    deviation: np.ndarray
    """(width,) what the rest is divided by."""

    @classmethod
    def of(cls, vectors: Vectors, scale: str | None) -> Self:
        """Measure the space that `scale` means: None, "standard" or "l2"."""
        count, width = vectors.shape
        space = cls(scale == "l2", np.zeros(width, np.float32), np.ones(width, np.float32))
        if scale != "standard":
            return space
        origin, moments = np.asarray(vectors[:1], np.float64)[0], np.zeros((2, width))
        for _, block in blocks(vectors):
            shifted = block - origin
            moments += shifted.sum(axis=0), np.square(shifted).sum(axis=0)
        shift, mean_square = moments / count
        centre = (origin + shift).astype(np.float32)
        return replace(space, centre=centre, deviation=deviation_of(mean_square - shift**2))

    @classmethod
    def load(cls, saved: Mapping[str, Any]) -> Self:
        """Take it from a saved dictionary, which holds its fields among others."""
        return cls(saved["unit_length"], saved["centre"], saved["deviation"])

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """Take (rows, width) vectors from the model's space into this one."""
        if self.unit_length:
            vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
        return ((vectors - self.centre) / self.deviation).astype(np.float32, copy=False)

    def restore(self, scaled: np.ndarray, vectors: np.ndarray | None = None) -> np.ndarray:
        """Take points of this space back to the model's, where they stand for `vectors`."""
        restored = scaled * self.deviation + self.centre
        return restored if vectors is None else self.with_lengths(restored, vectors)

    def with_lengths(self, restored: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Give restored points the lengths that l2 removed from `vectors`."""
        if not self.unit_length:
            return restored
        return restored * np.linalg.norm(vectors, axis=1, keepdims=True)


def deviation_of(variance: np.ndarray) -> np.ndarray:
    """Return the standard deviations to divide by, which are 1 for a constant column."""
    return np.sqrt(np.where(variance > 1e-24, variance, 1)).astype(np.float32)
