"""An autoencoder that scales each state before encoding it, as SAELens's may."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from conceptgrid.cluster.coder import Coder

SCALINGS = ("layer_norm", "constant_norm_rescale")
_EPSILON = 1e-5


@dataclass(frozen=True)
class ScalingCoder(Coder):
    scaling: str = SCALINGS[0]
    """The value of SAELens's `normalize_activations`."""

    def given(self, vectors: np.ndarray) -> np.ndarray:
        mean, scale = self._statistics(vectors)
        return (vectors - mean) / (scale + (_EPSILON if self.scaling == "layer_norm" else 0))

    def rebuild(self, vectors: np.ndarray, codes: Any) -> np.ndarray:
        """Each vector is encoded anew, since codes that were pooled mix their pieces' scales."""
        mean, scale = self._statistics(vectors)
        return self.decode(self.encode(vectors)) * scale + mean

    def _statistics(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(rows, 1) what is subtracted from each vector, and what it is then divided by."""
        mean = vectors.mean(axis=1, keepdims=True)
        if self.scaling == "layer_norm":
            return mean, vectors.std(axis=1, ddof=1, keepdims=True)
        mean = mean if self.centred else np.zeros_like(mean)
        scale = np.sqrt(np.square(vectors - mean).mean(axis=1, keepdims=True))
        return mean, np.where(scale > 0, scale, 1)
