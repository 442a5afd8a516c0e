"""Reading an input again and again while it grows at its end."""

import numpy as np
import torch

from conceptgrid.models.forward import Cache
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.text.inputs import ModelInput


class GrowingInput:
    """Reads one layer of a causal model, and computes only the positions that are new."""

    def __init__(self, runtime: Runtime, layer: int) -> None:
        self._runtime, self._layer = runtime, layer
        self._ids: list[int] = []
        self._cache = Cache()
        self._states: list[np.ndarray] = []

    def states(self, window: ModelInput) -> np.ndarray:
        """Return the (positions, width) states at the window's `positions`."""
        ids = window.ids[: window.positions[-1] + 1]
        if ids != self._ids:
            # A new token can change how the text before it is split, and a full window slides.
            if ids[: len(self._ids)] != self._ids or not self._cache.length:
                self._cache, self._states = Cache(), []
            new = self._runtime.states(torch.tensor([ids]), None, [self._layer], cache=self._cache)
            self._states.append(new[self._layer][0].float().cpu().numpy())
            self._ids = ids
        return np.concatenate(self._states)[window.positions]
