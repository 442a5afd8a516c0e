"""The twin of `Coder`: an autoencoder's active latents, under TopK, ReLU or JumpReLU."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from conceptgrid.cluster.codes import RankedCodes, as_codes
from conceptgrid.cluster.twins.tiles import largest, on_host, row_blocks
from conceptgrid.models.products import linear


@dataclass(frozen=True)
class ActiveLatents:
    """Encodes (rows, width) vectors. Its fields are those of `Coder`, on one device."""

    encoder: Tensor
    bias: Tensor
    centre: Tensor
    threshold: Tensor
    active: int | None
    centred: bool
    scaling: str | None
    epsilon: float
    """What layer norm adds to a vector's deviation."""

    def __call__(self, vectors: Tensor) -> RankedCodes:
        shape = (len(vectors), len(self.bias))
        blocks = row_blocks(vectors, self.encoder)
        if self.active is not None and self.active < len(self.bias):
            strengths, latents = on_host([self._strongest(each, self.active) for each in blocks])
            counts = np.full(len(vectors), self.active)
        else:
            strengths, latents, counts = on_host([self._above_threshold(each) for each in blocks])
        starts = np.concatenate([[0], np.cumsum(counts)])
        # SciPy keeps the type of the indices, so that of the starts must be as narrow.
        starts = starts.astype(np.int32 if starts[-1] < 2**31 else np.int64)
        codes = as_codes((strengths, latents, starts), shape)
        return RankedCodes(codes, codes.data)

    def _strongest(self, block: Tensor, active: int) -> tuple[Tensor, Tensor]:
        """Return `active` strengths and latents for each row, flat. An inactive latent has 0."""
        values, latents = largest(self._values(block), active + 1)
        # A latent must also exceed the best that is left out, so ties are settled as in NumPy.
        kept = values > torch.maximum(self.threshold[latents], values[:, -1:])
        return values.where(kept, 0)[:, :-1].flatten(), latents[:, :-1].flatten().int()

    def _above_threshold(self, block: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the strengths and latents of all rows, flat, and how many each row has."""
        values = self._values(block)
        rows, latents = (values > self.threshold).nonzero().T.contiguous()
        starts = torch.searchsorted(rows, torch.arange(len(block) + 1, device=rows.device))
        return values[rows, latents], latents.int(), starts.diff()

    def _values(self, block: Tensor) -> Tensor:
        """Return the (rows, latents) values before the activation function."""
        x = block.to(self.centre)
        if self.centred or self.scaling == "layer_norm":
            x = x - x.mean(dim=1, keepdim=True)
        if self.scaling == "layer_norm":
            x = x / (x.norm(dim=1, keepdim=True) / (x.shape[1] - 1) ** 0.5 + self.epsilon)
        elif self.scaling:
            scale = x.norm(dim=1, keepdim=True) / x.shape[1] ** 0.5
            x = x / scale.where(scale > 0, 1)
        return linear(x - self.centre, self.encoder, self.bias)
