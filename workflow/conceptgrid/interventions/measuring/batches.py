"""Padded batches of held-out text, which know the row that each of their tokens belongs to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from conceptgrid.models.batches import length_batches
from conceptgrid.models.runtime import Runtime
from conceptgrid.tuning.windows import Window

BATCH_TOKENS = 1024
"""A batch has at most this many tokens, or one input. No more logits than this exist at once."""


@dataclass(frozen=True)
class Batch:
    windows: list[int]
    """The numbers of its inputs."""
    ids: Tensor
    """(inputs, tokens), as are `mask` and `types`."""
    mask: Tensor
    types: Tensor | None
    tokens: np.ndarray
    """(3, count) the input, the position and the row of each token of a row. A token that several
    words share is listed for each."""

    @classmethod
    def of(cls, runtime: Runtime, windows: Sequence[Window], numbers: list[int]) -> Self:
        own = [windows[number] for number in numbers]
        tokens = [
            np.array([[place] * len(each.rows), each.input.positions, each.rows], np.int64)
            for place, each in enumerate(own)
        ]
        return cls(numbers, *runtime.padded([each.input for each in own]), np.hstack(tokens))

    @property
    def rows(self) -> Tensor:
        """(inputs, tokens) the row of each token, or -1. A shared token has its last word's."""
        rows = np.full(self.ids.shape, -1)
        np.maximum.at(rows, tuple(self.tokens[:2]), self.tokens[2])
        return torch.from_numpy(rows)

    def tokens_of(self, chosen: np.ndarray | None = None) -> Tensor:
        """Mark the (inputs, tokens) tokens of all rows, or of those in a (rows,) mask."""
        tokens = self.tokens if chosen is None else self.tokens[:, chosen[self.tokens[2]]]
        marked = np.zeros(self.ids.shape, bool)
        marked[tuple(tokens[:2])] = True
        return torch.from_numpy(marked)


def batches_of(runtime: Runtime, windows: Sequence[Window]) -> list[list[int]]:
    """Group the numbers of windows of like length."""
    lengths = [len(each.input.ids) for each in windows]
    return length_batches(lengths, BATCH_TOKENS, not runtime.traits.ignores_padding)


def in_parts(asked: Tensor) -> Iterator[Tensor]:
    """Split an (inputs, tokens) mask into masks of at most BATCH_TOKENS positions each.

    A long input has more logits than fit into memory, so it is read once for each part.
    """
    parts = (asked.flatten().cumsum(0).view_as(asked) - 1) // BATCH_TOKENS
    for part in range(max(0, int(parts.max())) + 1):
        yield asked & (parts == part)
