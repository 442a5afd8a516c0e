"""The linear probe that concepts are compared with. It streams its vectors from the store."""

import math
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from conceptgrid.cluster.steps.shuffling import shuffled
from conceptgrid.cluster.vectors import Vectors, blocks

BATCH, EPOCHS, FEWEST_STEPS, RATE, DECAY = 256, 6, 500, 0.2, 1e-3


class LinearProbe:
    """Softmax regression on standardised vectors, for several sets of targets at once."""

    def __init__(self, mean: np.ndarray, deviation: np.ndarray) -> None:
        self._mean, self._deviation = mean, deviation

    def fit(self, vectors: Vectors, targets: np.ndarray, classes: int, seed: int) -> Self:
        """Learn (rows, sets) targets, of which -1 is none, from (rows, width) vectors."""
        rng, width = np.random.default_rng(seed), len(self._mean)
        self._classes, outputs = classes, targets.shape[1] * classes
        self._weights = torch.zeros(width, outputs, requires_grad=True)
        self._bias = torch.zeros(outputs, requires_grad=True)
        groups: list[dict[str, Any]] = [
            {"params": [self._weights], "weight_decay": DECAY},
            {"params": [self._bias]},
        ]
        optimiser = torch.optim.Adam(groups, RATE / math.sqrt(width), betas=(0.9, 0.99), fused=True)
        steps_in_epoch = math.ceil(len(targets) / BATCH)
        epochs = max(EPOCHS, math.ceil(FEWEST_STEPS / steps_in_epoch))
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, epochs * steps_in_epoch)
        # Untagged rows must not weaken the gradient against the decay.
        tagged = BATCH * float(np.mean(targets >= 0))
        for _ in range(epochs):
            for rows, block in shuffled(vectors, BATCH, rng):
                logits, wanted = self._logits(block), torch.from_numpy(targets[rows]).flatten()
                loss = functional.cross_entropy(logits, wanted, ignore_index=-1, reduction="sum")
                optimiser.zero_grad()
                (loss / tagged).backward()
                optimiser.step()
                schedule.step()
        return self

    @torch.no_grad()
    def predict(self, vectors: Vectors) -> np.ndarray:
        """Return the (rows, sets) likeliest classes."""
        guesses = (self._logits(x).argmax(1).reshape(len(x), -1) for _, x in blocks(vectors))
        return torch.cat(list(guesses)).numpy()

    def _logits(self, block: np.ndarray) -> Tensor:
        """Return the (rows * sets, classes) logits of some vectors."""
        inputs = torch.from_numpy((block - self._mean) / self._deviation).float()
        return torch.addmm(self._bias, inputs, self._weights).reshape(-1, self._classes)
